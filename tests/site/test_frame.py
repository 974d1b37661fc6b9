"""A site's shapes stay on the real floor, or are unwatched, whatever is done to its appliances."""

import contextlib
import random
import shutil

import pytest

from doorsill.config.file import load
from doorsill.errors import DoorsillError
from doorsill.fusion.placement import ORIGIN, Placement, as_points
from helpers.grids import assert_near, stream
from helpers.marks import rest_slow
from helpers.sites import Hall, PowerCut, entries

ROW = {"a": ORIGIN, "b": Placement((3, 0.2), 97), "c": Placement((6, -0.1), -170)}
PAIR = {name: ROW[name] for name in "ab"}
LINES = {"west": ((0, 1.6), (0.3, 0), (0, -1.6)), "middle": ((3, 1.6), (3, -1.6)), "east": ((6, 1.6), (6, -1.6))}
ZONES = {"desk": ((-1, -1), (0, -1), (0, 1), (-1, 1))}
DRAG = Placement((0.7, 0), 0)
KNOCK = Placement((0.3, 0.4), 15)
FAR = Placement((40, -25), 120)


def shapes(lines=LINES):
    tables = [("line", lines), ("zone", ZONES), ("ignore", {"fan": ((0, 1.8), (0.2, 1.8), (0, 1.9))})]
    return "".join(
        f'[[{kind}]]\nname = "{name}"  # Kept.\npoints = {[*map(list, points)]}\n'
        for kind, of_kind in tables
        for name, points in of_kind.items()
    )


@pytest.fixture
def hall_of(tmp_path, monkeypatch):
    halls = []

    def start(cameras, given=None, walked=True):
        lines = {name: points for name, points in LINES.items() if points[0][0] < 3 * len(cameras)}
        hall = Hall(tmp_path, monkeypatch, cameras, entries(given or dict.fromkeys(cameras)) + shapes(lines))
        halls.append(hall)
        return hall.wander() if walked else hall

    yield start
    for hall in halls:
        hall.stop()


def assert_on_the_floor(hall, unknown=(), within_m=0.12):
    """No camera that counts has a shape in view anywhere but where it was drawn."""
    config = hall.commands.config()
    assert [it.points for it in config.line] == [it.points for it in load(hall.path).line]
    for name in hall.places("ok").keys() - set(unknown):
        for shape in (*config.line, *config.zone):
            drawn = as_points((LINES | ZONES)[shape.name])
            if abs(drawn.mean() - hall.cameras[name].origin) < 2:
                assert abs(hall.on_the_floor(name, shape.points) - drawn).max() < within_m, (name, shape.name)


def assert_counting(hall, state="ok"):
    assert (hall.health().state, hall.health().details.unwatched.lines) == (state, ()), hall.health()
    assert_on_the_floor(hall)
    assert set(hall.counts(stream(4, 5, 0.8))) == {5}


def assert_unwatched(hall, *lines, because):
    health = hall.health()
    assert health.state != "ok" and {*health.details.unwatched.lines} == {*lines}
    assert because in " ".join(health.problems)


def hottest(hall):
    return max(hall.commands.heat_map().cells, key=lambda cell: cell[2])[:2]


def test_a_dragged_one_does_not_become_the_frame_when_each_is_aligned_in_turn(hall_of):
    hall = hall_of(ROW)
    hall.give("a", DRAG)
    assert hall.places()["a"] == DRAG
    assert_unwatched(hall, "west", because="The place of 'a' is in doubt")
    for name in "bca":
        hall.align(name)
    assert_unwatched(hall, *LINES, because="in doubt")
    assert_counting(hall.wander())
    assert_near(hall.places()["a"], ORIGIN)


