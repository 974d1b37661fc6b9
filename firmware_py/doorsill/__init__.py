"""A people counter for doorways."""

from importlib import import_module

__all__ = ["Camera", "Detector", "DoorsillError", "Line", "Occupancy", "PeopleCounter", "Pose", "Zone"]

_HOMES = {
    "Camera": "vision.camera",
    "Detector": "vision.detector",
    "DoorsillError": "errors",
    "Line": "shapes",
    "Occupancy": "occupancy.occupancy",
    "PeopleCounter": "counting.people_counter",
    "Pose": "vision.camera",
    "Zone": "shapes",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that commands which need no numpy start at once."""
    if name == "__version__":
        globals()[name] = import_module("importlib.metadata").version("doorsill")
        return globals()[name]
    if name not in _HOMES:
        raise AttributeError(f"module 'doorsill' has no attribute {name!r}")
    return getattr(import_module(f"doorsill.{_HOMES[name]}"), name)
