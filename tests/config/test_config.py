import re

import pytest

from doorsill.config.file import edit, load
from doorsill.errors import DoorsillError
from doorsill.station.station import Station
from helpers.appliance import LINE

FULL = """\
# The shop's door
id = "front"
timezone = "Europe/Berlin"
[source]
uri = "clips/one"
[mqtt]  # in the cellar
url = "mqtts://anna:p%40ss@broker.test"
ca = "ca.pem"
[occupancy]
reset_at = "03:00"
[[line]]
name = "main"  # the mat's edge
points = [[-1, 2], [1, 2]]
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "door.toml").write_text(FULL)
    return tmp_path / "door.toml"


def test_paths_start_from_the_file_and_a_login_may_stand_in_the_url(path):
    config = load(path)
    assert config.source.uri == str(path.parent / "clips/one")
    assert config.mqtt.ca == str(path.parent / "ca.pem")
    assert (config.mqtt.url, config.mqtt.username, config.mqtt.password) == ("mqtts://broker.test", "anna", "p@ss")
    assert config.mqtt.address == ("broker.test", 8883)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + FULL.replace("\n", "\r\n"),
        FULL.replace("[mqtt]", "[MQTT]").replace("url =", "URL =").replace("Europe/Berlin", "europe/berlin"),
        FULL.replace("[[-1, 2], [1, 2]]", '[["-1", 2.0],\n [1, 2],]'),
    ],
)
def test_a_file_as_people_save_it_reads_and_edits_the_same(path, text):
    clean = edit(path, {"mqtt": {"url": "mqtts://other.test"}})
    path.write_bytes(text.encode())
    assert edit(path, {"mqtt": {"url": "mqtts://other.test"}}) == load(path) == clean
    assert clean.mqtt.password == "p@ss"


@pytest.mark.parametrize(
    "text, named",
    [
        ("colour = 1", "unknown key `colour`"),
        ("[mqtt]\nuser = 'a'", "unknown key `user` in `mqtt`"),
        ("[[line]]\nname = 'a'\npoints = [[1, 1], [1, 1]]", "line 'a' has zero length"),
        ("[[line]]\npoints = [[1, 1], [nan, 1]]", "in metres"),
        (LINE + "min_height_m = 140", "heights are in metres"),
        (LINE + LINE, "'main' is given twice"),
        (LINE.replace("main", "x" * 65), "1 to 64 printable"),
        (LINE.replace("main", "a\\u0000"), "printable"),
        ("".join(LINE.replace("main", str(n)) for n in range(65)), "at most 64"),
        ("[[zone]]\nname = 'z'\npoints = [[0, 0], [1, 1]]", "3 to 64"),
        ("timezone = 'Mars/Olympus'", "Mars/Olympus"),
        ("[occupancy]\nreset_at = '25:00'", "24-hour clock"),
        ("[source]\nheight_m = 2.5", "both height_m and tilt_deg"),
        ("[source]\nspeed = 0", "source.speed"),
        ("[mqtt]\nurl = 'http://me:secret@host'", "mqtt://HOST"),
        ("[mqtt]\nurl = 'mqtt://me:secret/x@host'", "mqtt://HOST"),
        ("[mqtt]\npassword = secret", "line 2"),
        ("[mqtt]\nca = 'ca.pem'", "mqtts://"),
        ("[web]\nlisten = '8080'", "address and a port"),
        ("[[appliance]]\nid = 'a'", "doorsill aggregate"),
        ("id = 'a'\nID = 'b'", "two spellings"),
        ("#" * 300_000, "larger than"),
        ("a = " + "[" * 5000, "write TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(path, text, named):
    path.write_text(text)
    with pytest.raises(DoorsillError) as refusal:
        load(path, "appliance")
    message = str(refusal.value)
    assert named in message and str(path) in message and "secret" not in message


def test_an_edit_keeps_comments_and_a_refused_one_changes_nothing(path):
    lines = [{"name": "main", "points": [(1, 2), (-1, 2)]}, {"name": 'a "b"\\', "points": [(0, 0), (1, 0)]}]
    config = edit(path, {"line": lines, "timezone": None, "name": "Shop"})
    assert [line.name for line in config.line] == ["main", 'a "b"\\'] and config.line[0].points[0] == (1, 2)
    assert config == load(path) and (config.timezone, config.name) == ("", "Shop")
    text = path.read_text()
    assert all(comment in text for comment in ("# The shop's door", "# in the cellar", "# the mat's edge"))
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(DoorsillError, match="zero length"):
        edit(path, {"line": [{"name": "main", "points": [(1, 2), (1, 2)]}]})
    assert path.read_text() == text and list(path.parent.iterdir()) == [path]
    assert edit(path, {"line": lines[1:]}).line == config.line[1:] and "the mat's edge" not in path.read_text()


def test_the_default_id_and_state_are_the_same_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    ids = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        monkeypatch.chdir(folder)
        (folder / "empty.toml").touch()
        with Station("empty.toml", "appliance") as station:
            ids.append(station.settings.config.id)
    with Station("empty.toml", "site") as site:
        assert ids[0] == ids[1] != site.settings.config.id


def line_table(name):
    return f"# About {name}.\n" + f'[[line]]\nname = "{name}"\npoints = [[0, {ord(name)}], [1, {ord(name)}]]\n\n'


@pytest.mark.parametrize(
    "wanted", ["bc", "ac", "ab", "b", "", "bcd", "abcd", "Abc", "aC", "Bc"], ids=lambda wanted: wanted or "none"
)
def test_each_comment_stays_with_its_table(tmp_path, wanted):
    """A capital is that line renamed."""
    path, rest = tmp_path / "door.toml", "# The reset.\n\n# At night.\n[occupancy]\nreset_at = '03:00'\n"
    path.write_text("# The file.\n\n" + "".join(map(line_table, "abc")) + rest)
    edit(path, {"line": [{"name": it, "points": [[0, ord(it.lower())], [1, ord(it.lower())]]} for it in wanted]})
    text = path.read_text()
    found = re.findall(r'(?:# About (\w)\.\n)?\[\[line\]\]\nname = "(\w)"', text)
    assert found == [("" if name == "d" else name.lower(), name) for name in wanted]
    assert text.startswith("# The file.\n") and text.endswith(rest) and text.count("About") == len(set(wanted) - {"d"})


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("[source]\nheight_m = 240\ntilt_deg = 90", "`source.height_m` must be at most 10;"),
        ("[source]\nspeed = 0", "`source.speed` must be at least 0.01;"),
        ("[source]\nspeed = 'fast'", "`source.speed` must be a number;"),
        ("[[line]]\npoints = [[0, 0]]", "`points` of line number 1 must have at least 2 entries;"),
        ("[[line]]\nname = 'main'\npoints = [[0, 0], [0, 'x']]", "`points` of line 'main' must be a number;"),
        ("[[appliance]]\nid = 'east'\nheading_deg = 400", "`heading_deg` of appliance 'east' must be at most 360;"),
        ("[[appliance]]\nid = 'east'\nheading = 40", "unknown key `heading` in appliance 'east';"),
        (f"name = '{'x' * 65}'", "`name` may have at most 64 characters;"),
        ("counts_only = 7", "`counts_only` must be true or false;"),
    ],
)
def test_a_value_out_of_bounds_is_told_in_plain_words(tmp_path, written, said):
    (tmp_path / "door.toml").write_text(written)
    with pytest.raises(DoorsillError, match=re.escape(said)):
        load(tmp_path / "door.toml")