@pytest.mark.parametrize(("name", "pin"), [("a", DRAG), ("b", FAR)])
def test_a_pin_carries_the_shapes_and_the_heat_map_along(hall_of, name, pin):
    hall = hall_of(ROW, {"a": ORIGIN, "b": None, "c": ROW["c"]})
    hall.walk((0, [(complex(5.5, 1), 1.7)]) for _ in range(150))
    hall.give(name, pin, pinned=True)
    assert hall.places()[name] == pin
    assert hall.on_the_floor("c", [hottest(hall)])[0] == pytest.approx(complex(5.5, 1), abs=0.35)
    assert_counting(hall)
    saved = load(hall.path)
    assert_near(Placement(saved.appliance[2].position, saved.appliance[2].heading_deg), hall.places()["c"])
    assert saved.ignore[0].points[0] != (0, 1.8) and hall.path.read_text().count("# Kept.") == 5


@pytest.mark.parametrize("is_new_card", rest_slow([False, True]))
def test_a_backup_from_before_a_pin_brings_its_coordinates_back(hall_of, is_new_card):
    hall = hall_of(PAIR)
    hall.walk((0, [(complex(3.5, 1), 1.7)]) for _ in range(150))
    hall.back_up()
    if is_new_card:
        hall.stop()
        shutil.rmtree(hall.folder / "state")
        hall.start()
    hall.give("b", FAR, pinned=True)
    assert hall.places()["b"] == FAR
    hall.restore()
    assert hall.commands.config().line[0].points == LINES["west"]
    assert hottest(hall) == pytest.approx((3.5, 1), abs=0.35)
    assert_counting(hall)


def test_a_backup_in_the_present_coordinates_leaves_the_places_that_were_found_since(hall_of):
    hall = hall_of(PAIR)
    hall.back_up()
    hall.move("b", KNOCK, restarts=True)
    hall.wander(width_m=7).restore()
    assert_counting(hall)


def test_a_pin_on_a_dragged_one_waits_for_people_to_show_where_it_is(hall_of):
    hall = hall_of(ROW)
    hall.give("a", DRAG)
    hall.give("a", DRAG, pinned=True)
    assert_unwatched(hall, "west", because="in doubt")
    assert_counting(hall.wander())
    assert hall.places()["a"] == DRAG


def test_a_pin_that_is_typed_while_it_is_stopped_carries_only_the_shapes_that_were_not_typed_with_it(hall_of):
    hall = hall_of(PAIR)
    hall.stop()
    text = hall.path.read_text().replace('id = "a"', 'id = "a"\nposition = [10, 0]\nheading_deg = 0\npinned = true')
    hall.path.write_text(text.replace("[[3, 1.6], [3, -1.6]]", "[[13, 1.6], [13, -1.6]]"))
    hall.start()
    assert_counting(hall)


@pytest.mark.parametrize("is_file_written", rest_slow([False, True]))
def test_a_power_cut_while_the_shapes_are_carried_shifts_nothing(hall_of, is_file_written):
    hall = hall_of(PAIR, PAIR)
    hall.walk((0, [(complex(3.5, 1), 1.7)]) for _ in range(150))
    hall.restart()
    with pytest.raises(PowerCut):
        fail_in_renumbering(hall, is_file_written)
        hall.give("a", FAR, pinned=True)
    hall.cut_power()
    assert hall.places()["a"] == FAR
    assert hall.on_the_floor("b", [hottest(hall)])[0] == pytest.approx(complex(3.5, 1), abs=0.35)
    assert_counting(hall)


def fail_in_renumbering(hall, is_file_written):
    change_settings = hall.aggregator.change_settings

    def fail(*_):
        raise PowerCut

    def write_and_fail(edits):
        hall.aggregator.configure = fail
        change_settings(edits)

    hall.aggregator.change_settings = write_and_fail if is_file_written else fail


def test_a_file_that_cannot_take_the_carried_shapes_keeps_the_old_coordinates(hall_of):
    hall = hall_of(PAIR)
    hall.commands.change_settings(
        {"appliance": [{"id": "a", "position": [9, 9], "heading_deg": 0, "pinned": True}, {"id": "b"}]}
    )
    text = hall.path.read_text()
    hall.path.write_text(text + "half-typed")
    hall.wait()
    hall.path.write_text(text)
    assert "keeps its old coordinates" in hall.health().problems[0]
    assert_counting(hall, "warning")
    hall.station.reload()
    hall.wait()
    assert hall.places()["a"].position == (9, 9)
    assert_counting(hall)


