"""An owner's actions and accidents, in pairs: renames, restores, starts from 0, new cards and wrong ids."""

import pytest

from doorsill.config.changes import Conflict
from doorsill.web.credentials import Credentials
from helpers.appliance import LINE
from helpers.world import Device

BUILDING = '[[space]]\nname = "building"\ndoors = [{appliance = "door"}]\n'
ROOM = '[[space]]\nname = "room"\ndoors = [{line = "main"}]\n'
SIDE = '[[line]]\nname = "side"\npoints = [[4, 0], [5, 0]]\n'
ELSEWHERE = [[7, 7], [8, 7]]


@pytest.fixture
def door(world):
    return Device(world, "door").start()


@pytest.fixture
def building(world, door):
    made = Device(world, "site", BUILDING, "site").start()
    world.wait(4)
    return made


def counts(sums):
    return {name: both[:2] for name, both in sums.items()}


def published(world, name="main", id="door"):
    world.wait(3)
    line = world.retained(f"doorsill/{id}/line/#")[f"doorsill/{id}/line/{name}"]
    return line["in"], line["out"]


def entity_ids(world):
    world.wait(3)
    parts = world.retained("homeassistant/#")["homeassistant/device/door/config"]["cmps"].values()
    return {part["name"]: part["unique_id"] for part in parts if "name" in part}


def on_a_new_card(door, backup=None):
    door.kill()
    door.replace_card()
    door.start()
    if backup:
        door.restore(backup)


def test_a_backup_from_before_a_rename(world, door):
    door.count(10)
    backup = door.back_up()
    door.rename_lines(main="front")
    door.count(5, line="front")
    door.restore(backup)
    assert door.totals() == counts(door.history()) == {"main": (15, 0)} and published(world) == (15, 0)
    assert "doorsill/door/line/front" not in world.retained()


def test_a_backup_from_just_after_a_start_from_0_on_a_new_card(world, door):
    door.count(7)
    door.commands.start_from_zero()
    backup = door.back_up()
    door.count(18)
    assert published(world) == (18, 0)
    on_a_new_card(door, backup)
    door.count(6)
    assert published(world) == door.totals()["main"] == (24, 0)


def test_a_building_keeps_what_a_lost_card_and_the_broker_have_forgotten(world, door, building):
    door.count(500)
    backup = door.back_up()
    door.count(1)
    world.wait(5)
    world.stop_broker(is_wiped=True)
    on_a_new_card(door, backup)
    world.broker.start()
    world.wait(50, 2)
    assert (building.visits()["building"][0], building.inside("building"), building.problems()) == (501, 501, "")


def test_a_backlog_reaches_the_building_after_a_start_from_0(world, door, building):
    world.stop_broker()
    door.count(150)
    door.commands.start_from_zero()
    world.broker.start()
    world.wait(10)
    assert (building.visits()["building"][0], building.inside("building"), published(world)) == (150, 150, (0, 0))


def test_a_building_that_is_started_from_0_and_restored_counts_nobody_twice(world, door, building):
    door.count(18)
    world.wait(3)
    backups = {device: device.back_up() for device in (door, building)}
    door.count(40)
    world.wait(3)
    for device, backup in backups.items():
        device.commands.start_from_zero()
        device.restore(backup)
        world.wait(5)
        assert (building.visits()["building"][0], building.inside("building")) == (58, 58)
    on_a_new_card(building)
    world.wait(5)
    building.restore(backups[building])
    world.wait(5)
    assert (building.visits()["building"][0], building.inside("building")) == (58, 58)


@pytest.mark.parametrize("how", ["rename and draw", "swap", "delete and draw", "delete, save and draw"])
@pytest.mark.parametrize("then", ["nothing", "a restart", "a new card"])
def test_each_line_keeps_its_own_and_a_new_one_starts_at_0(world, how, then):
    door = Device(world, "door", LINE + SIDE + ROOM).start()
    door.count(3)
    door.count(1, line="side")
    world.wait(2)
    main, side = door.settings()["line"]
    new = {"key": "new", "name": "main", "points": ELSEWHERE}
    if how == "delete, save and draw":
        door.change(line=[side])
    lines, expected, room_door = {
        "rename and draw": ([main | {"name": "front"}, side, new], {"front": 3, "side": 1, "main": 0}, "front"),
        "swap": ([main | {"name": "side"}, side | {"name": "main"}], {"side": 3, "main": 1}, "side"),
    }.get(how, ([side, new], {"side": 1, "main": 0}, "main (deleted)"))
    door.change(line=lines)
    world.wait(2)
    if then == "a restart":
        door.restart()
    elif then == "a new card":
        on_a_new_card(door)
    for name in expected:
        door.count(0, 1, line=name)
    for name, went_in in expected.items():
        assert published(world, name) == door.totals()[name] == (went_in, 1)
        assert door.history()[name][:2] == (0 if then == "a new card" else went_in, 1)
    assert door.settings()["space"][0]["doors"][0]["line"] == room_door
    assert door.visits()["room"][1] == (room_door in expected)
    assert ("no such line" in door.problems()) == (room_door not in expected)


