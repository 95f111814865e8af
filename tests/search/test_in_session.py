"""Skipping the words that cannot match loses no match."""

import pytest

from recalletta.model import Message
from recalletta.search import in_session
from recalletta.search.query_parser import parse_query
from recalletta.store.message_positions import Positioned


def find(query, *texts):
    said = (
        Message(id="00", session="s", type="reply", text=text, at=0, ordinal=0, revision=(1, 1, 1))
        for text in texts
    )
    conversation = map(Positioned._make, enumerate(said))
    return in_session.find_matches(conversation, parse_query(query)).positions


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retries", "We RETRY twice"),
        ("die", "the worker is dying"),
        ("feasible", "a feasibility study"),
        ("cache", "no caching here"),
        ("sky", "clear skies"),
        ("cafe", "the café → menu"),
        ("resume", "my re\u0301sume\u0301"),
        ("wombat", "1→ call feedWombats() first"),
        ("C++", "written in c++"),
        ("缓存", "清除缓存文件"),
    ],
)
def test_every_form_of_a_word_is_found(query, text):
    assert find(query, "nothing of the kind", text) == [1]


def test_words_side_by_side_beat_the_same_words_apart():
    assert find("shadow branch", "the shadow branch", "shadow of a branch") == [0, 1]
