import datetime

import pytest

from doorsill.errors import DoorsillError
from doorsill.occupancy.hours import OpeningHours

MONDAY = datetime.datetime(2027, 1, 4)


def open_hours(hours, start, minutes):
    return round(hours.open_share(start, minutes) * minutes / 60, 3)


@pytest.mark.parametrize(
    "entries, hours_by_day",
    [
        (["Mon-Fri 09:00-20:00", "Sat 09:00-16:00"], [11] * 5 + [7, 0]),
        (["monday \u2013 FRIDAY: 9.00 to 12.30, 13:30-18:00"], [8] * 5 + [0, 0]),
        (["Sat, Sun 22:00-02:00"], [2, 0, 0, 0, 0, 2, 4]),
        (["Fri-Mon 0-24"], [24, 0, 0, 0, 24, 24, 24]),
        (["daily 6-22"], [16] * 7),
        (["Tues 08:00-10:00", "Tu 09:00-11:00"], [0, 3, 0, 0, 0, 0, 0]),
        (["MontoFri9to17"], [8] * 5 + [0, 0]),
        (["Mon-Sat 9am-5pm", "Sun closed"], [8] * 6 + [0]),
        (["Sunday: Closed", "Every day 9am-5pm"], [8] * 6 + [0]),
        (["Sun closed"], [24] * 6 + [0]),
        (["Sat 10pm-2am", "Sun closed"], [0] * 5 + [2, 2]),
        (["Weekdays 8am-6pm, Sat 10am-2pm, closed on Sundays."], [10] * 5 + [4, 0]),
        (["Mo-Fr 08:00-12:00,13:00-17:30; Sa 08:00-12:00; Su off;"], [8.5] * 5 + [4, 0]),
        (["9am-5pm M-F, 10am-4pm weekends"], [8] * 5 + [6, 6]),
        (["Open from 9am until 5pm, closed Sat & Sun"], [8] * 5 + [0, 0]),
        (["Daily 10-18 except Mondays"], [0] + [8] * 6),
        (["Mon., Weds. and Thurs. 9-17", "Sat/Sun - 10-12"], [8, 0, 8, 8, 0, 2, 2]),
        (["\ufeffMonday through Friday\t9:00\u202fAM\u2009\u2013\u20095:00\u202fPM\r"], [8] * 5 + [0, 0]),
        (["24/7"], [24] * 7),
        (["Mon Open 24 hours", "Tue all day", "Wed 24h", "Thu 6h-24h"], [24, 24, 24, 18, 0, 0, 0]),
        (["Mon 9-12, 1-5", "Tue 9:00-12:30 / 1:30-5:30", "Wed 18-24, 0-2"], [7, 7.5, 8, 0, 0, 0, 0]),
    ],
)
def test_days_as_people_write_them(entries, hours_by_day):
    hours = OpeningHours(entries)
    assert [open_hours(hours, MONDAY + datetime.timedelta(day), 1440) for day in range(7)] == hours_by_day


@pytest.mark.parametrize(
    "times, start_h, end_h",
    [
        ("9am-5pm", 9, 17),
        ("9 a.m. to 5:30 P.M.", 9, 17.5),
        ("9a-5p", 9, 17),
        ("930am-530pm", 9.5, 17.5),
        ("9-5pm", 9, 17),
        ("1-5pm", 13, 17),
        ("8am-8", 8, 20),
        ("10pm-2", 22, 26),
        ("9am-17:00", 9, 17),
        ("12pm-12am", 12, 24),
        ("12:30am-6am", 0.5, 6),
        ("12 noon till midnight", 12, 24),
        ("0900-1730 hrs", 9, 17.5),
        ("9h-17h30", 9, 17.5),
        ("9:00-5:00", 9, 17),
        ("12-5", 12, 17),
        ("09:00-05:00", 9, 29),
        ("11:00-2:00", 11, 26),
    ],
)
def test_times_as_people_write_them(times, start_h, end_h):
    hours, length_h = OpeningHours([f"Mon {times}"]), end_h - start_h
    assert open_hours(hours, MONDAY, 7 * 1440) == length_h
    assert open_hours(hours, MONDAY + datetime.timedelta(hours=start_h), int(60 * length_h)) == length_h


@pytest.mark.parametrize(
    "entry",
    [
        *("", "Mon", "closed", "Mon 9-5", "T 09:00-10:00", "Mon 09:00-25:00", "Mon 9:60-10", "Mon 13am-5pm"),
        *("Mon 9am", "Mon 9am-late", "Holidays closed", "Mon-Fri closed 12-13", "9-17, Sat 10-14", "Mon- Fri- Sun 1-2"),
        *("daily 9-17 except", "Mon 9-17 Tue"),
    ],
)
def test_unclear_hours_are_refused(entry):
    with pytest.raises(DoorsillError, match="write them like"):
        OpeningHours([entry])
