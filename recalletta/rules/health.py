"""What is wrong with the rules, and the command that mends each thing."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from recalletta.config import Config
from recalletta.model import SHORT_ID
from recalletta.rules import cleanup, lifecycle, scan
from recalletta.rules.nlp import compare
from recalletta.store import projects, redaction, rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule

_WAITING_DAYS = 14


class Problem(NamedTuple):
    kind: str  # conflict, duplicate or stale
    rules: list[Rule]
    problem: str
    fix: str


def problems(store: Store, config: Config, chosen: list[Rule]) -> list[Problem]:
    live = [rule for rule in chosen if rule.status in rules.LIVING]
    live.sort(key=lambda rule: (rule.status != "active", bool(rule.project)))
    found = [*_conflicts(store, live), *_duplicates(live), *_unfounded(store, config, live)]
    ids = {rule.id for rule in live}
    waited = f"a candidate for over {_WAITING_DAYS} days; it is dropped at {cleanup.CANDIDATE_DAYS}"
    return found + [
        Problem("stale", [rule], waited, _either(rule))
        for rule in cleanup.aged(store, _WAITING_DAYS)
        if rule.id in ids
    ]


def _reject(rule: Rule) -> str:
    return f"recalletta reject {rule.id[:SHORT_ID]}"


def _either(rule: Rule) -> str:
    return f"recalletta confirm {rule.id[:SHORT_ID]}, or {_reject(rule)}"


def _conflicts(store: Store, live: list[Rule]) -> Iterator[Problem]:
    """A project's active exception to a rule for all projects is as the user wants it."""
    for first, second in cleanup.pairs(live, "opposite"):
        if second.status == "candidate":
            is_withheld = first.id in rules.withheld(store, second.project)
            effect = ", which is withheld until you decide" * is_withheld
            problem = f"the second is a candidate that contradicts the first{effect}"
            yield Problem("conflict", [first, second], problem, _either(second))
        elif first.project == second.project:
            problem = "both are active, and they contradict each other"
            yield Problem("conflict", [first, second], problem, _reject(second))


def _duplicates(live: list[Rule]) -> Iterator[Problem]:
    """Rejecting one would also bar its words for good, so merging is the better fix."""
    for first, second in cleanup.pairs(live, "same"):
        if first.project == second.project:
            fix = "recalletta maintenance cleanup --apply"
            yield Problem("duplicate", [first, second], "they say the same", fix)
        elif second.project and first.status == "active":
            problem = "the first says the same, for all projects"
            yield Problem("duplicate", [first, second], problem, _reject(second))


def _unfounded(store: Store, config: Config, live: list[Rule]) -> Iterator[Problem]:
    scanned = [rule for rule in live if rule.file and rule.status == "active"]
    redact = redaction.current(store, config).text
    for project in dict.fromkeys(rule.project for rule in scanned if rule.project):
        if not (root := projects.folder_of(store, project)):
            continue
        said = {lifecycle.flat(redact(finding.text)) for finding in scan.findings(root)}
        for rule in (rule for rule in scanned if rule.project == project):
            if not any(compare.relation(text, rule.text) == "same" for text in said):
                is_there = os.path.exists(os.path.join(root, rule.file or ""))
                problem = f"{rule.file} {'no longer says this' if is_there else 'is gone'}"
                yield Problem("stale", [rule], problem, _reject(rule))