def test_a_building_follows_its_door_through_a_swap_and_to_a_line_that_takes_its_place(world):
    door, building = Device(world, "door", LINE + SIDE).start(), Device(world, "site", BUILDING, "site").start()
    world.wait(4)
    door.count(2)
    building.stop()
    door.rename_lines(main="side", side="main")
    door.count(3, line="side")
    door.count(100, line="main")
    building.start()
    world.wait(5)
    assert building.inside("building") == 5
    door.change(line=[{"key": "new", "name": "main", "points": ELSEWHERE}])
    door.count(4)
    world.wait(5)
    assert (building.visits()["building"][0], building.inside("building"), building.problems()) == (9, 9, "")


@pytest.mark.parametrize("with_it", ["its doors", "its line's name"])
def test_a_space_is_renamed_in_the_same_save_as(world, with_it):
    door = Device(world, "door", LINE + SIDE + ROOM).start()
    door.count(4)
    before = entity_ids(world)
    (room,), (main, side) = door.settings()["space"], door.settings()["line"]
    if with_it == "its doors":
        door.change(space=[room | {"name": "hall", "doors": [{"line": "main"}, {"line": "side"}]}])
    else:
        door.change(space=[room | {"name": "hall"}], line=[main | {"name": "front"}, side])
    for _ in range(2):
        assert (door.inside("hall"), door.visits()["hall"][0], door.problems()) == (4, 4, "")
        assert door.commands.space_key("room", is_address=True) == door.commands.space_key("hall", is_address=False)
        door.restart()
    after = entity_ids(world)
    assert sorted(after.values()) == sorted(before.values())
    assert after["hall count"] == "doorsill_door_space_room" and "doorsill_door_line_main_in" in after.values()


def test_the_second_of_two_tabs_that_rename_one_line_is_refused(door):
    (main,), revision = door.settings()["line"], door.commands.snapshot().revision
    door.commands.change_settings({"line": [main | {"name": "front"}]}, revision)
    with pytest.raises(Conflict, match="line 'main' has changed"):
        door.commands.change_settings({"line": [main | {"name": "gate"}]}, revision)
    assert list(door.totals()) == ["front"]


def test_a_power_cut_between_the_file_and_the_ledger_swaps_no_totals(world):
    door = Device(world, "door", LINE + SIDE).start()
    door.count(3)
    images = []
    door.station.settings.use = lambda config: images.append(door.image())
    door.rename_lines(main="side", side="main")
    door.kill()
    door.put_back(images[0])
    assert door.start().totals() == {"side": (3, 0), "main": (0, 0)}


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("has_counted", [False, True])
def test_a_start_under_another_doors_id_harms_neither(world, door, is_running, has_counted):
    door.count(9)
    other = Device(world, "other")
    if has_counted:
        other.start().count(2)
    world.wait(3)
    for device in [other] * has_counted + [door] * (not is_running):
        device.stop()
    before = world.retained()
    other.set_id("door")
    other.start()
    world.wait(12)
    if is_running or has_counted:
        assert "the id 'door'" in other.problems() and not other.commands.health().broker
        other.count(1)
        world.wait(3)
    other.stop()
    other.set_id("other")
    other.start()
    assert published(world, id="other") == (2 * has_counted + (is_running or has_counted), 0)
    assert {topic for topic in before if "door/" in topic.removeprefix("doorsill")} <= world.retained().keys()
    assert published(world) == (9, 0)
    if not is_running:
        door.start()
    world.wait(45, 3)
    assert (published(world), door.problems(), other.problems()) == ((9, 0), "", "")


def test_a_card_with_a_past_of_its_own_takes_the_id_over_in_the_end(world, door):
    other = Device(world, "other").start()
    for device, count in ((door, 9), (other, 2)):
        device.count(count)
        world.wait(3)
        device.stop()
    other.set_id("door")
    other.start()
    world.monotonic_s += 7 * 3600
    world.wall_s += 7 * 3600
    world.wait(12)
    assert published(world) == (11, 0)


@pytest.mark.parametrize("how", ["a cloned card", "its backup"])
def test_a_twin_keeps_silent_and_both_say_so(world, door, building, how):
    door.count(5)
    twin = Device(world, "twin")
    if how == "a cloned card":
        twin.put_back(door.image())
        twin.start()
    else:
        twin.start().restore(door.back_up())
    for is_outage in (False, True, False):
        if is_outage:
            world.stop_broker()
            world.broker.start()
        door.count(1)
        twin.count(100)
        world.wait(25, 1)
    assert "same id" in door.problems() and "Another device is running" in twin.problems()
    assert published(world) == door.totals()["main"] == (8, 0) and building.inside("building") == 8
    assert world.retained()["doorsill/door/status"] == b"online" and twin.totals()["main"] == (305, 0)
    twin.stop()
    twin.set_id("twin")
    twin.start()
    world.wait(45, 3)
    assert (published(world), door.problems(), building.problems()) == ((8, 0), "", "")


