# For `make container`, and for the Supervisor when it builds the add-on. Neither needs an image registry.
FROM scratch
ARG BUILD_ARCH
ADD root-${BUILD_ARCH}.tar.gz /
ENV PATH=/usr/bin LANG=C.UTF-8
VOLUME /data
WORKDIR /data
EXPOSE 8443
CMD ["/opt/doorsill/bin/python", "-I", "-m", "container_start"]
