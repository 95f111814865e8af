"""What the CLI, MCP and the dashboard all do when they change an entry."""

import pytest

from recalletta import config
from recalletta.actions import kb as actions
from recalletta.errors import EditConflict, RecallettaError
from recalletta.store import kb


def test_no_action_replaces_or_erases_a_version_that_was_not_seen(memory):
    store, settings = memory.store, config.load()
    entry = actions.create_entry(store, settings, None, "db", "Blue.", "user").entry
    actions.update_entry(store, settings, entry.id, 1, "Green.", "agent")
    with pytest.raises(RecallettaError, match="exists"):
        actions.create_entry(store, settings, None, "DB.md", "Red.", "user")
    with pytest.raises(EditConflict):
        actions.update_entry(store, settings, entry.id, 1, "Red.", "user")
    with pytest.raises(EditConflict):
        actions.upsert_entry(store, settings, None, "db", "Red.", "agent", 1)
    with pytest.raises(EditConflict):
        actions.erase_entry_or_session(store, settings, entry, "agent", index_wait=0)
    assert kb.get(store, entry.id).version.text == "Green."