@pytest.mark.parametrize("name", rest_slow("ab"))
def test_a_pinned_one_that_is_knocked_gives_way_to_two_that_agree(hall_of, name):
    hall = hall_of(ROW)
    hall.give(name, hall.places()[name], pinned=True)
    hall.move(name, KNOCK, restarts=False)
    assert_counting(hall.wander(40), "warning")
    assert f"{name!r} has been moved from its pin" in hall.health().problems[0]
    for each, place in hall.places().items():
        assert_near(place, hall.cameras[each])


def test_a_second_pin_that_people_contradict_is_named_and_moves_nothing(hall_of):
    hall = hall_of(ROW)
    hall.give("a", ORIGIN, pinned=True)
    hall.give("c", DRAG @ ROW["c"], pinned=True)
    assert "the pins of 'a' and 'c'" in hall.health().problems[0]
    assert_counting(hall, "warning")


@pytest.mark.slow
@pytest.mark.parametrize("restarts", rest_slow([False, True]))
def test_one_that_is_moved_and_pinned_at_its_new_place_leaves_the_others_where_they_were(hall_of, restarts):
    hall = hall_of(ROW)
    hall.move("c", KNOCK, restarts)
    hall.give("c", hall.cameras["c"], pinned=True)
    assert_counting(hall.wander(40))
    assert_near(hall.places()["a"], ORIGIN, 0.2)


@pytest.mark.parametrize("name", rest_slow(PAIR))
@pytest.mark.parametrize("stopped_first", rest_slow([False, True]))
def test_of_two_the_one_that_restarted_is_known_after_the_aggregator_restarts(hall_of, name, stopped_first):
    hall = hall_of(PAIR)
    if stopped_first:
        hall.stop()
        hall.cameras[name] @= KNOCK
        hall.runs[name] += 1
        hall.start()
    else:
        hall.move(name, KNOCK, restarts=True)
        hall.cut_power()
    assert_counting(hall.wander(width_m=7))


@pytest.mark.slow
@pytest.mark.parametrize("answer", rest_slow(["align", "keep", "pin"]))
def test_of_two_with_no_sign_of_which_moved_nothing_is_watched_until_the_owner_says(hall_of, answer):
    hall = hall_of(PAIR)
    hall.move("a", KNOCK, restarts=False)
    hall.wander(width_m=7).restart()
    hall.runs["b"] += 1
    assert hall.counts(stream(1, 5, 0.8)) == [0, 0]
    assert_unwatched(hall, "west", "middle", because="One of 'a', 'b' has been moved")
    assert hall.commands.snapshot().zones == {"desk": None}
    if answer == "pin":
        hall.give("b", hall.places()["b"], pinned=True)
    else:
        hall.align("a") if answer == "align" else hall.keep("b")
    assert_counting(hall.wander(width_m=7))


@pytest.mark.parametrize("name", rest_slow(PAIR))
def test_of_two_a_slight_move_is_put_down_to_the_one_that_restarted(hall_of, name):
    hall = hall_of(PAIR)
    hall.move(name, Placement((0.1, 0.15), 1), restarts=True)
    assert_counting(hall.wander(width_m=7))


def test_all_are_removed_and_added_in_another_order(hall_of):
    hall = hall_of(ROW)
    hall.save({})
    hall.restart()
    hall.save({"c": {"id": "c"}})
    assert_unwatched(hall, *LINES, because="in doubt")
    hall.save({name: {"id": name} for name in "cab"})
    assert_counting(hall.wander())


