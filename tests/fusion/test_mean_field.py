"""The mean field, on made-up tops."""

import numpy as np
import pytest
from msgspec.structs import replace

from doorsill.fusion.field import Field, Weights
from doorsill.fusion.placement import Placement
from doorsill.results import Head
from doorsill.vision.grid import pack_tops
from doorsill.vision.native import heads_of
from helpers.grids import grid_of

PLACES = {"a": Placement((0, 0), 0), "b": Placement((1, 0.5), 130)}
UNSEEN, EMPTY, BULKY = 0, -4, 20  # a grid's cells, in half nats


def field_of(past=1.0, future=0.0, groups=(0, 0)):
    field = Field(len(PLACES), Weights(past, future))
    field.place(PLACES, dict(zip(PLACES, groups, strict=True)))
    return field


def see(field, cells=BULKY, late_s=0.0, **views):
    """The floor points of whatever the field makes of each camera's people; `late_s` is the second camera's."""
    grids = [
        (name, grid_of(0, people, PLACES[name], cells=cells), late_s * (name == "b")) for name, people in views.items()
    ]
    return [complex(top.x, top.y) for top in heads_of(field.update(0.1, grids))]


def spots(seed):
    random = np.random.default_rng(seed)
    return [(complex(*random.uniform(0, 0.6, 2)), np.exp(2j * np.pi * random.random())) for _ in range(100)]


def test_two_views_of_one_person_make_one():
    for spot, way in spots(1):
        assert see(field_of(), a=[(spot, 1.7)], b=[(spot + 0.15 * way, 1.7)]) == [
            pytest.approx(spot + 0.075 * way, abs=0.01)
        ]


def test_two_heads_that_a_camera_tells_apart_stay_two_however_tight_the_crush():
    for spot, way in spots(2):
        both = [(spot, 1.7), (spot + 0.25 * way, 1.7)]
        field = field_of()
        assert [len(see(field, a=both, b=seen)) for seen in (both, both[:1])] == [2, 2]


def test_a_child_that_one_camera_sees_is_not_the_adult_that_the_other_sees():
    for spot, way in spots(3):
        assert len(see(field_of(), a=[(spot, 1.8)], b=[(spot + 0.33 * way, 1.2)])) == 2


def test_views_that_are_not_known_to_agree_may_be_half_a_metre_apart():
    for spot, way in spots(4):
        views = {"a": [(spot, 1.7)], "b": [(spot + 0.5 * way, 1.7)]}
        assert (len(see(field_of(groups=(0, 1)), **views)), len(see(field_of(), **views))) == (1, 2)


def test_a_lone_cell_has_the_exact_posterior():
    """Its log-odds are the sum of what each source says, so each further camera adds the same."""
    faint = replace(grid_of(0, cells=UNSEEN), tops=pack_tops([Head(0, 0, 0, 0, 1.0, 0.0, -1.0)]))
    odds = []
    for cameras in ("a", "ab", "abc"):
        field = Field(3, Weights())
        field.place(dict.fromkeys(cameras, PLACES["a"]), dict.fromkeys(cameras, 0))
        field.update(0.1, [(name, faint, 0.0) for name in cameras])
        ((_, _, q),) = field.probabilities()
        odds.append(np.log(q / (1 - q)))
    step = odds[1] - odds[0]
    assert odds == pytest.approx(-4.5 + step * np.arange(1, 4), abs=0.01) and step > 1


def walked(field, velocity, ticks=10):
    for tick in range(1 - ticks, 1):
        see(field, a=[(velocity * tick / 10, 1.7)])
    return field


@pytest.mark.parametrize("velocity", [0, 1.3, -1j, 1 + 1j])
def test_the_past_carries_someone_hidden_on_at_their_own_velocity_but_not_for_ever(velocity):
    field = walked(field_of(), velocity)
    hidden = [see(field, UNSEEN, a=[]) for _ in range(15)]
    assert hidden[1] == [pytest.approx(0.2 * velocity, abs=0.03)]
    assert hidden[-1] == []
    assert see(walked(field_of(past=0), velocity), UNSEEN, a=[]) == []


def test_nobody_is_kept_on_a_floor_that_is_seen_to_be_empty():
    assert see(walked(field_of(), 1.3), EMPTY, a=[]) == []


def test_someone_who_is_pressed_against_others_in_a_crowd_is_kept_for_a_while():
    field, crowd = field_of(), [(0, 1.6), (0.25, 1.8), (0.4j, 1.7), (-0.4, 1.7)]
    for _ in range(30):
        see(field, a=crowd)
    kept = [len(see(field, a=crowd[1:])) for _ in range(150)]
    assert (kept[15], kept[-1]) == (4, 3)


def test_someone_who_swerves_in_a_crowd_leaves_no_double_behind():
    field, others = field_of(), [(0.45j, 1.8), (-0.45j, 1.6), (-0.45, 1.9)]
    for _ in range(30):
        see(field, a=[(0, 1.7), *others], b=[(0, 1.7), *others])
    assert [len(see(field, a=[(0.2, 1.7), *others], b=[(0.2, 1.7), *others])) for _ in range(10)][-1] == 4


def test_the_future_drops_a_faint_blip_and_keeps_a_faint_arrival():
    def found(future, then):
        field = field_of(future=future)
        return [len(see(field, EMPTY, a=people)) for people in ([(0, 1.7)], then)]

    assert found(0, []) == [1, 0]
    assert found(1, []) == [0, 0]  # each answer is a tick old
    assert found(1, [(0.1, 1.7)]) == [0, 1]


def test_a_runner_whom_two_cameras_catch_at_different_moments_is_one():
    field = field_of()
    seen = [see(field, late_s=0.1, a=[(0.35 * tick - 1, 1.7)], b=[(0.35 * tick - 0.65, 1.7)]) for tick in range(8)]
    assert seen[3:] == [[pytest.approx(0.35 * tick - 1, abs=0.05)] for tick in range(3, 8)]
