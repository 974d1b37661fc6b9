"""Random damage to the ledger or its copy, and a card that can only be read. DOORSILL_DAMAGES=N tries more."""

import csv
import os
import random
import shutil
import subprocess

import pytest

from helpers.appliance import LINE
from helpers.namespaces import ran_isolated
from helpers.stations import cross, running, totals, write_config

ROOM = '[[space]]\nname = "room"\ndoors = [{line = "main"}]\n'
PAGE_BYTES = 4096


def damaged(good, chance):
    """Most of a page is empty, so the place is chosen among the bytes that are in use."""
    content = bytearray(good)
    at = chance.choice([place for place in range(chance.randrange(7), len(good), 7) if good[place]])
    page = slice(at - at % PAGE_BYTES, at - at % PAGE_BYTES + PAGE_BYTES)
    match chance.choice(["bit", "bit", "bit", "bytes", "page", "other page", "cut"]):
        case "bit":
            content[at] ^= 1 << chance.randrange(8)
        case "bytes":
            content[at : at + 64] = chance.randbytes(64)
        case "page":
            content[page] = bytes([chance.choice([0, 255])]) * PAGE_BYTES
        case "other page":
            content[page] = good[chance.randrange(len(good) // PAGE_BYTES + 1) * PAGE_BYTES :][:PAGE_BYTES]
        case "cut":
            del content[at:]
    return content


@pytest.mark.slow
def test_no_damage_stops_the_counting_or_changes_a_total(tmp_path):
    path, state = write_config(tmp_path, settings=LINE + ROOM), tmp_path / "door-state"
    for directions in (["in"] * 900, ["in", "out"]):
        with running(path, ticking=False) as station:
            cross(station, *directions)
    good = {name: (state / name).read_bytes() for name in ("ledger.sqlite", "totals.json")}
    for seed in range(int(os.environ.get("DOORSILL_DAMAGES", "40"))):
        print("seed", seed)
        chance = random.Random(seed)
        victim = chance.choices([*good], [9, 1])[0]
        shutil.rmtree(state)
        state.mkdir()
        for name, content in good.items():
            (state / name).write_bytes(damaged(content, chance) if name == victim else content)
        for went_in in (902, 903):
            with running(path, ticking=False) as station:
                cross(station, "in")
                station.tick()
                assert totals(station) == (went_in, 1)


def test_a_card_that_has_become_read_only_gives_its_history_and_a_backup(tmp_path, request, doorsill):
    if ran_isolated(request):
        return
    (card := tmp_path / "card").mkdir()
    path = write_config(card)
    with running(path, ticking=False) as station:
        cross(station, "in", "in", "out")
        shutil.copytree(card, cut := tmp_path / "cut")  # as a power cut leaves it, with the newest in SQLite's log
    for folder in (card, cut):
        subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)
        rows = csv.DictReader(doorsill("export", "--config", folder / path.name, "--by", "year").stdout.splitlines())
        assert [(row["in"], row["out"]) for row in rows] == [("2", "1")]
        backup = tmp_path / f"{folder.name}.zip"
        assert doorsill("backup", backup, "--config", folder / path.name).stderr == ""
        (new := tmp_path / f"new-{folder.name}").mkdir()
        assert doorsill("restore", backup, "--config", write_config(new)).stderr == ""
        with running(new / path.name, ticking=False) as station:
            assert totals(station) == (2, 1)
