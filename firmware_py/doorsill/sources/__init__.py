"""Where depth frames come from. Each kind is imported on first use, since their libraries are slow or optional."""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from doorsill.errors import DoorsillError
from doorsill.sources.plugged import choose_camera, plugged_in
from doorsill.uris import USB_MAKES, split_uri

if TYPE_CHECKING:
    from doorsill.sources.source import Source
    from doorsill.sources.usb_camera import UsbCamera


def open_source(uri: str, reset: bool = False) -> Source:
    """Open a camera, a recording or the simulator. `reset` first restarts a camera's firmware, which can hang."""
    kind, rest = split_uri(uri)
    if kind == "any":
        uris = [camera.uri for camera in plugged_in()] or _cameras_that_sdks_see()
        return open_source(choose_camera(uris), reset)
    if kind in USB_MAKES:
        return _usb_driver(kind)(rest, reset)
    if kind == "serial":
        from doorsill.sources.maixsense import MaixSense

        return MaixSense(rest)
    if kind == "simulator":
        from doorsill.sources.simulated import open_simulated

        return open_simulated(rest)
    from doorsill.sources.recording_kinds import open_recording

    return open_recording(uri)


def _usb_driver(kind: str) -> type[UsbCamera]:
    driver: type[UsbCamera] = getattr(import_module(f"doorsill.sources.{kind}"), USB_MAKES[kind])
    return driver


def _cameras_that_sdks_see() -> list[str]:
    """Ask the SDKs for cameras, since not every RealSense is on USB, and a container may hide the kernel's list."""
    uris = []
    for kind in USB_MAKES:
        with suppress(DoorsillError):  # that SDK is not installed, or may not open its camera
            driver = _usb_driver(kind)
            with suppress(*driver.sdk_errors):
                uris += [f"{kind}:{camera.serials[0]}" for camera in driver.listed()]
    return uris
