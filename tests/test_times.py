import pytest

from recalletta import times
from recalletta.errors import UsageError


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        *(
            (day, "2024-03-04", "2024-03-05")
            for day in (
                *("2024-03-04", "2024/3/4", "20240304", "4 Mar 2024", " MARCH 4th, 2024"),
                *("4th of March 2024", "Mar. 4, 2024", "4. March 2024", "04-Mar-2024"),
            )
        ),
        *((day, "2024-09-25", "2024-09-26") for day in ("25.9.2024", "9/25/2024", "Sept 25 2024")),
        ("2024-03-04 10:00..2024-03-06 12:00", "2024-03-04", "2024-03-06"),
        ("march 2024", "2024-03-01", "2024-04-01"),
        ("2024-12", "2024-12-01", "2025-01-01"),
        ("2024", "2024-01-01", "2025-01-01"),
        ("2024-01..2024-02-10", "2024-01-01", "2024-02-11"),
    ],
)
def test_dates_as_people_type_them(text, first, after):
    assert tuple(map(times.format_day, times.parse_span(text))) == (first, after)


def test_relative_dates_lie_in_the_past():
    now = times.now()
    assert times.parse_span("yesterday")[1] == times.parse_span("today")[0] <= now
    assert times.parse_span("last week")[1] == times.parse_span("this week")[0]
    assert now - 366 * times.DAY < times.parse_span("December")[0] <= now
    assert round((now - times.parse_span("7 days ago")[0]) / times.DAY) == 7
    for week in ("a week ago", "past week", "last 1 wk", "5 days and 48 hours ago"):
        assert round((now - times.parse_span(week)[0]) / times.DAY) == 7
    assert [round((now - at) / times.DAY) for at in times.parse_span("7d..3d")] == [7, 3]
    today = f"{times.to_local(now):%A}"
    assert times.parse_span(today) == times.parse_span("today")
    assert times.parse_span(f"last {today}")[0] == times.parse_span("today")[0] - 7 * times.DAY


@pytest.mark.parametrize(
    "text",
    ["", "soon", "01/02/2024", "2024-13-01", "0000", "a..b", "2025..2023", "3d..7d", "13/13/2024"],
)
def test_what_is_unclear_is_refused(text):
    with pytest.raises(UsageError):
        times.parse_span(text)


def test_lengths_of_time():
    assert times.parse_duration("1h30m") == times.parse_duration("90 Minutes") == 90 * times.MINUTE
    for typed in ("1.5 HRS", "1 hour, 30 min", "an hour and  30 minutes"):
        assert times.parse_duration(typed) == 90 * times.MINUTE
    assert times.format_ago(times.now() - 2 * times.HOUR) == "2 hours ago"
