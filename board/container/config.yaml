# The Home Assistant add-on. docs/reference/installation.md describes it.
name: doorsill
version: "@VERSION@"
slug: doorsill
description: Counts the people who pass a door, with a depth camera
arch: [amd64, aarch64]
ingress: true
panel_icon: mdi:door-open
environment:
  DOORSILL_INGRESS_FROM: 172.30.32.2
services: ["mqtt:want"]
usb: true
uart: true
video: true
udev: true
# Stopped for a backup, so that the copy of the ledger is whole.
backup: cold
timeout: 30
ports:
  8443/tcp: null
  8091/tcp: null
  8092/tcp: null
  8093/tcp: null
ports_description:
  8443/tcp: The page and its data outside Home Assistant; needs a password
  8091/tcp: The page of a second door; needs a password
  8092/tcp: The page of a third door; needs a password
  8093/tcp: The page of a fourth door; needs a password
options:
  role: appliance
schema:
  role: list(appliance|aggregator)
  name: str?
  camera: str?
  password: password?
