import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.search import query_dates

DATE_WORDS = "in of 0 31 999 may Feb 2020 2099 last week days ago ,"


@pytest.mark.parametrize(
    "text", ["it may fail", "march on", "plans/2026-03-20-tax.md", "31 February 2020", "v1.2 may"]
)
def test_what_only_looks_like_a_date_is_none(text):
    assert query_dates.find_periods(text) == []


@given(st.lists(st.sampled_from(DATE_WORDS.split())))
def test_every_period_runs_forwards(words):
    assert all(start <= end for start, end in query_dates.find_periods(" ".join(words)))
