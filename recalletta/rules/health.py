"""Finds conflicting, duplicate and stale rules, and the command that repairs each problem."""

import os
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from recalletta.config import Config
from recalletta.model import SHORT_ID_LENGTH
from recalletta.rules import cleanup, lifecycle, scan
from recalletta.rules.nlp.match_keys import MatchIndex
from recalletta.store import projects, redaction, rule_overrides, rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow

_WAITING_DAYS = 14


class RuleProblem(NamedTuple):
    """A problem with one or two rules, and the command that repairs it."""

    kind: str  # conflict, duplicate or stale
    rules: list[RuleRow]
    problem: str
    fix: str


def find_problems(store: Store, config: Config, chosen: list[RuleRow]) -> list[RuleProblem]:
    """Return the conflicts, duplicates and stale rules among the active rules and candidates in
    `chosen`.

    Stale are the scanned rules that their repository no longer states, and candidates that have
    waited over 14 days.
    """
    live = [rule for rule in chosen if rule.status in rules.LIVE_STATUSES]
    live.sort(key=lambda rule: (rule.status != "active", bool(rule.project)))
    found = [
        *_find_conflicts(store, live),
        *_find_duplicates(live),
        *_find_outdated_scans(store, config, live),
    ]
    ids = {rule.id for rule in live}
    waited = f"a candidate for over {_WAITING_DAYS} days; it is dropped at {cleanup.CANDIDATE_DAYS}"
    return found + [
        RuleProblem("stale", [rule], waited, _format_decide_commands(rule))
        for rule in cleanup.list_aged(store, _WAITING_DAYS)
        if rule.id in ids
    ]


def _format_reject_command(rule: RuleRow) -> str:
    """Return the command that rejects a rule."""
    return f"recalletta reject {rule.id[:SHORT_ID_LENGTH]}"


def _format_decide_commands(rule: RuleRow) -> str:
    """Return the advice to confirm or reject a rule, with both commands."""
    return f"recalletta confirm {rule.id[:SHORT_ID_LENGTH]}, or {_format_reject_command(rule)}"


def _find_conflicts(store: Store, live: list[RuleRow]) -> Iterator[RuleProblem]:
    """Yield a problem for each pair of rules that contradict each other.

    A project's active exception to a rule for all projects is intended, and so no problem.
    """
    get_overridden = cache(partial(rule_overrides.get_overridden, store))
    for first, second in cleanup.find_pairs(live, "opposite"):
        if second.status == "candidate":
            is_overridden = first.id in get_overridden(second.project)
            effect = ", which is withheld until you decide" if is_overridden else ""
            problem = f"the second is a candidate that contradicts the first{effect}"
            yield RuleProblem("conflict", [first, second], problem, _format_decide_commands(second))
        elif first.project == second.project:
            problem = "both are active, and they contradict each other"
            yield RuleProblem("conflict", [first, second], problem, _format_reject_command(second))


def _find_duplicates(live: list[RuleRow]) -> Iterator[RuleProblem]:
    """Yield a problem for each pair of rules that say the same.

    Within one scope the advice is to merge, since rejecting a rule would bar its words for good.
    """
    for first, second in cleanup.find_pairs(live, "same"):
        if first.project == second.project:
            fix = "recalletta maintenance cleanup --apply"
            yield RuleProblem("duplicate", [first, second], "they say the same", fix)
        elif second.project and first.status == "active":
            problem = "the first says the same, for all projects"
            yield RuleProblem("duplicate", [first, second], problem, _format_reject_command(second))


def _find_outdated_scans(
    store: Store, config: Config, live: list[RuleRow]
) -> Iterator[RuleProblem]:
    """Yield a problem for each active scanned rule that its repository's files no longer state."""
    scanned = [rule for rule in live if rule.file and rule.status == "active"]
    redact = redaction.load(store, config).text
    for project in dict.fromkeys(rule.project for rule in scanned if rule.project):
        if not (root := projects.main_folder(store, project)):
            continue
        current = {lifecycle.flatten(redact(finding.text)) for finding in scan.find_rules(root)}
        own = [rule for rule in scanned if rule.project == project]
        index = MatchIndex("same", (rule.text for rule in own))
        stated = {number for text in current for number in index.find(text)}
        for number, rule in enumerate(own):
            if number not in stated:
                is_there = os.path.exists(os.path.join(root, rule.file or ""))
                problem = f"{rule.file} {'no longer says this' if is_there else 'is gone'}"
                yield RuleProblem("stale", [rule], problem, _format_reject_command(rule))
