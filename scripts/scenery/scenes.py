"""Every script, from every mount, with either cast."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from doorsill import Pose
from doorsill.simulator.mounts import ALL_MOUNTS, downward, stereo_camera
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.scenes import Scene, dice, set_stage, shoot
from doorsill.simulator.scripts import SCRIPTS, Script
from scenery.awkward import CROWDS, FLIGHTS, LOADS, PLACES, STIRRING, real_crowd
from scenery.cast import Modelled
from scenery.catalogue import Split
from scenery.drawing import MeshRig
from scenery.handling import ALONE, POSTURES, WITH_THINGS
from shared_folder import SHARED

CROWD_S = 45
REAL_CROWDS = {
    name: Script(partial(real_crowd, path=SHARED / f"people/{name}.csv.gz", length_s=CROWD_S), "wide")
    for name in ("corridor-flow", "corridor-jam", "shop-street", "tram-stop", "gate-crush")
}
ALL_SCRIPTS = SCRIPTS | PLACES | FLIGHTS | LOADS | CROWDS | STIRRING | WITH_THINGS | POSTURES | ALONE | REAL_CROWDS


def _high(rng: Generator, heights_m: tuple[float, float] = (4.0, 7.0)) -> Rig:
    camera = stereo_camera(rng, 848, 480)
    return downward(rng, camera, replace(Sensor.stereo(rng, camera), far_m=10), rng.uniform(*heights_m), 5, 4)


def _lowest(rng: Generator) -> Rig:
    """Facing the door from 2 m up."""
    rig = ALL_MOUNTS["facing"](rng)
    return replace(rig, pose=Pose(2.0, rng.uniform(20, 35), rig.pose.roll_deg), position=(0, rng.uniform(1.8, 2.6)))


MOUNTS: dict[str, Callable[[Generator], Rig]] = ALL_MOUNTS | {"high": _high, "lowest": _lowest}


def build(name: str, mount: str | Callable[[Generator], Rig], seed: int, split: Split | None = None) -> Scene:
    """Played by the modelled bodies of that split, or with none by the simulator's own figures."""
    hang = MOUNTS[mount] if isinstance(mount, str) else mount

    def rig(rng: Generator) -> Rig:
        plain = hang(rng)
        return MeshRig(plain.camera, plain.pose, plain.sensor, plain.position, plain.heading_deg)

    rng = dice(name, mount if isinstance(mount, str) else "", seed)
    return shoot(set_stage(ALL_SCRIPTS[name], rig, rng, Modelled(split) if split else person))
