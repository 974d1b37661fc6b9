"""The models of Debian's package sweethome3d-furniture, by many authors: docs/figures.md credits them."""

import os
import re
import zipfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from scenery.drawing import BUILD
from scenery.meshes import Mesh

LIBRARIES = Path("/usr/share/sweethome3d/furniture")
MOST_FACES = 6000
FINEST_SHARE = 1 / 90  # of a model's longest side

# The verdict is trained on the first, choices are made on the second, and published figures are of the third.
Split = Literal["training", "tuning", "held-out"]
# By a model's number, modulo 8. Those that leave 3 or 7 are never loaded, so that others can check the figures on them.
_SPLITS: dict[int, Split] = {0: "training", 2: "training", 4: "training", 6: "training", 5: "tuning", 1: "held-out"}


class Model(NamedTuple):
    library: str
    number: int
    name: str
    path: str
    size_m: tuple[float, ...]  # from back to front, from side to side, and up
    rotation: tuple[float, ...]

    @property
    def is_human(self) -> bool:
        return bool(re.search(r"\b(male|female|boy|girl)\b", self.name.lower()))


@cache
def models(split: Split) -> list[Model]:
    found = []
    for library in sorted(LIBRARIES.glob("*.sh3f")):
        with zipfile.ZipFile(library) as archive:
            text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
        entries: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for key, number, value in re.findall(r"(?m)^(\w+)#(\d+)=(.*?)\r?$", text):
            entries[int(number)][key] = value
        for number, keys in sorted(entries.items()):
            if _SPLITS.get(number % 8) == split:
                size_m = tuple(float(keys[side]) / 100 for side in ("depth", "width", "height"))
                rotation = tuple(map(float, keys.get("modelRotation", "1 0 0 0 1 0 0 0 1").split()))
                found.append(Model(library.stem, number, keys["name"], keys["model"].lstrip("/"), size_m, rotation))
    if not found:
        raise FileNotFoundError(f"{LIBRARIES} has no models; install the package sweethome3d-furniture")
    return found


@cache
def load(model: Model) -> Mesh:
    """At its true size, standing over the origin. Reading one is slow, so each is kept in the build folder."""
    kept = BUILD / f"{model.library}-{model.number}.npz"
    if not kept.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        fresh = kept.with_suffix(f".{os.getpid()}.npz")
        np.savez(fresh, *_simplified(_read(model)))
        fresh.replace(kept)
    with np.load(kept) as arrays:
        return Mesh(*arrays.values())


def _read(model: Model) -> Mesh:
    with zipfile.ZipFile(LIBRARIES / f"{model.library}.sh3f") as archive:
        text = archive.read(model.path).decode("latin-1").replace("\\\n", " ")
    points, faces = [], []
    for kind, rest in re.findall(r"(?m)^([vf])\s+(.*)$", text):
        if kind == "v":
            points.append(rest.split()[:3])
        else:
            numbers = (int(corner.partition("/")[0]) for corner in rest.split())
            corners = [number - 1 if number > 0 else number + len(points) for number in numbers]
            faces += [(corners[0], *corners[i : i + 2]) for i in range(1, len(corners) - 1)]
    used, index = np.unique(faces, return_inverse=True)
    upright = np.array(points, float)[used] @ np.reshape(model.rotation, (3, 3)).T
    mesh = Mesh(upright[:, [2, 0, 1]], index.reshape(-1, 3).astype(np.int32))  # a model has y up, and faces z
    return mesh.scaled(model.size_m / np.maximum(mesh.size, 1e-9)).grounded()


def _simplified(mesh: Mesh) -> Mesh:
    cell_m = FINEST_SHARE * float(mesh.size.max())
    while len((simple := mesh.simplified(cell_m)).faces) > MOST_FACES:
        cell_m *= 1.2
    return simple