def test_on_other_appliances_the_shapes_are_unwatched_until_the_owner_has_checked_them(hall_of):
    hall = hall_of(PAIR)
    hall.cameras |= {"y": ROW["b"], "z": ORIGIN}
    hall.runs |= {"y": 1, "z": 1}
    hall.save({"y": {"id": "y"}, "z": {"id": "z"}})
    hall.wander(width_m=7).restart()
    assert hall.counts(stream(1, 5, 0.8)) == [0, 0] and len(hall.places()) == 2
    assert_unwatched(hall, "west", "middle", because="drawn for other appliances")
    redrawn = {name: ROW["b"].inverse().carry(as_points(points)).tolist() for name, points in (LINES | ZONES).items()}
    tables = {name: {"name": name, "points": [(it.real, it.imag) for it in points]} for name, points in redrawn.items()}
    hall.commands.change_settings({"line": [tables["west"], tables["middle"]], "zone": [tables["desk"]], "ignore": []})
    hall.keep("z")
    assert hall.commands.heat_map().cells == []
    assert_counting(hall)


def test_align_erases_no_place(hall_of):
    cameras = ROW | {"c": Placement((7.5, 0), 0)}
    hall = hall_of(cameras, cameras)
    hall.give("a", ORIGIN, pinned=True)
    with pytest.raises(DoorsillError, match="is pinned"):
        hall.align("a")
    with pytest.raises(DoorsillError, match="not on this site's plan"):
        hall.align("nobody")
    text, before = hall.path.read_text(), hall.places()
    hall.align("c")
    assert hall.health().state == "ok"
    hall.align("b")
    hall.keep("b")
    assert (hall.path.read_text(), hall.health().state) == (text, "ok")
    assert_near(hall.places()["b"], before["b"])


def test_a_lone_camera_that_is_dragged_takes_its_shapes_along(hall_of):
    hall = hall_of({"a": ORIGIN}, walked=False)
    with pytest.raises(DoorsillError, match="no neighbour"):
        hall.align("a")
    hall.give("a", FAR)
    assert hall.places() == {"a": FAR}
    assert_counting(hall)


def test_new_places_for_all_at_once_are_new_coordinates(hall_of):
    hall = hall_of(PAIR, PAIR)
    moved = {name: FAR @ place for name, place in PAIR.items()}
    hall.save(
        {name: {"id": name, "position": it.position, "heading_deg": it.heading_deg} for name, it in moved.items()}
    )
    assert_near(hall.places()["b"], moved["b"])
    assert_counting(hall)


def test_two_groups_keep_their_own_shapes_when_one_is_pinned_and_when_they_are_joined(hall_of):
    cameras = {"w": Placement((-0.5, 0), 0), "a": ORIGIN, "b": ROW["b"], "c": ROW["c"], "d": Placement((7, 0), 30)}
    hall = hall_of(cameras, {name: cameras[name] for name in "wacd"})
    hall.give("c", DRAG @ ROW["c"], pinned=True)
    assert hall.commands.config().line[0].points == LINES["west"]
    assert_on_the_floor(hall)
    hall.save(hall.entries() | {"b": {"id": "b"}})
    hall.wander(40)
    assert hall.places()["c"] == DRAG @ ROW["c"]
    assert_near(hall.places()["a"], DRAG)
    assert_on_the_floor(hall, unknown="b")  # its line was drawn where no camera saw it


