"""Scripts in which modelled people handle things or move oddly, and in which things pass alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from doorsill.simulator.figure import ROOT, Figure
from doorsill.simulator.people import any_outfit
from doorsill.simulator.scripts import Script
from doorsill.simulator.stage import Stage
from doorsill.simulator.world import Actor, Route, Trajectory
from scenery.bodies import CHEST_JOINT, Body, Posture, any_gait
from scenery.cast import DOWN, Modelled, raised, reaching, statue
from scenery.catalogue import Split
from scenery.drawing import MeshFigure
from scenery.meshes import Mesh, box, joined, lathed, stick
from scenery.props import any_thing

PARTIES = 4
HIGHEST_M, UNDER_THE_LENS_M = 2.45, 0.25  # how high a load may reach

Party = Callable[[Stage], list[Actor]]


def split_of(stage: Stage) -> Split:
    assert isinstance(stage.cast, Modelled)
    return stage.cast.split


def _body(stage: Stage, *outfit: str, height_m: float | None = None) -> Body:
    worn = [item for item in any_outfit(stage.rng) if item in ("hat", "hood", "long hair", "dark hair")]
    return Modelled(split_of(stage))(stage.rng, height_m, [*worn, *outfit])


def _headroom_m(stage: Stage) -> float:
    pose = stage.rig.pose
    return min(pose.height_m - UNDER_THE_LENS_M, HIGHEST_M) if pose.tilt_deg > 60 else HIGHEST_M


def _path(stage: Stage, middle_s: float = 0.0, speeds_m_s: tuple[float, float] = (0.6, 1.4)) -> Trajectory:
    """It stops near the line for `middle_s`."""
    x = stage.lane() * 0.5
    middle: Route = [(x, stage.rng.uniform(-0.2, 0.2)), middle_s] if middle_s else []
    return stage.walk(stage.side(), x, stage.rng.uniform(*speeds_m_s), middle, margin_m=1.8)


def _carrying(stage: Stage, body: Body, thing: Mesh, posture: Posture) -> list[Actor]:
    body.take_posture(posture)
    body.attach(thing.moved((0, 0, min(_headroom_m(stage) - thing.high[2], 0))), CHEST_JOINT)
    return [Actor(body, _path(stage))]


def in_the_arms(stage: Stage) -> list[Actor]:
    rng, body = stage.rng, _body(stage)
    thing = any_thing(rng, split_of(stage), 0.45, (0.9, 0.95, 1.5), may_tip=True)
    middle_m = max(body.height_m * rng.uniform(0.55, 0.8), thing.size[2] / 2 + 0.15)
    place = rng.uniform(0.12, 0.3) + thing.size[0] / 2, rng.normal(0, 0.06), middle_m - thing.size[2] / 2
    arm = reaching(rng, rng.uniform(0.1, 1.1))
    return _carrying(stage, body, thing.moved(place), Posture(rng.uniform(-0.1, 0.05), body.moving.nod, 0, 0, arm, arm))


def on_the_shoulder(stage: Stage) -> list[Actor]:
    rng, side = stage.rng, stage.side()
    body = _body(stage, height_m=min(rng.uniform(1.55, 1.95), _headroom_m(stage) - 0.05))
    room_m = round(min(_headroom_m(stage) - 0.83 * body.height_m, 0.8), 1)
    thing = any_thing(rng, split_of(stage), min(0.35, room_m), (1.5, 0.5, room_m), may_tip=True)
    place = rng.normal(0, 0.08), side * (rng.uniform(0.05, 0.14) + thing.size[1] / 2), 0.83 * body.height_m
    arms = (raised(rng), None)[::side]
    body.under_cover = True
    return _carrying(stage, body, thing.moved(place), Posture(0.05, body.moving.nod, 0, 0, *arms))


def on_the_head(stage: Stage) -> list[Actor]:
    rng = stage.rng
    body = _body(stage, height_m=min(rng.uniform(1.5, 1.9), _headroom_m(stage) - 0.2))
    room_m = round(min(_headroom_m(stage) - body.height_m, 0.7), 1)
    thing = any_thing(rng, split_of(stage), min(0.3, room_m), (0.9, 0.8, room_m), may_tip=True)
    arms = [raised(rng) if rng.random() < 0.6 else None for _ in range(2)]
    body.under_cover = True
    return _carrying(
        stage, body, thing.moved(body.crown + np.append(rng.normal(0, 0.03, 2), -0.02)), Posture(0, 0, 0, 0, *arms)
    )


def on_the_back(stage: Stage) -> list[Actor]:
    rng, body = stage.rng, _body(stage)
    thing = any_thing(rng, split_of(stage), 0.45, (0.55, 0.7, 1.3), may_tip=True)
    top_m = max(body.height_m + rng.uniform(-0.35, 0.3), thing.size[2] + 0.3)
    place = -0.13 - thing.size[0] / 2, 0, top_m - thing.size[2]
    return _carrying(stage, body, thing.moved(place), Posture(rng.uniform(0, 0.3), body.moving.nod))


def under_a_parasol(stage: Stage) -> list[Actor]:
    """Or under a wide hat."""
    rng = stage.rng
    if rng.random() < 0.4:
        body = _body(stage, "wide hat", height_m=min(rng.uniform(1.5, 1.9), _headroom_m(stage) - 0.1))
        body.under_cover = True
        return [Actor(body, _path(stage))]
    body = _body(stage, height_m=min(rng.uniform(1.5, 1.9), _headroom_m(stage) - 0.2))
    radius_m, rise_m, spokes = rng.uniform(0.35, 0.6), rng.uniform(0.05, 0.3), np.linspace(1, 0.05, 5)
    canopy = lathed(spokes * radius_m, -rise_m * spokes ** rng.uniform(1, 2.2), 10)
    canopy = Mesh(canopy.vertices, canopy.faces[(canopy.faces >= 10).all(axis=1)])  # it is open beneath
    parasol = joined([canopy, stick((0, 0, -0.8), (0, 0, 0), 0.008)]).turned(0, rng.normal(0, 0.12))
    place = rng.uniform(-0.1, 0.2), rng.uniform(-0.15, 0.15), body.height_m + rng.uniform(0.15, 0.45)
    body.under_cover = True
    holding = (0.3, 0.1, -1.0), (0.7, -0.4, 0.8)
    return _carrying(stage, body, parasol.turned(1, rng.normal(-0.05, 0.15)).moved(place), Posture(right_arm=holding))


def _rolling(stage: Stage, widest_m: float = 0.95) -> Figure:
    """A thing that slides along, or rides on a low or a high trolley."""
    rng, deck_m = stage.rng, float(stage.rng.choice([0, 0.15, stage.rng.uniform(0.3, 0.9)], p=[0.5, 0.3, 0.2]))
    tallest_m = round(min(_headroom_m(stage), 2.05) - deck_m, 1)
    thing = any_thing(rng, split_of(stage), round(max(0.8 - deck_m, 0.3), 1), (1.7, widest_m, tallest_m))
    if deck_m:
        deck = box((0, 0, deck_m - 0.03), (*np.maximum(thing.size[:2] / 2, (0.3, 0.22)), 0.03))
        legs = [stick((x, y, 0), (x, y, deck_m), 0.015) for x in (-0.28, 0.28) for y in (-0.2, 0.2)]
        thing = joined([thing.moved((0, 0, deck_m)), deck, *legs])
    return MeshFigure.thing(thing, dark=rng.choice([0, rng.uniform(0, 0.3)], p=[0.9, 0.1]))


def pushed(stage: Stage) -> list[Actor]:
    rng, body, thing, path = stage.rng, _body(stage, "pushing"), _rolling(stage), _path(stage)
    body.take_posture(body.moving._replace(lean=rng.triangular(0, 0.1, 0.55)))
    ahead_m = body.front_m + thing.back_m + rng.uniform(0.01, 0.45)
    return [Actor(body, path), Actor(thing, path.beside(ahead_m, rng.normal(0, 0.05)))]


def pulled(stage: Stage) -> list[Actor]:
    rng, thing, path = stage.rng, _rolling(stage), _path(stage)
    goes_backwards = rng.random() < 0.2
    body = _body(stage, "pushing" if goes_backwards else "pulling")
    body.facing = np.pi * goes_backwards
    body.take_posture(body.moving)
    behind_m = body.back_m + thing.front_m + rng.uniform(0.03, 0.6)
    return [Actor(body, path), Actor(thing, path.beside(-behind_m, rng.uniform(-0.25, 0.05)))]


def at_the_side(stage: Stage) -> list[Actor]:
    """Rolled along beside them, or lifted a little by one hand."""
    rng, body, thing, path, side = stage.rng, _body(stage), _rolling(stage, 0.6), _path(stage), stage.side()
    body.take_posture(Posture(0.03, body.moving.nod, 0, 0, *(((0.2, 0.4, -1.0), (0.6, 0.5, -0.2)), None)[::side]))
    apart_m = body.half_width_m + thing.half_width_m + rng.uniform(0.01, 0.15)
    return [
        Actor(body, path.beside(0, -side * apart_m / 2)),
        Actor(thing, path.beside(rng.uniform(-0.2, 0.4), side * apart_m / 2)),
    ]


def alone(stage: Stage) -> list[Actor]:
    return [Actor(_rolling(stage), _path(stage, speeds_m_s=(0.4, 1.3)))]


def leaning(stage: Stage) -> list[Actor]:
    """From a stoop to bent double, at a walk or a sprint."""
    rng, body = stage.rng, _body(stage)
    sprints = rng.random() < 0.25
    hips = rng.uniform(0, 0.4)
    body.take_posture(Posture(rng.uniform(0.4, 0.8 if sprints else 1.3), rng.uniform(-0.4, 0.4), hips, hips * 0.7))
    body.front_m = body.back_m = 0.45
    return [Actor(body, _path(stage, speeds_m_s=(2.8, 4) if sprints else (0.5, 1.5)))]


def bending(stage: Stage) -> list[Actor]:
    """They stop on the line, and bend or squat to reach the floor."""
    rng, body = stage.rng, _body(stage)
    squat = float(rng.choice([rng.uniform(0, 0.35), rng.uniform(0.35, 1)]))
    reach = (rng.uniform(0, 0.5), 0.0, -1.0), DOWN
    bent = Posture(
        rng.uniform(1.2, 1.8) - 0.95 * squat, rng.uniform(0, 0.5), 0.1 + 1.6 * squat, 0.8 * squat, reach, reach
    )
    body.take_posture(body.moving, bent)
    return [Actor(body, _path(stage, rng.uniform(1.5, 5)))]


def odd_gait(stage: Stage) -> list[Actor]:
    """Sideways, backwards, running, crouched, on crutches, or with the arms up, out or folded."""
    rng, body, style = stage.rng, _body(stage), stage.rng.integers(7)
    posture, speeds_m_s = body.moving, (0.5, 1.3)
    if style == 0:
        body.walk = any_gait(rng, "sidestep", split_of(stage))
    elif style == 1:
        body.facing = np.pi
    elif style == 2:
        speeds_m_s = 2.6, 4.0
    elif style == 3:
        posture = Posture(rng.uniform(0.2, 0.6), 0, rng.uniform(0.4, 0.9), rng.uniform(0.3, 0.6))
    elif style == 4:
        out = (0.1, 0.4, -1.0), (0.3, 0.3, -1.0)
        posture = Posture(rng.uniform(0.1, 0.35), posture.nod, 0, 0, out, out)
        body.attach(joined(stick((0.25, 0.42 * side, 0), (0, 0.22 * side, 1.2), 0.018) for side in (-1, 1)), ROOT)
    else:
        arms = [
            raised(rng) if style == 5 else (tuple(rng.uniform((-0.3, 0, -1), 1)), tuple(rng.uniform((0, -1, -1), 1)))
            for _ in range(2)
        ]
        posture = posture._replace(left_arm=arms[0], right_arm=arms[1])
    body.take_posture(posture)
    return [Actor(body, _path(stage, speeds_m_s=speeds_m_s))]


def hugging(stage: Stage) -> list[Actor]:
    """Two meet on the line, hold each other, step aside and go on."""
    rng, x, y = stage.rng, stage.lane() * 0.3, stage.rng.uniform(-0.15, 0.15)
    apart_m, aside_m, hug_s = rng.uniform(0.12, 0.28), rng.uniform(0.04, 0.1), rng.uniform(1.5, 5)
    actors = []
    for way in (-1, 1):
        body = _body(stage)
        around = (1.0, 0.25, rng.uniform(-0.6, 0.2)), (0.5, -1.0, 0.1)
        body.take_posture(body.moving, Posture(0, rng.uniform(0, 0.3), 0, 0, around, around))
        spot, lane = (x + way * aside_m, y - way * apart_m / 2), x + way * 0.27
        route = [*stage.approach(-way, spot[0]), spot, hug_s, (lane, y + way * 0.1), *stage.approach(way, lane)[::-1]]
        path = Trajectory.walk(route, rng.uniform(0.8, 1.3))
        actors.append(Actor(body, path.later(-path.t[np.argmax(abs(path.y - spot[1]) < 0.01)])))
    return actors


def wheeled(stage: Stage) -> list[Actor]:
    """One pushes another's wheelchair, and leans over them."""
    rng, sitter, helper, path = stage.rng, _body(stage, "wheelchair"), _body(stage, "pushing"), _path(stage)
    helper.take_posture(helper.moving._replace(lean=rng.uniform(0, 0.45)))
    return [Actor(sitter, path), Actor(helper, path.beside(-rng.uniform(0.42, 0.85)))]


