"""What the pass without a model does to rules."""

from collections.abc import Iterator

from msgspec.structs import replace

from recalletta import times
from recalletta.rules import lifecycle
from recalletta.rules.nlp import compare
from recalletta.rules.nlp.normalize import claims
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule

CANDIDATE_DAYS = 30


def pairs(ranked: list[Rule], relation: str) -> Iterator[tuple[Rule, Rule]]:
    """Each two rules that apply in one place and are so related, in the order given."""
    # Rules that say the same ask for the same, which spares the periodic pass most comparisons.
    groups: dict[object, list[Rule]] = {}
    for second in ranked:
        group = groups.setdefault(claims(second.text).wanted if relation == "same" else None, [])
        for first in group:
            meet = first.project == second.project or not (first.project and second.project)
            if meet and compare.relation(second.text, first.text) == relation:
                yield first, second
        group.append(second)


def duplicates(store: Store) -> list[tuple[Rule, Rule]]:
    """The rule to keep and the one to drop, for rules of one scope that say the same."""
    evidenced = {rule.id for rule in rules.select(store, rules.EVIDENCED)}
    live = rules.select(store, rules.LIVE)
    live.sort(key=lambda r: (r.status != "active", r.source != "correct", r.id not in evidenced))
    found: dict[str, tuple[Rule, Rule]] = {}
    for kept, dropped in pairs(live, "same"):
        if kept.project == dropped.project and kept.id not in found:
            found.setdefault(dropped.id, (kept, dropped))
    return list(found.values())


def aged(store: Store, days: int = CANDIDATE_DAYS) -> list[Rule]:
    """The candidates that have been neither repeated nor confirmed for so long."""
    return rules.select(
        store, "status = 'candidate' AND stated_at < ?", times.now() - days * times.DAY
    )


def merge(store: Store, kept: Rule, dropped: Rule) -> None:
    """`dropped` becomes superseded, so `confirm` undoes this. No candidate becomes active by it."""
    with store.transaction():
        first, second = rules.get(store, kept.id), rules.get(store, dropped.id)
        if not (first and second) or {first.status, second.status} - set(rules.LIVING):
            return
        own = rules.evidence(store, first.id)
        is_vouched = bool(own) or first.source in rules.ASKED_FOR
        is_outdone = not own and bool(rules.evidence(store, second.id))
        if first.status == "candidate" and (
            second.status == "active" or is_outdone or not is_vouched
        ):
            first, second, own = second, first, rules.evidence(store, second.id)
        for said in set(rules.evidence(store, second.id)) - set(own):
            rules.add_evidence(store, first.id, said)
        rules.save(store, replace(second, status="superseded", superseded_by=first.id))
        if second.status == "active" or rules.evidence(store, second.id):
            stated_at = max(first.stated_at, second.stated_at)
            first = replace(first, stated_at=stated_at, repeats=first.repeats + second.repeats)
            lifecycle.settle(store, rules.save(store, first), first.project)


def age_out(store: Store, rule: Rule) -> None:
    """Unlike a rejected candidate, it may be learned again. What it withheld comes back."""
    with store.transaction():
        if rules.get(store, rule.id) == rule and rule.status == "candidate":
            rules.retire(store, rule)
