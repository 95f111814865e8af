"""Finds the stored rules that may repeat or contradict a text, so that few need to be compared."""

import re

from recalletta import __version__
from recalletta.rules import build_commands
from recalletta.rules.nlp import retraction
from recalletta.rules.nlp.match_keys import MatchKeys, make_keys
from recalletta.store import rule_keys, rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow

# Raise the number when a rule's keys change, also through `normalize_rule`. A release does so too.
VERSION = f"{__version__} 1"

# The program of a quoted command: pnpm in "Lint with `pnpm lint`".
_PROGRAM = re.compile(r"(?<!\S)`(\w+) [^`]+`")
_RETRACTION_KEY = "retracts"  # retractions are rare, and are compared with every rule


def list_possible_duplicates(store: Store, text: str, project: str | None) -> list[RuleRow]:
    """Return the rules of any status that apply in a project and may say the same as a text."""
    _update_keys(store)
    return rule_keys.list_applicable(store, make_keys(text, "same").sought, project)


def list_possible_opposites(store: Store, rule: RuleRow) -> list[RuleRow]:
    """Return the rules that may contradict a rule, apply somewhere it does, and are active or have
    evidence from the user.
    """
    _update_keys(store)
    keys = _make_sought_keys(rule.text, is_scanned=rule.source == "scan")
    return rule_keys.list_backed_in_scope_of(store, keys, rule)


def list_related(store: Store, text: str) -> list[RuleRow]:
    """Return every rule that may repeat or contradict a text, whatever its status or project.

    Storing, confirming or merging a rule with this text changes no others.
    """
    _update_keys(store)
    keys = _make_sought_keys(text, is_scanned=True)
    if keys is None:
        return rules.list_all(store)
    return rule_keys.list_matching(store, keys + make_keys(text, "same").sought)


def list_tool_choices(text: str) -> list[str]:
    """Return the choices that a rule's quoted commands imply: "Use pnpm" for `pnpm lint`."""
    return [f"Use {tool}" for tool in _PROGRAM.findall(text)]


def _make_sought_keys(text: str, *, is_scanned: bool) -> list[str] | None:
    """Return the keys of a rule's possible opposites, or None if any rule may be one."""
    if retraction.find_topics(text):
        return None
    return [_RETRACTION_KEY, *_make_conflict_keys(text, is_scanned=is_scanned).sought]


def _make_conflict_keys(text: str, *, is_scanned: bool) -> MatchKeys:
    """Return a rule's keys for finding opposites. A scanned one's include those of its commands."""
    own, sought = make_keys(text, "opposite")
    if is_scanned:
        for choice in list_tool_choices(text):
            keys = make_keys(choice, "opposite")
            own += keys.own
            sought += keys.sought
        if job := build_commands.find_job(text):
            own.append(f"job {job}")
            sought.append(f"job {job}")
    return MatchKeys(own, sought)


def _make_own_keys(rule: RuleRow) -> list[str]:
    """Return all the keys under which a rule is stored."""
    return [
        *make_keys(rule.text, "same").own,
        *_make_conflict_keys(rule.text, is_scanned=rule.source == "scan").own,
        *([_RETRACTION_KEY] if retraction.find_topics(rule.text) else []),
    ]


def _update_keys(store: Store) -> None:
    """Store the keys of the rules that are new or reworded, however they reached the store."""
    rule_keys.update(store, VERSION, _make_own_keys)
