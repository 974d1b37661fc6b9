# Builds for boards and PCs, on an x86-64 Debian host. docs/development.md describes the products.
export CACHE ?= $(HOME)/.cache/doorsill
export DEBIAN_MIRROR ?= http://deb.debian.org/debian
export CONDA_FORGE ?= https://conda.anaconda.org/conda-forge
# Whoever holds this key can update your devices, and nobody else can. It is made on first use.
UPDATE_KEY ?= $(HOME)/.config/doorsill/update-key.pem

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
WORK := build/board
IMAGE := dist/doorsill-$(VERSION)-raspberrypi.img.xz
BUNDLE := dist/doorsill-$(VERSION)-raspberrypi.raucb
ADD_ON := dist/doorsill-$(VERSION)-home-assistant.tar

# Each package is named for its Python, and serves the systems that its glibc allows.
# pyrealsense2 has arm64 wheels for these two Pythons only.
PYTHONS := 3.10 3.12
PACKAGES := $(PYTHONS) 3.12-amd64
SYSTEMS_3.10 := +jetpack6.raspios12
GLIBC_3.10 := 2.35
SYSTEMS_3.12 := +jetpack7.raspios13
GLIBC_3.12 := 2.39
GLIBC_3.12-amd64 := 2.35

# What compilers call each architecture, what Home Assistant calls it, and the package in its container.
MACHINE_arm64 := aarch64
ADD_ON_arm64 := aarch64
CONTAINED_arm64 := 3.12
MACHINE_amd64 := x86_64
ADD_ON_amd64 := amd64
CONTAINED_amd64 := 3.12-amd64

