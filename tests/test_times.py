import pytest

from recalletta import times
from recalletta.errors import UsageError


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        *(
            (day, "2024-03-04", "2024-03-05")
            for day in ("2024-03-04", "2024/3/4", "4 Mar 2024", " MARCH 4th, 2024")
        ),
        ("march 2024", "2024-03-01", "2024-04-01"),
        ("2024-12", "2024-12-01", "2025-01-01"),
        ("2024", "2024-01-01", "2025-01-01"),
        ("2024-01..2024-02-10", "2024-01-01", "2024-02-11"),
    ],
)
def test_dates_as_people_type_them(text, first, after):
    assert tuple(map(times.day, times.parse_span(text))) == (first, after)


def test_relative_dates_lie_in_the_past():
    now = times.now()
    assert times.parse_span("yesterday")[1] == times.parse_span("today")[0] <= now
    assert times.parse_span("last week")[1] == times.parse_span("this week")[0]
    assert now - 366 * times.DAY < times.parse_span("December")[0] <= now
    assert round((now - times.parse_span("7 days ago")[0]) / times.DAY) == 7


@pytest.mark.parametrize("text", ["", "soon", "01/02/2024", "2024-13-01", "0000", "a..b"])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(UsageError):
        times.parse_span(text)


def test_lengths_of_time():
    assert times.parse_duration("1h30m") == times.parse_duration("90 Minutes") == 90 * times.MINUTE
    assert times.ago(times.now() - 2 * times.HOUR) == "2 hours ago"
