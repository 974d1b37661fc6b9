import pytest

from doorsill.occupancy.sensor_payloads import Reading, read_presence


@pytest.mark.parametrize(
    ("present", "absent"),
    [
        ("ON", "off"),
        ('"Detected"\r\n', "\ufeffClear"),
        ("3", "0"),
        ("1.0", "0.0"),
        ('{"battery": 9, "occupancy": true}', '{"occupancy": false, "state": "ON"}'),
        ('{"Time": "2027-01-04T10:00:00", "Switch1": "ON"}', '{"Switch1": "OFF"}'),
        ('{"Switch1": {"Action": "ON"}}', '{"Switch1": {"Action": "OFF"}}'),
        ('{"time": 1800000000000, "value": true}', '{"time": 1800000000000, "value": false}'),
        ('{"value": 8}', '{"value": 0}'),
        ('{"occupancy": null, "state": "presence"}', '{"occupancy": null, "state": "none"}'),
        ('{"presence_state": "small move"}', '{"presence_state": "none"}'),
    ],
)
def test_the_usual_makes_need_no_field(present, absent):
    assert (read_presence(present.encode()), read_presence(absent.encode())) == (Reading.PRESENT, Reading.ABSENT)


@pytest.mark.parametrize("payload", [b"", b"Offline", b"unavailable", b"unknown", b'{"state": "offline"}'])
def test_a_sensor_may_say_that_it_is_offline(payload):
    assert read_presence(payload) is Reading.OFFLINE


@pytest.mark.parametrize(
    "payload",
    [b"21.5", b"-1", b"1800000000", b"online", b"\xff\xfe", b"[true]", b"{", b'{"battery": 9}', b'{"motion": null}'],
)
def test_anything_else_is_not_understood(payload):
    assert read_presence(payload) is Reading.NOT_UNDERSTOOD


@pytest.mark.parametrize("depth", [5000, 500_000])
def test_nor_is_a_huge_or_deep_object(depth):
    assert read_presence(b'{"a":' * depth + b"1" + b"}" * depth) is Reading.NOT_UNDERSTOOD


@pytest.mark.parametrize(
    ("field", "reading"),
    [
        ("Switch2", Reading.PRESENT),
        (" radar.People ", Reading.PRESENT),
        ("zone.1", Reading.ABSENT),
        ("radar", Reading.NOT_UNDERSTOOD),
        ("Switch2.state", Reading.NOT_UNDERSTOOD),
        ("missing", Reading.NOT_UNDERSTOOD),
    ],
)
def test_a_named_field_is_the_only_one_read(field, reading):
    payload = b'{"Switch1": "OFF", "Switch2": "ON", "Radar": {"people": 2}, "zone.1": false}'
    assert read_presence(payload, field) is reading
