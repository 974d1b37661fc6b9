"""The first seed of scripts/accuracy_fusion.py, held to the targets and to the committed baseline."""

import json

import numpy as np
import pytest

import accuracy_fusion as accuracy

BASELINE = json.loads(accuracy.BASELINE.read_text())
MARGIN = 3  # crossings, since any change to the detector reshuffles the close calls of a crush


def scored(films, method):
    score = accuracy.Score()
    for film in films:
        score.add(film, accuracy.METHODS[method](film))
    return score


@pytest.mark.slow
@pytest.mark.parametrize("layout", accuracy.HALL_LAYOUTS)
def test_a_busy_hall(layout):
    film = accuracy.hall_film(layout, accuracy.FIRST_SEED)
    score = scored([film], "self-aligned")
    assert score.f1 >= 0.96
    assert score.wrong <= BASELINE[f"halls, {layout}: self-aligned"]["hall"][0] + 1
    assert (np.max(accuracy.alignment_errors(film), axis=0) < (0.1, 2)).all()


@pytest.mark.slow
@pytest.mark.parametrize("layout", accuracy.OPENING_LAYOUTS)
def test_real_crowds(recordings, layout):
    people = recordings.parent / "people"
    films = [accuracy.crowd_film(crowd, layout, accuracy.FIRST_SEED, people) for crowd in accuracy.CROWDS]
    limits = {"placed": 0.01, "self-aligned": 0.01, "wrong places and clocks": 0.015}
    scores = {method: scored(films, method) for method in [*limits, "clustered heads", "best single camera"]}
    for method, limit in limits.items():
        before = sum(seeds[0] for seeds in BASELINE[f"crowds, {layout}: {method}"].values())
        assert scores[method].wrong <= min(limit * scores[method].crossings, before + MARGIN), method
    for simpler in ("clustered heads", "best single camera"):
        assert scores["placed"].wrong <= scores[simpler].wrong + 1, simpler
        assert scores["placed"].hidden_found > scores[simpler].hidden_found, simpler
