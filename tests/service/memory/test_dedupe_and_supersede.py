"""When a fact repeats or replaces another. The cases are model-labelled."""

import pytest

from recalletta_service.memory import dedupe_and_supersede


def relation(old, new):
    old, new = dedupe_and_supersede.compute_keys(old), dedupe_and_supersede.compute_keys(new)
    if old.claim == new.claim:
        return "repeats" if old.denies == new.denies else "replaces"
    return "replaces" if old.topic and old.topic == new.topic else "adds"


@pytest.mark.parametrize(
    ("old", "expected", "new"),
    [
        ("I keep bees.", "repeats", "i keep bees"),
        ("I keep bees.", "repeats", "The user keeps bees"),
        ("I am a nurse.", "repeats", "I'm still a nurse!"),
        ("I live in Oslo.", "replaces", "I moved to Lisbon last month."),
        ("Lives in Oslo", "replaces", "User now lives in New York"),
        ("Aku tinggal di Bandung.", "replaces", "Sekarang saya tinggal di Makassar."),
        ("I work at Acme.", "replaces", "I work for Globex now."),
        ("My favourite colour is red.", "replaces", "The user's favorite color is green."),
        ("I drink coffee.", "replaces", "I stopped drinking coffee."),
        ("I eat meat.", "replaces", "I don't eat meat anymore."),
        ("I prefer tabs.", "replaces", "I prefer spaces."),
        ("I prefer tea over coffee.", "replaces", "I prefer coffee to tea."),
        ("The launch is on Friday.", "replaces", "The launch moved to Monday."),
        ("I have two cats.", "replaces", "I have 3 cats."),
        ("I am 34 years old.", "replaces", "I'm 35."),
        ("I like tea.", "adds", "I like coffee."),
        ("I prefer tea.", "adds", "I prefer trains."),
        ("I speak English.", "adds", "I speak German."),
        ("I live in Oslo.", "adds", "I lived in Oslo."),
        ("I live in Oslo.", "adds", "I don't live in Paris."),
        ("I live in Oslo.", "adds", "My sister lives in Paris."),
        ("I live in Oslo.", "adds", "I live in a small flat."),
        ("I work at Acme.", "adds", "I work at night."),
        ("My sister is a nurse.", "adds", "My sister is tall."),
        ("My name is Ana.", "adds", "My dog's name is Rex."),
        ("I ran 5 km.", "adds", "I ran 10 km."),
        ("I know C.", "adds", "I know C++."),
        ("The code of locker 1 is 77.", "adds", "The code of locker 2 is 78."),
        ("我喜欢茶", "adds", "我喜欢咖啡"),
    ],
)
def test_a_fact_replaces_another_only_where_that_is_plain(old, expected, new):
    assert relation(old, new) == expected
