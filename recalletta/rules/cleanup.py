"""Merges duplicate rules and removes old candidates, without a model."""

from collections.abc import Iterator

from msgspec.structs import replace

from recalletta import times
from recalletta.rules import conflicts
from recalletta.rules.nlp.match_keys import MatchIndex, Relation
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow

CANDIDATE_DAYS = 30


def find_pairs(ranked: list[RuleRow], relation: Relation) -> Iterator[tuple[RuleRow, RuleRow]]:
    """Yield the pairs of rules with overlapping scopes and this relation: "same" or "opposite".

    The first of a pair is the one that comes first in `ranked`.
    """
    earlier = MatchIndex(relation)
    for second in ranked:
        for first in (ranked[number] for number in earlier.find(second.text)):
            if first.project == second.project or not (first.project and second.project):
                yield first, second
        earlier.add(second.text)


def find_duplicates(store: Store) -> list[tuple[RuleRow, RuleRow]]:
    """Return (rule to keep, rule to drop) for the active rules and candidates that have the same
    scope and say the same.
    """
    evidenced = {rule.id for rule in rules.list_with_evidence(store)}
    live = rules.list_live(store)
    live.sort(key=lambda r: (r.status != "active", r.source != "correct", r.id not in evidenced))
    found: dict[str, tuple[RuleRow, RuleRow]] = {}
    for keep, drop in find_pairs(live, "same"):
        if keep.project == drop.project and keep.id not in found:
            found.setdefault(drop.id, (keep, drop))
    return list(found.values())


def list_aged(store: Store, days: int = CANDIDATE_DAYS) -> list[RuleRow]:
    """Return the candidates that have been neither repeated nor confirmed for `days` days."""
    return rules.list_candidates_stated_before(store, times.now() - days * times.DAY)


def merge(store: Store, keep: RuleRow, drop: RuleRow) -> None:
    """Merge two duplicates: supersede one, copy its evidence and repeats to the other, and resolve
    the survivor's conflicts.

    Do nothing unless both are still active or candidates. `drop` survives instead if it is better
    founded than the candidate `keep`. No candidate becomes active by a merge, and `confirm` undoes
    one.
    """
    with store.transaction():
        first, second = rules.get(store, keep.id), rules.get(store, drop.id)
        if not (first and second) or {first.status, second.status} - set(rules.LIVE_STATUSES):
            return
        own = rules.list_evidence(store, first.id)
        is_vouched = bool(own) or first.source in rules.COMMAND_SOURCES
        is_outdone = not own and bool(rules.list_evidence(store, second.id))
        if first.status == "candidate" and (
            second.status == "active" or is_outdone or not is_vouched
        ):
            first, second = second, first
            own = rules.list_evidence(store, first.id)
        for quote in set(rules.list_evidence(store, second.id)) - set(own):
            rules.add_evidence(store, first.id, quote)
        rules.save(store, replace(second, status="superseded", superseded_by=first.id))
        if second.status == "active" or rules.list_evidence(store, second.id):
            stated_at = max(first.stated_at, second.stated_at)
            first = replace(first, stated_at=stated_at, repeats=first.repeats + second.repeats)
            conflicts.resolve_conflicts(store, rules.save(store, first), first.project)


def age_out(store: Store, rule: RuleRow) -> None:
    """Remove an old candidate from this machine, unless it has changed since it was read.

    Unlike a rejected candidate, it may be learned again. The rules that it overrode apply again.
    """
    with store.transaction():
        if rules.get(store, rule.id) == rule and rule.status == "candidate":
            rules.retire(store, rule)