def clothed(stage: Stage) -> list[Actor]:
    return [Actor(statue(stage.rng, split_of(stage)), _path(stage))]


def parade(stage: Stage, party: Party, gap_s: float = 3.0) -> None:
    for _ in range(PARTIES):
        stage.send(partial(party, stage), gap_s)


def furnish(stage: Stage) -> None:
    """Stand a few modelled things beside the way."""
    for _ in range(stage.rng.integers(3)):
        thing = _rolling(stage)
        x = stage.side() * (stage.jamb_m + 0.5 + stage.rng.uniform(0, 0.8))
        actor = Actor(thing, Trajectory.still(x, stage.rng.uniform(stage.wall_y, 1.5), np.pi / 2))
        if stage.world.has_room([actor]):
            stage.world = replace(stage.world, fixtures=[*stage.world.fixtures, actor])


def _scripts(*parties: Party) -> dict[str, Script]:
    return {it.__name__.replace("_", "-"): Script(partial(parade, party=it), "wide", (10, 15, 30)) for it in parties}


WITH_THINGS = _scripts(
    in_the_arms, on_the_shoulder, on_the_head, on_the_back, under_a_parasol, pushed, pulled, at_the_side
)
POSTURES = _scripts(leaning, bending, odd_gait, hugging, wheeled, clothed)
ALONE = _scripts(alone)
