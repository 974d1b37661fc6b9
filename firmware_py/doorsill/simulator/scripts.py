"""What happens at the door in each scene."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from doorsill.simulator import things
from doorsill.simulator.figure import Figure
from doorsill.simulator.people import OUTFITS, any_outfit
from doorsill.simulator.stage import WALL_M, DoorKind, Stage, Unstageable
from doorsill.simulator.world import FOREVER_S, STEP_S, Actor, Route, Trajectory


class Script(NamedTuple):
    play: Callable[[Stage], None]
    door: DoorKind = "any"
    fps: tuple[float, ...] = (15,)


def _anyone(stage: Stage) -> Figure:
    return stage.person(outfit=any_outfit(stage.rng))


def walkers(stage: Stage, count: int) -> None:
    for _ in range(count):
        stage.send_one(_anyone(stage))


def _pair(stage: Stage, first: Figure, second: Figure, opposed: bool = False) -> list[Actor]:
    """Side by side on the line, with heads 0.45 to 0.6 m apart, or as near as their shoulders allow."""
    apart_m = max(stage.rng.uniform(0.45, 0.6), first.half_width_m + second.half_width_m + 0.01)
    x = stage.lane() * max(1 - apart_m / 2 / stage.lane_m, 0)
    way = stage.side()
    speed = stage.pace()
    aside_m = stage.side() * apart_m / 2
    path = stage.walk(way, x, speed)
    other = stage.walk(-way, x, stage.pace()) if opposed else path.later(stage.rng.uniform(-0.1, 0.1))
    pair = [
        Actor(first, replace(path, x=path.x - aside_m)),
        Actor(second, replace(other, x=other.x + aside_m)),
    ]
    return pair if not pair[0].hits(pair[1]) else _pair(stage, first, second, opposed)


def _two_adults(stage: Stage, opposed: bool = False) -> list[Actor]:
    return _pair(stage, _anyone(stage), _anyone(stage), opposed)


def family(stage: Stage, child_m: float) -> list[Actor]:
    return _pair(stage, stage.person(), stage.person(child_m))


def with_cart(stage: Stage, make: Callable[[np.random.Generator], Figure], alone: bool = False) -> list[Actor]:
    cart = make(stage.rng)
    path = stage.walk(stage.side(), stage.lane() * 0.7, stage.rng.uniform(0.6, 1.3), margin_m=1.8)
    if alone:
        return [Actor(cart, path)]
    pulled = cart.kind == "suitcase" or (cart.kind == "roll cage" and stage.rng.random() < 0.25)
    body = stage.person(outfit=["pulling" if pulled else "pushing"])
    if pulled:
        beside = path.beside(-body.back_m - cart.front_m - 0.2, -0.2 if cart.kind == "suitcase" else 0)
    else:
        beside = path.beside(body.front_m + cart.back_m + stage.rng.uniform(0.15, 0.5))
    return [Actor(body, path), Actor(cart, beside)]


def abreast(stage: Stage, opposed: bool = False) -> None:
    for _ in range(2):
        stage.send(partial(_two_adults, stage, opposed))


def file(stage: Stage) -> None:
    def make() -> list[Actor]:
        speed = stage.rng.uniform(0.6, 1.2)
        path = stage.walk(stage.side(), stage.lane() * 0.7, speed)
        shifts_m = stage.rng.uniform(-0.07, 0.07, 5)
        paths = [replace(path, x=path.x + x).later(place * 0.6 / speed) for place, x in enumerate(shifts_m)]
        return [Actor(stage.person(), path) for path in paths]

    stage.send(make)


def child(stage: Stage) -> None:
    for child_m in (1.05, stage.rng.uniform(1.05, 1.35)):
        stage.send(partial(family, stage, child_m))


def runner(stage: Stage) -> None:
    for _ in range(3):
        stage.send_one(stage.person(), speed_m_s=3.5)


def outfits(stage: Stage) -> None:
    for item in OUTFITS:
        stage.send_one(stage.person(outfit=[item]))


def dark_hair(stage: Stage) -> None:
    for more in ("", "long hair", "backpack", stage.rng.choice(["box", "bag", "raised hand"])):
        stage.send_one(stage.person(outfit=["dark hair", more]))


def bodies_only(stage: Stage) -> None:
    """Tall people keep to the sides, where a low sensor has no head in its picture."""

    def make() -> list[Actor]:
        path = stage.walk(stage.side(), stage.side() * stage.lane_m * stage.rng.uniform(0.85, 1), stage.pace())
        return [Actor(stage.person(stage.rng.uniform(1.75, 2.0)), path)]

    for _ in range(4):
        stage.send(make)


def carts(stage: Stage, alone: bool = False) -> None:
    for make in (things.trolley, things.roll_cage, things.roll_cage, things.trolley if alone else things.suitcase):
        stage.send(partial(with_cart, stage, make, alone), gap_s=stage.rng.uniform(3, 4))


def wheelchairs(stage: Stage) -> None:
    def make(pushed: bool) -> list[Actor]:
        sitter = stage.person(outfit=["wheelchair", stage.rng.choice(["", "", "hat", "long hair"])])
        path = stage.walk(stage.side(), stage.lane() * 0.7, stage.rng.uniform(0.6, 1.3), margin_m=1.8)
        helper = stage.person(outfit=["pushing"])
        behind = path.beside(-sitter.back_m - helper.front_m - stage.rng.uniform(0.1, 0.3))
        return [Actor(sitter, path), Actor(helper, behind)][: 1 + pushed]

    for pushed in (False, True, False):
        stage.send(partial(make, pushed))


def hang_leaf(stage: Stage, opens: int, knots: list[tuple[float, float]]) -> None:
    """A leaf that opens inward (1) or outward (-1) through (seconds, degrees)."""
    hinge = stage.side()
    times, degrees = np.array(knots).T
    t = np.arange(0, times[-1] + 0.2, STEP_S)
    heading = (hinge > 0) * math.pi - hinge * opens * np.radians(np.interp(t, times, degrees))
    x, y = np.full_like(t, hinge * (stage.jamb_m - 0.03)), np.full_like(t, stage.wall_y + opens * (WALL_M + 0.03))
    leaf = things.door_leaf(2 * stage.jamb_m - 0.04, stage.lintel_m - stage.rng.uniform(0.01, 0.1))
    stage.place(Actor(leaf, Trajectory(t, x, y, heading).part(0, FOREVER_S, before=True, after=True)))


def door_alone(stage: Stage, swings: int) -> None:
    knots = [(0.0, 0.0)]
    for _ in range(swings):
        angle = stage.rng.uniform(60, 100)
        waits_s = stage.rng.uniform((0.1, 0.5, 0, 0.6), (0.6, 1.1, 0.6, 1.4)) + (len(knots) == 1) * np.eye(4)[0]
        knots += zip(knots[-1][0] + np.cumsum(waits_s), (0, angle, angle, 0), strict=True)
    hang_leaf(stage, 1, knots)


def through_door(stage: Stage) -> None:
    opens = int(stage.rng.choice([1, 1, -1]))
    knots = [(0.0, 0.0)]
    for _ in range(3):
        path = stage.send_one(
            stage.person(), gap_s=stage.rng.uniform(4.5, 5.5), speed_m_s=stage.rng.uniform(0.9, 1.4)
        ).path
        near = path.t[abs(path.y - stage.wall_y - opens * stage.jamb_m) < stage.jamb_m + 0.3]
        angle = stage.rng.uniform(90, 100)
        knots += [(near[0] - 0.6, 0), (near[0] + 0.1, angle), (near[-1], angle), (near[-1] + 1.2, 0)]
    if np.any(np.diff(np.array(knots)[:, 0]) <= 0):
        raise Unstageable
    hang_leaf(stage, opens, knots)


def _impostor(stage: Stage) -> Figure:
    return (things.globe_lamp if stage.rng.random() < 0.5 else things.coat_stand)(stage.rng)


def keep_clear_of(stage: Stage, side: int, count: int, after_s: float) -> None:
    """People pass on the other side of the door."""

    def make() -> list[Actor]:
        x = -side * stage.rng.uniform(0.25, stage.lane_m)
        return [Actor(_anyone(stage), stage.walk(stage.side(), x, stage.pace()))]

    stage.clock_s = after_s
    for _ in range(count):
        stage.send(make, wait_s=3)


def lamp(stage: Stage) -> None:
    side = stage.side()
    spot = Trajectory.still(side * stage.rng.uniform(0.3, stage.lane_m + 0.1), stage.rng.uniform(-0.3, 0.3))
    stage.world.fixtures.append(Actor(_impostor(stage), spot))
    keep_clear_of(stage, side, 2, 3)
    stage.end_s = 15


def _deliver(stage: Stage, thing: Figure, stay_s: float) -> None:
    """Someone brings a thing in at their side, leaves it near the line, and goes on."""
    side = stage.side()
    way = stage.side()
    body = stage.person()
    apart_m = body.half_width_m + thing.half_width_m + 0.05
    x, y = -side * apart_m / 2, stage.rng.uniform(-0.2, 0.3)

    def make() -> list[Actor]:
        path = stage.walk(way, x, stage.rng.uniform(0.6, 1), [(x, y), 2.0])
        stop_s = path.t[np.argmax(abs(path.y - y) < 0.001)]
        brought = replace(path, x=path.x + side * apart_m).part(-FOREVER_S, stop_s, after=True)
        return [Actor(body, path), Actor(thing, brought)]

    stage.send(make)
    stage.end_s = stage.clock_s + stay_s
    keep_clear_of(stage, side, 2, stage.clock_s + stay_s / 3)


def lamp_later(stage: Stage) -> None:
    _deliver(stage, _impostor(stage), 45)


def furniture(stage: Stage) -> None:
    """A cabinet that was there from the start is slid over the line; or one is brought in."""
    piece = things.cabinet(stage.rng)
    side = stage.side()
    if stage.rng.random() < 0.5:
        return _deliver(stage, piece, 25)
    x = side * (piece.half_width_m + stage.rng.uniform(0.1, 0.3))
    way = stage.side()
    ends = [(x, max(stage.wall_y + 0.4, -0.7)), (x, stage.rng.uniform(0.4, 0.9))][::way]
    slide = Trajectory.walk([ends[0], 4.0, ends[1], 1.0], 0.4)
    stage.place(Actor(piece, slide.part(0, FOREVER_S, before=True, after=True)))
    keep_clear_of(stage, side, 3, 12)
    stage.end_s = 25


def _stand_on_line(stage: Stage, x: float, seconds: float) -> None:
    body = stage.person(sway=float(stage.rng.choice([0, 1])))
    spot = (x, stage.rng.uniform(-0.05, 0.05))
    stage.send(lambda: [Actor(body, stage.walk(1, x, stage.pace(), [spot, seconds]))])


def stander(stage: Stage) -> None:
    _stand_on_line(stage, stage.lane() * 0.7, 120.0)


def stander_passed(stage: Stage) -> None:
    side = stage.side()
    _stand_on_line(stage, side * stage.rng.uniform(0.28, min(stage.lane_m, 0.45)), 25.0)
    keep_clear_of(stage, side, 4, stage.clock_s + 4)


def turn_back(stage: Stage, over_m: tuple[float, float] = (0.28, 0.3)) -> None:
    def make() -> list[Actor]:
        way = stage.side()
        x = stage.lane() * 0.7
        middle: Route = [(x, way * stage.rng.uniform(*over_m)), stage.rng.uniform(1, 3)]
        return [Actor(stage.person(), stage.walk(way, x, stage.pace(), middle, back=True))]

    for _ in range(2):
        stage.send(make, gap_s=6)


def past_the_end(stage: Stage) -> None:
    side = stage.side()
    end_m = stage.rng.uniform(-0.15, max(stage.lane_m - 0.45, -0.1))
    start, end = sorted([-side * stage.line.end[0], side * end_m])
    stage.line = replace(stage.line, start=(start, 0.0), end=(end, 0.0))

    def make() -> list[Actor]:
        x = side * min(end_m + stage.rng.uniform(0.35, 0.7), stage.lane_m)
        return [Actor(_anyone(stage), stage.walk(stage.side(), x, stage.pace()))]

    for _ in range(3):
        stage.send(make)


def jamb(stage: Stage) -> None:
    """Round the jamb and over the line at 30 to 60 degrees from straight."""

    def make() -> list[Actor]:
        side = stage.side()
        angle = math.radians(stage.rng.uniform(30, 60))
        jamb_x = -side * stage.lane_m
        cross_x = side * stage.lane_m * stage.rng.uniform(0, 0.8)
        y = max(-abs(cross_x - jamb_x) / math.tan(angle), stage.wall_y + 0.05)
        corner = (jamb_x, y)
        outside = stage.approach(-1, jamb_x) if stage.walled else [stage.offstage(corner, side * angle + math.pi)]
        route = [*outside, corner, stage.offstage(corner, side * angle)]
        return [Actor(_anyone(stage), stage.timed(Trajectory.walk(route[:: stage.side()], stage.pace())))]

    for _ in range(4):
        stage.send(make)


def blips(stage: Stage) -> None:
    """Something just like a person shows for one frame, on one side of the line and then the other."""
    frame_s = 1 / stage.rig.camera.fps
    t = 2.0
    for _ in range(4):
        phantom = stage.person()
        x = stage.lane()
        apart_m = stage.rng.uniform(0.2, 0.6)
        phantom.kind = "blob"
        starts = t + frame_s * (np.cumsum(stage.rng.integers(2, 7, 8)) - 0.5)
        for side, moments in ((-1, starts[::2]), (1, starts[1::2])):
            spans = [(start, start + frame_s) for start in moments]
            stage.world.actors.append(Actor(phantom, Trajectory.still(x, side * apart_m, math.pi / 2), only=spans))
        t += 4
    stage.end_s = t


def flicker(stage: Stage) -> None:
    frame_s = 1 / stage.rig.camera.fps
    stage.end_s = 16
    for _ in range(8):
        t = np.arange(0, stage.end_s, frame_s)
        x = stage.rng.uniform(-stage.jamb_m, stage.jamb_m) + stage.rng.normal(0, 0.04, len(t))
        y = stage.rng.uniform(-0.7, 0.7) + stage.rng.normal(0, 0.06, len(t))
        lit = t[(stage.rng.random(len(t)) < stage.rng.uniform(0.1, 0.6)) & (t > stage.rng.uniform(-1, 4))]
        spans = [(moment - frame_s / 2, moment + frame_s / 2) for moment in lit]
        stage.world.actors.append(Actor(things.blob(stage.rng), Trajectory(t, x, y, 40 * t), only=spans))


def lost(stage: Stage) -> None:
    """The sensor loses someone who is walking over the line, or pausing on it."""

    def make(pause_s: float) -> list[Actor]:
        x = stage.lane() * 0.7
        speed = stage.rng.uniform(0.6, 1.1)
        path = stage.walk(stage.side(), x, speed, [(x, 0.0), pause_s])
        lead_s = stage.rng.uniform(0.1, 0.25) / speed
        return [Actor(stage.person(), path, unread=[(0.1 / speed - lead_s, 0.1 / speed + pause_s + lead_s)])]

    for pause_s in (0.0, 0.0, stage.rng.uniform(0.3, 1.0)):
        stage.send(partial(make, pause_s), gap_s=3)


def traffic(stage: Stage, parties: int = 10, gaps_s: tuple[float, float] = (0.4, 2.5)) -> None:
    """A bit of everything."""
    rng = stage.rng

    def single() -> list[Actor]:
        x = stage.lane()
        dawdle = rng.random() < 0.15
        middle: Route = [(x, rng.uniform(-0.4, 0.4)), rng.uniform(0.5, 2)] if dawdle else []
        return [Actor(_anyone(stage), stage.walk(stage.side(), x, stage.pace(), middle))]

    kinds: list[Callable[[], list[Actor]]] = [
        single,
        lambda: _two_adults(stage, opposed=rng.random() < 0.4),
        lambda: family(stage, rng.uniform(1.05, 1.45)),
        lambda: with_cart(stage, (things.trolley, things.suitcase, things.roll_cage)[rng.integers(3)]),
    ]
    for _ in range(parties):
        stage.send(kinds[rng.choice(4, p=[0.68, 0.16, 0.08, 0.08])], gap_s=rng.uniform(*gaps_s))


def busy_start(stage: Stage) -> None:
    """The camera starts when most are near the line, but nobody is so near that it is unclear who then crosses."""
    traffic(stage, 8, (0.3, 0.9))
    t = np.arange(0, stage.clock_s - 2.5, 0.05)
    near = np.zeros(len(t))
    unclear = np.zeros(len(t), bool)
    for actor in filter(lambda actor: actor.is_person, stage.world.actors):
        past_m = np.interp(t, actor.path.t, actor.path.y) * np.sign(actor.path.y[-1])
        near += np.exp(-(past_m**2)) * actor.present(t)
        unclear |= (past_m > -0.55) & (past_m < 0.2)
    stage.start_s = float(t[np.argmax(near * ~unclear)])


def ghost(stage: Stage) -> None:
    """Someone stands in view as the camera starts, and leaves without crossing. Others then walk over the spot."""
    side = stage.side()
    x = stage.lane() * 0.7
    spot = (x, side * stage.rng.uniform(0.25, 0.55))
    route = [spot, stage.rng.uniform(3, 8), *stage.approach(side, x)[::-1]]
    stage.place(Actor(stage.person(sway=stage.rng.uniform(0, 0.5)), Trajectory.walk(route, stage.pace())))
    stage.clock_s = stage.last_move_s()
    for _ in range(3):
        stage.send(lambda: [Actor(_anyone(stage), stage.walk(stage.side(), x, stage.pace()))])
    stage.end_s = stage.last_move_s() + 3


def knock(stage: Stage) -> None:
    if stage.rig.camera.pose:  # a sensor that cannot reach the floor cannot find it again
        raise Unstageable
    walkers(stage, 1)
    stage.knock_s = stage.clock_s + 1
    stage.clock_s = stage.knock_s + 6
    walkers(stage, 3)


def _blinded(stage: Stage, blind: Callable[[float, float], None]) -> None:
    walkers(stage, 1)
    start_s = stage.clock_s = stage.clock_s + 1
    stage.clock_s += 2
    walkers(stage, 2)
    end_s = max(stage.clock_s, start_s + 10)
    blind(start_s, end_s)
    stage.blind.append((start_s, end_s))
    stage.clock_s = end_s + 4
    walkers(stage, 2)


def sun(stage: Stage) -> None:
    _blinded(stage, lambda start_s, end_s: stage.glare.append(((start_s, end_s), 0.6)))


def covered(stage: Stage) -> None:
    """A card slides over the lens: too near to read, or just far enough."""

    def cover(start_s: float, end_s: float) -> None:
        rig = stage.rig
        gap_m = stage.rng.choice([0.05, stage.rig.sensor.near_m + 0.05])
        card = Figure("cover", rig.pose.height_m, 0, 0, 0)
        t = np.array([start_s, start_s + 0.4, end_s - 0.4, end_s])
        tilt = math.radians(rig.pose.tilt_deg)
        mount = card.joint(card.joints[0]._replace(offset=(0, 0, rig.pose.height_m), rest=(0, tilt, 0)))
        card.box((gap_m, 0, 0), (0.002, 1.4 * gap_m, gap_m), mount)
        heading = np.full(4, math.radians(rig.heading_deg + 90))
        path = Trajectory(t, np.full(4, rig.position[0]), np.full(4, rig.position[1]), heading)
        aside_m = np.array([2.6, 0, 0, 2.6]) * gap_m
        slide = replace(path, x=path.x - aside_m * np.sin(heading), y=path.y + aside_m * np.cos(heading))
        stage.world.actors.append(Actor(card, slide, only=[(start_s, end_s)]))

    _blinded(stage, cover)


def uneven_frames(stage: Stage) -> None:
    walkers(stage, 4)
    steps_s = np.minimum(stage.rng.lognormal(-2.8, 0.8, 2000), 0.3).clip(1 / 90)
    stage.times = np.cumsum(steps_s) - steps_s[0]


SCRIPTS = {
    "abreast": Script(abreast, "wide"),
    "passing": Script(partial(abreast, opposed=True), "wide"),
    "file": Script(file),
    "child": Script(child, "wide"),
    "runner": Script(runner),
    "outfits": Script(outfits),
    "dark-hair": Script(dark_hair),
    "bodies-only": Script(bodies_only, "wide"),
    "carts": Script(carts, "wide"),
    "carts-alone": Script(partial(carts, alone=True), "wide"),
    "wheelchairs": Script(wheelchairs, "wide"),
    "door-alone": Script(partial(door_alone, swings=100), "leaf", (8,)),
    "through-door": Script(through_door, "leaf"),
    "lamp": Script(lamp, "wide"),
    "lamp-later": Script(lamp_later, "wide", (10,)),
    "furniture": Script(furniture, "wide", (10,)),
    "stander": Script(stander, "any", (8,)),
    "stander-passed": Script(stander_passed, "wide"),
    "turn-back": Script(turn_back),
    "in-and-back": Script(partial(turn_back, over_m=(0.8, 1.3))),
    "past-the-end": Script(past_the_end, "wide"),
    "jamb": Script(jamb, "wide"),
    "blips": Script(blips),
    "flicker": Script(flicker),
    "lost": Script(lost),
    "busy-start": Script(busy_start, "wide"),
    "ghost": Script(ghost),
    "knock": Script(knock),
    "sun": Script(sun),
    "covered": Script(covered),
    "slow-frames": Script(partial(walkers, count=4), "any", (4, 5, 6)),
    "fast-frames": Script(partial(walkers, count=2), "any", (30, 60, 90)),
    "uneven-frames": Script(uneven_frames),
    "traffic": Script(traffic, "wide"),
}