def test_a_clone_that_gets_its_own_id_at_once_leaves_the_originals_topics(world, door):
    world.wait(3)
    before, clone = world.retained(), Device(world, "clone")
    clone.put_back(door.image())
    clone.set_id("clone")
    clone.start()
    world.wait(5)
    assert before.keys() <= world.retained().keys() and door.problems() == ""


def test_a_device_that_takes_a_new_id_keeps_its_totals_and_clears_the_old_topics(world, door):
    door.count(4)
    world.wait(3)
    door.stop()
    door.set_id("gate")
    door.start()
    assert published(world, id="gate") == (4, 0) and all("gate" in topic for topic in world.retained())


@pytest.mark.parametrize("agrees", [False, True])
def test_an_older_backup_changes_privacy_and_access_only_if_the_owner_agrees(door, agrees):
    credentials = Credentials(door.card / "state")
    credentials.set_password("the old password")
    token = credentials.new_token()
    door.change(occupancy={"public": True})
    backup, old_hash = door.back_up(passwords=True), credentials.password_hash()
    credentials.set_password("the new password")
    credentials.drop_token()
    door.change(counts_only=True, occupancy={})
    remarks = door.restore(backup, access=agrees)
    config = door.commands.config()
    assert (not config.counts_only, config.occupancy.public) == (agrees, agrees)
    assert (credentials.is_token(token), credentials.password_hash() == old_hash, not remarks) == (agrees,) * 3


def test_only_the_shared_settings_of_another_shop_are_taken(world, door):
    other = Device(world, "other", SIDE, top='name = "Other"').start()
    other.count(2, line="side")
    door.count(9)
    door.change(timezone="Asia/Tokyo", day_starts_at="05:00", occupancy={"hours": ["daily 9-17"], "capacity": 5})
    other.restore(door.back_up(), shared=True)
    config = other.commands.config()
    assert (config.id, config.name, other.totals(), counts(other.history())) == (
        "other",
        "Other",
        *[{"side": (2, 0)}] * 2,
    )
    assert (config.timezone, config.day_starts_at) == ("Asia/Tokyo", "05:00")
    assert (config.occupancy.hours, config.occupancy.capacity) == (("daily 9-17",), None)


def test_a_door_that_died_with_the_broker_is_soon_not_counting(world, door, building):
    world.wait(70, 2)
    world.stop_broker()
    observed_s = door.history()["main"][2]
    door.kill()
    world.broker.start()
    world.wait(56, 2)
    assert world.retained()["doorsill/door/status"] == b"online"
    assert "door is not counting" in building.problems() and not building.commands.health().counting
    building.restart()
    world.wait(4)
    assert not building.commands.health().counting and 0 < building.visits()["building"][2] <= observed_s


def test_a_building_that_has_just_connected_keeps_the_retained_totals(world, door, building):
    building.stop()
    door.count(3)
    world.wait(1)
    building.start()
    world.wait(0.5)
    assert [row.went_in for row in building.commands.devices()] == [3]


def test_a_building_holds_its_doors_rows_however_late_it_starts(world, door):
    for _ in range(6):
        door.count(5, 2)
        world.wait(100, 2)
        world.wall_s += 800
        world.monotonic_s += 800
    building = Device(world, "site", BUILDING, "site").start()
    world.wait(5)
    building.kill()
    door.count(7)
    world.wait(20, 2)
    building.start()
    world.wait(3)
    own = door.history("quarter")["main"]
    world.wait(1, 1)
    assert building.visits("quarter")["building"] == pytest.approx(own, abs=1.1) and own[:2] == (37, 12)
    assert building.inside("building") == 7


def test_a_card_with_many_runs_publishes_a_short_message_and_loses_nothing(world, door):
    backup = image = None
    for run in range(30):
        door.count(1)
        if run == 4:
            backup, image = door.back_up(), door.image()
        door.restart()
    assert published(world) == (30, 0) and len(world.retained()["doorsill/door/line/main"]["writers"]) <= 14
    door.kill()
    door.put_back(image)
    world.wall_s -= 30 * 86400  # a board has no clock battery
    door.start().count(2)
    assert published(world) == (32, 0)
    door.count(1)
    assert published(world) == (33, 0)
    on_a_new_card(door, backup)
    assert published(world) == (33, 0)


def test_a_line_that_is_drawn_anew_on_a_new_card_takes_nothing_from_the_old_cards_backup(world):
    door = Device(world, "door", LINE + SIDE).start()
    door.count(6, line="side")
    backup, main = door.back_up(), door.settings()["line"][0]
    door.change(line=[main])
    world.wait(3)
    on_a_new_card(door)
    world.wait(3)
    door.change(line=[*door.settings()["line"], {"key": "new", "name": "side", "points": ELSEWHERE}])
    door.count(100, line="side")
    door.restore(backup)
    assert door.totals()["side"] == (6, 0) and door.history()["side (deleted)"][0] == 100
