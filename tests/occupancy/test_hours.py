import datetime

import pytest

from doorsill.errors import DoorsillError
from doorsill.occupancy.hours import OpeningHours

MONDAY = datetime.datetime(2027, 1, 4)


@pytest.mark.parametrize(
    "entries, hours_by_day",
    [
        (["Mon-Fri 09:00-20:00", "Sat 09:00-16:00"], [11] * 5 + [7, 0]),
        (["monday \u2013 FRIDAY: 9.00 to 12.30, 13:30-18:00"], [8] * 5 + [0, 0]),
        (["Sat, Sun 22:00-02:00"], [2, 0, 0, 0, 0, 2, 4]),
        (["Fri-Mon 0-24"], [24, 0, 0, 0, 24, 24, 24]),
        (["daily 6-22"], [16] * 7),
        (["Tues 08:00-10:00", "Tu 09:00-11:00"], [0, 3, 0, 0, 0, 0, 0]),
    ],
)
def test_hours_as_people_write_them(entries, hours_by_day):
    hours = OpeningHours(entries)
    assert [round(24 * hours.open_share(MONDAY + datetime.timedelta(day), 1440), 3) for day in range(7)] == hours_by_day


@pytest.mark.parametrize(
    "entry", ["", "Mon", "Mon 9-5", "Mon 9am-5pm", "T 09:00-10:00", "Mon 09:00-25:00", "Mon 9:60-10"]
)
def test_unclear_hours_are_refused(entry):
    with pytest.raises(DoorsillError, match="write them like"):
        OpeningHours([entry])
