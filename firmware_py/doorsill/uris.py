"""The names of sources, as a configuration or a command line gives them."""

from pathlib import Path

USB_MAKES = {"realsense": "RealSense", "orbbec": "Orbbec"}  # the UsbCamera class of each, by its module in `sources`
DEVICE_KINDS = (*USB_MAKES, "serial")


def split_uri(uri: str) -> tuple[str, str]:
    """The kind of source, and what names it among its kind. An empty name stands for any camera."""
    if not uri:
        return "any", ""
    kind, _, rest = uri.partition(":")
    kind = kind.strip().lower()
    if kind in (*DEVICE_KINDS, "simulator"):
        return kind, rest.strip()
    return "path", uri


def is_device(uri: str) -> bool:
    return split_uri(uri)[0] in (*DEVICE_KINDS, "any")


def resolve_uri(uri: str, folder: Path) -> str:
    """The same source, with a relative path made to start from `folder`."""
    return str(folder / Path(uri).expanduser()) if split_uri(uri)[0] == "path" else uri
