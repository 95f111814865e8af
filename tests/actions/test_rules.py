"""What the CLI and the dashboard both do when they change a rule."""

import pytest

from recalletta import config
from recalletta.actions.rules import add_candidate, add_rule, decide_rule
from recalletta.errors import EditConflict


def test_a_verdict_is_only_for_the_words_that_the_user_saw(memory):
    rule = add_candidate(memory.store, config.load(), "Indent with tabs", None, "review").rule
    with pytest.raises(EditConflict):
        decide_rule(memory.store, rule.id, "confirm", "Indent with spaces")
    assert decide_rule(memory.store, rule.id, "confirm", rule.text).rule.status == "active"


def test_a_change_reports_only_the_rules_that_it_superseded_itself(memory):
    old = add_rule(memory.store, config.load(), "Use npm, not pnpm", None).rule
    change = add_rule(memory.store, config.load(), "Use pnpm, not npm", None)
    assert [rule.id for rule in change.superseded] == [old.id]
    assert add_rule(memory.store, config.load(), "Use pnpm, not npm", None).superseded == []
