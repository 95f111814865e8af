"""Erased text leaves the index's files without a rebuild."""

import json

import pytest

from recalletta.search import segment_purge
from recalletta.store import erasure, messages
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


@pytest.fixture
def history(home, memory):
    """Index three segments. The first has only a replaced passage of the secret session."""
    secret, first, second, apart, other = (Claude(home, home) for _ in range(5))
    for batch in (
        [(secret, "the axolotl plan"), (first, "feed the newt"), (other, "unrelated")],
        [(secret, "more on the axolotl"), (second, "wash the heron")],
        [(apart, "count the otters")],
    ):
        for transcript, prompt in batch:
            memory.take(transcript.turn(prompt))
        assert memory.index.update(memory.store)
    return secret, first, second, apart


def segments(memory):
    meta = json.loads((memory.index.folder / "meta.json").read_text())
    return {segment["segment_id"] for segment in meta["segments"]}


def erase(memory, transcript):
    erasure.erase_sessions(memory.store, [memory.session(transcript.id).id])


def test_only_the_segments_that_held_a_session_are_rewritten(history, machine, memory):
    secret, *others = history
    before = segments(memory)
    erase(memory, secret)
    assert not memory.index.is_current(memory.store)
    assert set(memory.found("axolotl newt heron otters")) == {other.id for other in others}
    assert machine.traces("axolotl") == []
    assert len(before) == 3 and len(before & segments(memory)) == 1
    stems = {path.name.partition(".")[0] for path in memory.index.folder.iterdir()}
    assert stems == {"", "meta", *(name.replace("-", "") for name in segments(memory))}


def test_text_that_another_session_lost_earlier_goes_too(history, machine, memory):
    """A fork may once have had a copy of what is forgotten now."""
    _, first, _, apart = history
    prompt = memory.messages(first.id)[0]
    retraction = messages.make_retraction(prompt, (99, *prompt.revision[1:]))
    messages.save(memory.store, memory.session(first.id), [retraction], None)
    assert memory.found("newt") == []
    assert "said" in machine.traces("newt")
    erase(memory, apart)
    assert memory.found("otters") == []
    assert not {"said", "typed", "forms"} & {*machine.traces("newt")}


def test_text_that_was_replaced_before_it_was_indexed_costs_no_rewrite(home, memory):
    changed, secret = Claude(home, home).turn("feed the newt"), Claude(home, home).turn("axolotl")
    memory.take(changed)
    retraction = messages.make_retraction(memory.messages(changed.id)[0], (99, 1, 1))
    messages.save(memory.store, memory.session(changed.id), [retraction], None)
    memory.index.update(memory.store)
    before = segments(memory)
    memory.take(secret), memory.index.update(memory.store)
    erase(memory, secret)
    assert memory.found("axolotl") == [] and before < segments(memory)


def test_an_interrupted_purge_is_repeated(history, machine, memory, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    erase(memory, history[0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(segment_purge, "_delete_old_segments", interrupt)
        memory.index.update(memory.store)
    assert not memory.index.is_current(memory.store)
    assert memory.found("axolotl heron") == [history[2].id]
    assert machine.traces("axolotl") == []


def test_the_index_is_rebuilt_if_tantivy_does_not_merge(history, machine, memory, monkeypatch):
    monkeypatch.setattr(segment_purge, "_MORE_THAN_ALL", 1)
    before = segments(memory)
    erase(memory, history[0])
    assert memory.found("axolotl heron") == [history[2].id]
    assert machine.traces("axolotl") == [] and not before & segments(memory)