class Owner:
    """Does anything at any time, but tells no lie about a camera that has moved.

    One camera at a time is knocked, and until people have shown that, nothing else hints at a move of another.
    """

    def __init__(self, hall, seed):
        self.hall, self.random = hall, random.Random(seed)
        self.knocked = None  # until the site has placed it again
        self.done = []

    def act(self):
        name = self.random.choice([*self.hall.cameras])
        if self.knocked and self.random.random() < 0.5:
            name = self.knocked
        actions = [self.walk, self.walk, self.restart, self.cut_power, self.restart_all, self.answer, self.reorder]
        if self.knocked in (None, name):
            actions += [self.drag, self.pin, self.unpin, self.align, self.remove_or_add, self.restart_camera]
        if not self.knocked and len(self.hall.places("ok")) > 1 and name in self.hall.places("ok"):
            actions += [self.knock, self.knock, self.knock]
        action = self.random.choice(actions)
        self.done.append((action.__name__, name))
        if self.random.random() < 0.2:
            fail_in_renumbering(self.hall, self.random.random() < 0.5)
        try:
            action(name)
        except PowerCut:
            self.done.append("the power failed")
            self.hall.cut_power()

    def _somewhere(self, name):
        slip = Placement((self.random.uniform(-1, 1), self.random.uniform(0.4, 1)), self.random.uniform(-20, 20))
        return self.hall.places().get(name, ORIGIN) @ slip

    def walk(self, _):
        seconds = self.random.choice([3, 12, 30])
        self.hall.wander(seconds)
        if seconds == 30 and self.knocked in self.hall.places("ok") and is_right(self.hall, self.knocked):
            self.knocked = None

    def restart(self, _):
        self.hall.restart()

    def cut_power(self, _):
        self.hall.cut_power()

    def restart_all(self, _):
        self.hall.runs = {name: run + 1 for name, run in self.hall.runs.items()}
        self.hall.cut_power()

    def restart_camera(self, name):
        self.hall.move(name, ORIGIN, restarts=True)

    def knock(self, name):
        self.knocked = name
        turn = self.random.choice([-15, 0, 15, 90])
        here = self.hall.cameras[name]
        y = self.random.uniform(0.45, 0.6) * (-1 if here.position[1] > 0 else 1) + here.position[1] / 10
        aside = Placement((ROW[name].position[0] + self.random.uniform(-0.2, 0.2), y), here.heading_deg + turn)
        self.hall.move(name, here.inverse() @ aside, restarts=self.random.random() < 0.5)

    def drag(self, name):
        if name in self.hall.entries():
            self.hall.give(name, self._somewhere(name))

    def pin(self, name):
        if name in self.hall.entries():
            is_here = name in self.hall.places("ok") and name != self.knocked and self.random.random() < 0.5
            self.hall.give(name, self.hall.places()[name] if is_here else self._somewhere(name), pinned=True)

    def unpin(self, _):
        self.hall.save({name: entry | {"pinned": False} for name, entry in self.hall.entries().items()})

    def align(self, name):
        with contextlib.suppress(DoorsillError):
            self.hall.align(name)

    def reorder(self, _):
        listed = [*self.hall.entries().items()]
        self.hall.save(dict(self.random.sample(listed, len(listed))))

    def remove_or_add(self, name):
        listed = self.hall.entries()
        self.hall.save(listed if listed.pop(name, None) else listed | {name: {"id": name}})

    def answer(self, _):
        for name in self.hall.places("aligning"):
            if name != self.knocked and is_right(self.hall, name):
                self.hall.keep(name)

    def finish(self):
        """With every camera back and unpinned, walking and the owner's answers bring every line back."""
        self.hall.restart()
        self.hall.save({name: {"id": name} for name in self.hall.cameras})
        self.hall.wander(40)
        self.answer(None)


def is_right(hall, name):
    line = hall.commands.config().line["abc".index(name)]
    return abs(hall.on_the_floor(name, line.points) - as_points(LINES[line.name])).max() < 0.15


def play(hall, seed, actions=25):
    owner = Owner(hall, seed)
    try:
        for _ in range(actions):
            owner.act()
            assert_on_the_floor(hall, unknown=[owner.knocked], within_m=0.25)
        owner.finish()
        assert_counting(hall)
    except AssertionError as error:
        raise AssertionError(f"after {owner.done}") from error


def given_for(seed):
    """No places, or a guess for each of which one is wrong."""
    return dict.fromkeys(ROW) if seed % 2 else ROW | {"a": Placement((0.3, -0.2), 4)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_actions_knocks_and_restarts(hall_of, seed):
    play(hall_of(ROW, given_for(seed)), seed)
