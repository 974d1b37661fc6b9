"""Modelled bodies that walk recorded gaits, in any posture. They are read from the shared folder.

The bodies are MakeHuman's (CC0), through Naver's `anny`. The gaits are from the CMU Graphics Lab Motion Capture
Database, which was made with funding from NSF EIA-0196217.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from doorsill.simulator.figure import Triple, turn
from doorsill.vision.arrays import Floats
from scenery.catalogue import Split
from scenery.drawing import MeshFigure, Part
from scenery.meshes import Mesh
from shared_folder import SHARED

HELD_OUT_EVERY = 5  # of the bodies, and of the gaits
BONES = 18
HIPS, CHEST, NECK, HEAD = 0, 3, 4, 5
UPPER_ARMS, FOREARMS, THIGHS, SHINS, FEET = (7, 10), (8, 11), (12, 15), (13, 16), (14, 17)  # left and right
HANDS, TOES = (18, 19), (20, 21)  # these have a place, but are no bones
CHEST_JOINT, HEAD_JOINT = CHEST - BONES, HEAD - BONES  # a figure's skeleton ends with the bones
# How much of a lean each bone takes, from the hips to the right forearm. Arms hang, and the head is lifted to look.
LEAN_SHARES = (0.6, 0.85, 1.0, 1.1, 1.0, 0.75, 1.1, 0.3, 0.3, 1.1, 0.3, 0.3)
ANCHOR_M = 0.3  # someone is where their head is, but no farther than this from their hips
WALKING_M_S, RUNNING_M_S = 0.7, (2.0, 2.6)
_TO_FIGURE = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # the file has x right and y forward

Arm = tuple[Triple, Triple]  # where the left upper arm and forearm point; for the right arm they are mirrored


class Posture(NamedTuple):
    """Angles are in radians. An arm that is None swings with the gait."""

    lean: float = 0.0
    nod: float = 0.0
    hips: float = 0.0  # the thighs are lifted by this
    knees: float = 0.0  # and the shins folded back from upright by this
    left_arm: Arm | None = None
    right_arm: Arm | None = None


class Gait(NamedTuple):
    turns: Floats  # (frame, bone, 3, 3), over one loop
    length: float  # of that loop, in legs

    def at(self, loops: Floats) -> Floats:
        place = loops % 1 * (len(self.turns) - 1)
        frame = place.astype(int)
        return np.asarray(_mix(self.turns[frame], self.turns[frame + 1], place - frame))


@cache
def _file() -> dict[str, Any]:
    with np.load(SHARED / "people/bodies-and-gaits.npz") as arrays:
        return dict(arrays)


def _numbers(count: int, split: Split) -> list[int]:
    return [number for number in range(count) if (number % HELD_OUT_EVERY == 1) == (split == "held-out")]


def any_gait(rng: Generator, kind: str, split: Split) -> Gait:
    """`kind` is "walk", "run" or "sidestep"."""
    file = _file()
    number = rng.choice([it for it in _numbers(len(file["gaits"]), split) if file["gaits"][it] == kind])
    return Gait(_TO_FIGURE @ file[f"turn{number}"].astype(float) @ _TO_FIGURE.T, float(file[f"root{number}"][-1, 1]))


@dataclass(eq=False)
class Body(MeshFigure):
    """What is attached to one of its bones is placed as it is at rest, when the body stands upright at the origin."""

    rest: Floats = field(default_factory=lambda: np.zeros(0))  # the joints' places
    skull: Mesh | None = None
    walk: Gait | None = None
    run: Gait | None = None
    moving: Posture = field(default_factory=Posture)
    standing: Posture = field(default_factory=Posture)
    strides: bool = True  # not if it is seated
    facing: float = 0.0  # from the way that it goes
    sway: float = 0.0
    phase: float = 0.0
    shift: Triple = (0.0, 0.0, 0.0)  # which puts it over its path, and on any seat

    @property
    def crown(self) -> Floats:
        assert self.skull
        low, high = self.skull.low, self.skull.high
        return np.array([(low[0] + high[0]) / 2, 0, high[2]])

    def take_posture(self, moving: Posture, standing: Posture | None = None, raised_m: float = 0.0) -> None:
        """Also sets the height that it has as it goes."""
        self.moving = moving
        self.standing = standing or moving
        self.shift = (0.0, 0.0, raised_m)
        states = np.zeros((8, 5))
        states[:, 3] = np.arange(8) * 0.2
        states[:, 4] = 1.3
        x, y, self.height_m = self.anchors(np.zeros(8), states).mean(axis=0).tolist()
        self.shift = (-x, -y, raised_m)

    def anchors(self, t: Floats, states: Floats) -> Floats:
        """Rows of x and y, where a counter should place it, and z, which is the top of its head or bent back."""
        bones = self.skeleton(t, states)[:, -BONES:]
        crown, hips = bones[:, HEAD] @ (*self.crown, 1), bones[:, HIPS] @ (*self.rest[HIPS], 1)
        ahead = (crown - hips)[:, :2]
        ahead *= ANCHOR_M / np.maximum(np.linalg.norm(ahead, axis=1, keepdims=True), ANCHOR_M)
        back = bones[:, CHEST] @ (*self.rest[CHEST], 1)
        return np.column_stack([hips[:, :2] + ahead, np.max([crown[:, 2], back[:, 2] + 0.1, hips[:, 2] + 0.1], axis=0)])

    def skeleton(self, t: Floats, states: Floats) -> Floats:
        own = super().skeleton(t, states)
        turns, rest, parents = self._turns(t, states[:, 3], states[:, 4]), self.rest, _file()["parent"]
        places = np.zeros((len(t), BONES, 3))
        for bone in range(1, BONES):
            places[:, bone] = places[:, parents[bone]] + turns[:, parents[bone]] @ (rest[bone] - rest[parents[bone]])
        heels_m = places[:, FEET, 2] - rest[FEET, 2]
        toes_m = places[:, FEET, 2] + (turns[:, FEET, 2] * (rest[TOES,] - rest[FEET,])).sum(axis=-1) - rest[TOES, 2]
        places[..., 2] -= np.minimum(heels_m, toes_m).min(axis=1)[:, None]
        bones = np.zeros((len(t), BONES, 4, 4))
        bones[..., :3, :3] = turns
        bones[..., :3, 3] = places - (turns @ rest[:BONES, :, None])[..., 0]
        bones[..., 3, 3] = 1
        stance = np.eye(4)
        stance[:3] = np.column_stack([turn(2, self.facing), self.shift])
        return np.concatenate([own, (own[:, :1] @ stance) @ bones], axis=1)

    def _turns(self, t: Floats, paces_m: Floats, speed_m_s: Floats) -> Floats:
        """Each bone's rotation from rest, as (time, bone, 3, 3)."""
        assert self.walk and self.run
        leg_m, vigour = self.rest[THIGHS[0], 2], (speed_m_s / WALKING_M_S).clip(0, 1)
        turns = self.walk.at(paces_m / (self.walk.length * leg_m) + self.phase)
        if speed_m_s.max() > RUNNING_M_S[0]:
            running = self.run.at(paces_m / (0.6 * self.run.length * leg_m) + self.phase)
            turns = _mix(turns, running, np.interp(speed_m_s, RUNNING_M_S, (0, 1)))
        turns = _mix(self.walk.turns.mean(axis=0), turns, vigour * self.strides)
        lean, nod, hips, knees = np.outer(self.moving[:4], vigour) + np.outer(self.standing[:4], 1 - vigour)
        fidget = self.sway * np.sin(np.outer((0.7, 1.1), t) + 7 * self.phase)
        angles = np.zeros((len(t), BONES))
        angles[:, : len(LEAN_SHARES)] = np.outer(lean + 0.04 * fidget[1], LEAN_SHARES)
        angles[:, [NECK, HEAD]] += np.outer(nod + 0.15 * fidget[1], (0.6, 1))
        angles[:, THIGHS] = -hips[:, None]
        angles[:, SHINS] = knees[:, None]
        turns = turn(1, angles) @ turns
        turns[:, HEAD] = turn(2, 0.7 * fidget[0]) @ turns[:, HEAD]
        return _rigid(_mix(self._with_arms(turns, self.standing), self._with_arms(turns, self.moving), vigour))

    def _with_arms(self, turns: Floats, posture: Posture) -> Floats:
        turns = turns.copy()
        for side, arm in enumerate((posture.left_arm, posture.right_arm)):
            chain = UPPER_ARMS[side], FOREARMS[side], HANDS[side]
            for bone, tip, way in zip(chain, chain[1:], arm or (), strict=False):
                turns[:, bone] = _aim(self.rest[tip] - self.rest[bone], np.multiply(way, (1, 1 - 2 * side, 1)))
        return turns