sources = $(shell find $(1) -name __pycache__ -prune -o -type f -print)
# A slow step is cached under a digest of what it is made from, so every checkout shares it.
cached = $(CACHE)/$(1)-$(shell cat $(2) | sha256sum | cut -c1-12)
arch = $(if $(findstring amd64,$(1)),amd64,arm64)
python = $(call cached,python$(1),board/pins/python$(1).txt board/pins/wheels$(1:-amd64=).txt board/package/build-python)
wheel = dist/doorsill-$(VERSION)-cp310-abi3-linux_$(MACHINE_$(1)).whl
deb = dist/doorsill_$(VERSION)$(SYSTEMS_$(1))_$(call arch,$(1)).deb
container = dist/doorsill-$(VERSION)-container-$(1).tar
# $(call list_components,PRODUCT,TREE and dpkg's lists): writes PRODUCT.cdx.json.
list_components = $(BIN)/python board/list_components.py $(notdir $(1)) $(VERSION) $(2) > $(1).cdx.json
ROOT := $(call cached,root,board/image/packages.txt board/image/build-root).tar
SERVERS := $(call cached,servers,tests/board/emulated/build-servers).squashfs
KERNEL := $(call cached,kernel,board/pins/kernel*.txt board/image/build-kernel board/image/modules/*.c)

.PHONY: wheel-aarch64 deb image update container test-deb test-image test-container pins cross-tools image-tools container-tools
.DELETE_ON_ERROR:

wheel-aarch64: $(call wheel,arm64)
deb: $(foreach name,$(PACKAGES),$(call deb,$(name)))
image: $(IMAGE)
update: $(BUNDLE)
container: $(call container,amd64) $(call container,arm64) $(ADD_ON)

test-deb: build deb image-tools
	DOORSILL_NEED_RECORDINGS=1 board/with-arm64 $(BIN)/pytest -v -p no:cacheprovider tests/board/emulated/packages.py

test-container: build container
	@scripts/apt-install mosquitto iproute2
	VERSION=$(VERSION) board/with-arm64 unshare --net $(BIN)/pytest -v -p no:cacheprovider tests/board/emulated/containers.py

test-image: build image update $(SERVERS)
	@scripts/apt-install qemu-system-arm mosquitto openssh-client netcat-openbsd
	IMAGE=$(IMAGE) BUNDLE=$(BUNDLE) UPDATE_KEY=$(UPDATE_KEY) SERVERS=$(SERVERS) PATH="$$PATH:/usr/sbin" \
		$(BIN)/pytest -v -rP --durations=0 tests/board/emulated/image.py

resolve = $(BIN)/uv pip compile --quiet --only-binary :all: --no-header --no-annotate --python-version $(1) \
	--python-platform aarch64-manylinux_$(subst .,_,$(GLIBC_$(1)))

# Orbbec's wheel goes without its dependencies, which only its examples use.
pins: .venv/ready
	$(BIN)/pip install --quiet uv
	$(foreach version,$(PYTHONS),pins=$$($(call resolve,$(version)) pyproject.toml --extra realsense --extra ros --extra modbus --extra bacnet && \
		echo pyorbbecsdk2 | $(call resolve,$(version)) --no-deps -) && echo "$$pins" > board/pins/wheels$(version).txt &&) true

cross-tools: .venv/ready
	@scripts/apt-install gcc-aarch64-linux-gnu libc6-dev-arm64-cross libstdc++6-arm64-cross qemu-user-static curl unzip zstd

image-tools:
	@mkdir -p $(CACHE)/downloads # before root does
	@scripts/apt-install mmdebstrap debian-archive-keyring qemu-user-static kmod cpio device-tree-compiler \
		squashfs-tools dosfstools mtools e2fsprogs fdisk rauc openssl curl xz-utils zstd

container-tools: image-tools
	@scripts/apt-install buildah

BUILD_WHEEL := PATH="$(CURDIR)/$(BIN):$$PATH" pip wheel --quiet --no-deps --no-build-isolation --wheel-dir dist .

$(call wheel,arm64): $(call sources,cext firmware_py) pyproject.toml $(call python,3.10)/done
	_PYTHON_HOST_PLATFORM=linux-aarch64 CC=aarch64-linux-gnu-gcc \
		CFLAGS="-march=armv8-a -I$(call python,3.10)/include/python3.10" $(BUILD_WHEEL)

$(call wheel,amd64): $(call sources,cext firmware_py) pyproject.toml .venv/ready
	$(BUILD_WHEEL)

define package
$(call python,$(1))/done: | cross-tools
	ARCH=$(2) GLIBC=$(GLIBC_$(1)) board/package/build-python $(1) $$(@D)

$(WORK)/package$(1)/DEBIAN/control: $(call wheel,$(2)) $(call python,$(1))/done $(call sources,board/package)
	ARCH=$(2) GLIBC=$(GLIBC_$(1)) PACKAGE_VERSION=$(VERSION)$(SYSTEMS_$(1)) \
		board/package/build-tree $(1) $(call python,$(1)) $(call wheel,$(2)) $(WORK)/package$(1)

$(call deb,$(1)): $(WORK)/package$(1)/DEBIAN/control
	dpkg-deb --root-owner-group -Zzstd -z6 --build $(WORK)/package$(1) $$@
	$(call list_components,$(call deb,$(1)),$(WORK)/package$(1))
endef
$(foreach name,$(PACKAGES),$(eval $(call package,$(name),$(call arch,$(name)))))

define contained
$(WORK)/add-on/root-$(ADD_ON_$(1)).tar.gz: $(WORK)/package$(CONTAINED_$(1))/DEBIAN/control $(call sources,board/container) \
		| container-tools
	@mkdir -p $$(@D)
	ARCH=$(1) board/with-arm64 board/container/build-root $(WORK)/package$(CONTAINED_$(1)) $(WORK)/container-$(1)
	board/with-arm64 tar --owner=0 --group=0 -czC $(WORK)/container-$(1) . > $$@
	$(call list_components,$(call container,$(1)),$(WORK)/container-$(1) $(WORK)/container-$(1)/var/lib/dpkg/status)
	board/with-arm64 rm -r $(WORK)/container-$(1)
	cp board/container/Dockerfile $$(@D)

$(call container,$(1)): $(WORK)/add-on/root-$(ADD_ON_$(1)).tar.gz
	ARCH=$(1) board/with-arm64 board/container/build-image $$(<D) $(ADD_ON_$(1)) doorsill:$(VERSION) $$@
endef
$(foreach arch,amd64 arm64,$(eval $(call contained,$(arch))))

$(ADD_ON): $(WORK)/add-on/root-amd64.tar.gz $(WORK)/add-on/root-aarch64.tar.gz
	sed 's/@VERSION@/$(VERSION)/' board/container/config.yaml > $(<D)/config.yaml
	tar --owner=0 --group=0 --transform='s/^add-on/doorsill/' -cf $@ -C $(WORK) add-on

$(ROOT): | image-tools
	board/with-arm64 board/image/build-root $@

$(SERVERS): | image-tools
	board/with-arm64 tests/board/emulated/build-servers $@

$(KERNEL)/done: | image-tools
	board/with-arm64 board/image/build-kernel $(@D)

# The key and its certificate, in one file.
$(UPDATE_KEY): | image-tools
	mkdir -p $(@D)
	umask 077 && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 36500 \
		-subj "/CN=doorsill updates" -keyout $@ -out $@
	@echo "Made $@. Keep a copy: your devices take updates signed by this key alone."

# Compared every time, since UPDATE_KEY may now name another, older file.
$(WORK)/update-certificate.pem: $(UPDATE_KEY) image-tools
	@mkdir -p $(@D)
	@openssl x509 -in $< | cmp --silent - $@ || openssl x509 -in $< -out $@

$(WORK)/slot.img: $(ROOT) $(KERNEL)/done $(WORK)/package3.12/DEBIAN/control $(WORK)/update-certificate.pem \
		$(call sources,board/image) | image-tools
	board/with-arm64 board/image/build-slot $(ROOT) $(KERNEL) $(WORK)/package3.12 $(WORK)/update-certificate.pem \
		"$(VERSION) ($(shell git describe --always --dirty))" $@
	tar -xOf $(ROOT) ./var/lib/dpkg/status > $(WORK)/slot.status

IN_THE_SLOT := $(WORK)/package3.12 $(WORK)/slot.status $(KERNEL)/status

$(IMAGE): $(WORK)/slot.img
	board/image/build-card $< $@
	cd dist && sha256sum $(@F) > $(@F).sha256
	$(call list_components,$@,$(IN_THE_SLOT))

$(BUNDLE): $(WORK)/slot.img
	board/image/build-bundle $< $(VERSION) $(UPDATE_KEY) $@
	$(call list_components,$@,$(IN_THE_SLOT))
