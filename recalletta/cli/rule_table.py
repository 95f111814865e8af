"""Prints rules as a table, for the commands on rules."""

from recalletta.actions.rules import (
    RuleChange,
    describe_rules,
)
from recalletta.cli import output, viewer
from recalletta.config import Config
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.store import rules
from recalletta.store.database import Store

_NO_EVIDENCE = {rules.UNATTENDED: "from an unattended run", rules.TASK: "perhaps for one task"}


def list_remarks(rule: Json) -> list[str]:
    """Return what the user should know of a rule's JSON besides its text, such as "risky"."""
    is_candidate = rule["status"] == "candidate"
    remarks = []
    if is_candidate and rule["risky"]:
        remarks.append("risky")
    if rule["author"]:
        remarks.append(f"from {rule['author']}")
    elif is_candidate and rule["source"] not in rules.COMMAND_SOURCES and not rule["evidence"]:
        remarks.append(_NO_EVIDENCE.get(rule["source"], "not found in your words"))
    if winner := rule.get("withheld_by"):
        remarks.append(f"withheld by {winner[:SHORT_ID_LENGTH]}")
    return remarks


def format_row(rule: Json) -> tuple[str, str, str, str]:
    """Return the table row for a rule's JSON: id, status, project, and text with remarks."""
    text = rule["text"]
    if remarks := list_remarks(rule):
        text += f"  [{', '.join(remarks)}]"
    return rule["id"][:SHORT_ID_LENGTH], rule["status"], rule["project"] or "all projects", text


def print_table(described: list[Json]) -> None:
    """Print rules as a table."""
    output.print_table([format_row(rule) for rule in described], ("bold", "", "dim"))


def print_change(store: Store, config: Config, change: RuleChange, as_json: bool) -> None:
    """Print a changed rule, the rules that it superseded, and its earlier wording."""
    visible = viewer.get_visible_scope(store, config)
    described = describe_rules(store, [change.rule, *change.superseded], visible)
    if as_json:
        output.print_json(described[0] | {"supersedes": [rule.id for rule in change.superseded]})
    else:
        print_table(described)
    if change.previous_text is not None:
        output.print_stderr(f"It was worded: {change.previous_text}")