def _mix(first: Floats, second: Floats, share: Floats) -> Floats:
    return np.asarray(first + (second - first) * share[:, None, None, None])


def _rigid(turns: Floats) -> Floats:
    """A mixture of rotations is no rotation, and would shrink a limb."""
    up = turns[..., 2] / np.linalg.norm(turns[..., 2], axis=-1, keepdims=True)
    left = turns[..., 1] - up * (turns[..., 1] * up).sum(axis=-1, keepdims=True)
    left /= np.linalg.norm(left, axis=-1, keepdims=True)
    return np.stack([np.cross(left, up), left, up], axis=-1)


def _aim(before: ArrayLike, after: ArrayLike) -> Floats:
    """The least rotation from one direction to another, as two reflections."""
    first, second = (np.asarray(way) / np.linalg.norm(way) for way in (before, after))
    middle = first + second
    return np.asarray(
        (2 * np.outer(middle, middle) / (middle @ middle) - np.eye(3)) @ (2 * np.outer(first, first) - np.eye(3))
    )


def any_body(rng: Generator, height_m: float, split: Split, padding_m: float, dark_hair: float) -> Body:
    """A blend of two bodies of about that height, in clothes that stand off by about `padding_m`."""
    file = _file()
    numbers = np.array(_numbers(len(file["skin"]), split))
    heights_m = file["skin"][numbers, :, 2].max(axis=1)
    pair = numbers[np.argsort(abs(heights_m - height_m) + rng.exponential(0.15, len(numbers)))[:2]]
    share = rng.uniform(-0.15, 0.5)
    skin, rest = (np.tensordot((1 - share, share), file[key][pair], 1) @ _TO_FIGURE.T for key in ("skin", "joints"))
    scale = height_m / skin[:, 2].max() * np.array([rng.uniform(0.92, 1.15), rng.uniform(0.93, 1.1), 1])
    skin, rest = skin * scale, rest * scale
    faces, bones, weights = file["faces"].astype(np.int32), file["bones"], file["weights"]
    of_head = (weights * (bones == HEAD)).sum(axis=1)
    # A small child's head is large for its height, and heads differ.
    growth = (heights_m.min() / min(height_m, heights_m.min())) ** 0.7 * rng.uniform(0.95, 1.12, 3) - 1
    skin += (skin - skin[skin[:, 2].argmax()]) * growth * of_head[:, None]
    is_hair = file["hairy"][pair[0]] > 0
    standoff_m = padding_m * (1 - of_head) + rng.triangular(0, 0, 0.025) * is_hair
    skin += _normals(skin, faces) * (standoff_m * _lumps(rng, skin))[:, None]

    body = Body("person", height_m, 0.17 + padding_m, 0.18 + padding_m, abs(rest[UPPER_ARMS[0], 1]) + 0.06 + padding_m)
    body.rest = rest
    body.skull = Mesh(skin[(of_head > 0.5) & (skin[:, 2] > skin[:, 2].max() - 0.14)], faces[:0])
    body.walk = any_gait(rng, "walk", split)
    body.run = any_gait(rng, "run", split)
    body.phase = rng.random()
    is_dark = is_hair | (of_head > (0.5 if rng.random() < 0.5 else 1))
    part = Part(Mesh(skin, faces), [*range(-BONES, 0)], dark_hair * is_dark[faces[:, 0]], (bones, weights))
    part.is_telling = np.isin(bones[np.arange(len(bones)), weights.argmax(axis=1)], (1, 2, 3, 4, 5, 6, 9))[faces[:, 0]]
    body.meshes.append(part)
    return body


def _normals(vertices: Floats, faces: Any) -> Floats:
    a, b, c = vertices[faces.T]
    of_faces = np.cross(b - a, c - a).repeat(3, axis=0)
    sums = np.column_stack([np.bincount(faces.ravel(), axis, len(vertices)) for axis in of_faces.T])
    return np.asarray(sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12))


def _lumps(rng: Generator, vertices: Floats) -> Floats:
    """About 1, in patches the size of folds and pockets."""
    return np.asarray(1 + 0.35 * np.sin(vertices @ rng.normal(0, 12, (3, 4)) + rng.uniform(0, 7, 4)).sum(axis=1))
