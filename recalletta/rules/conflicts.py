"""Finds the rules that contradict each other, and decides which of them wins.

A prompt never loosens a safety rule: only the user's `confirm` or `correct` does.
"""

import re

from msgspec.structs import replace

from recalletta.rules import build_commands, lookup
from recalletta.rules.nlp import compare, retraction, risk
from recalletta.store import rule_overrides, rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow

_DENIAL = re.compile(r"\b(never|not|don.t|avoid|instead)\b", re.IGNORECASE)


def find_opposites(store: Store, rule: RuleRow) -> list[RuleRow]:
    """Return the rules that contradict a rule, and are active or have evidence from the user."""
    others = lookup.list_possible_opposites(store, rule)
    return [other for other in others if _are_contradictory(rule, other)]


def _are_contradictory(one: RuleRow, other: RuleRow) -> bool:
    """Return whether two rules contradict each other, or one retracts the other.

    A scanned command counts as a choice of tool, so "Lint with `pnpm lint`" contradicts "Use npm".
    One that a scan took from sessions, and so has no file, contradicts other scanned ones for its job.
    Each of these cases has its keys in `lookup.py`.
    """
    is_from_sessions = one.source == other.source == "scan" and not (one.file and other.file)
    if is_from_sessions and build_commands.name_rival_commands(one.text, other.text):
        return True
    if retraction.retracts(one.text, other.text) != retraction.retracts(other.text, one.text):
        return True
    pairs = [(one.text, other.text)]
    for scanned, own in ((one, other), (other, one)):
        if scanned.source == "scan" != own.source and not _DENIAL.search(scanned.text):
            pairs += [(own.text, choice) for choice in lookup.list_tool_choices(scanned.text)]
    return any(compare.classify_relation(*pair) == "opposite" for pair in pairs)


def weakens_safety(rule: RuleRow, opposite: RuleRow) -> bool:
    """Return whether replacing `opposite` with `rule` would make agents less safe.

    It would if `opposite` is active, and either it is a safeguard or `rule` is risky.
    """
    is_weaker = risk.is_safeguard(opposite.text) or risk.is_risky(rule.text)
    return opposite.status == "active" and is_weaker


def resolve_conflicts(
    store: Store, rule: RuleRow, current_project: str | None, *, is_confirmed: bool = False
) -> RuleRow:
    """Override or supersede the loser of each conflict with a rule that the user has just stated.

    The later rule wins. But a rule for all projects ends only the exceptions of `current_project`,
    and an exception leaves such a rule active for the other projects. A safety rule is weakened
    only if `is_confirmed`. Return the rule as it is stored afterwards.
    """
    if rule.status == "candidate" and rule.source == rules.HISTORY:  # only a guess so far
        return rule
    for other in find_opposites(store, rule):
        is_later = rule.stated_at >= other.stated_at and other.project in (None, current_project)
        is_exception = rule.project and not other.project
        winner, loser = (rule, other) if is_later or is_exception else (other, rule)
        if winner is rule and not is_confirmed and weakens_safety(rule, other):
            continue
        if _override(store, winner, loser) and loser is rule:
            break
    return rules.get(store, rule.id) or rule


def reconcile_pulled(store: Store) -> None:
    """Resolve the conflicts of the rules that were pulled or moved, and mark those rules as
    reconciled.

    Each loser is overridden or superseded. The outcome depends only on the rules themselves, so
    every machine decides alike.
    """
    for rule_id in rule_overrides.list_unreconciled_ids(store):
        with store.transaction():
            rule_overrides.mark_reconciled(store, rule_id)
            if not (rule := rules.get_if_backed(store, rule_id)):
                continue
            for other in find_opposites(store, rule):
                if current := rules.get_if_backed(store, rule_id):  # it may just have lost
                    _resolve_pair(store, current, other)


def _resolve_pair(store: Store, one: RuleRow, other: RuleRow) -> None:
    """Let the higher ranked of two opposite rules override the other, the same on every machine.

    An earlier override counts first, then being a project's own rule, then the later time. A
    candidate never weakens a safety rule.
    """

    def rank(rule: RuleRow, rival: RuleRow) -> tuple[object, ...]:
        """Return the key by which a rule is ranked against its rival. The greater key wins."""
        # Only the machine on which a rule for all projects was said knew if it ends an exception.
        has_won = rule.project != rival.project and rule_overrides.has_override(
            store, rule.id, rival.id
        )
        return has_won, bool(rule.project), rule.stated_at, rule.id

    winner, loser = (one, other) if rank(one, other) > rank(other, one) else (other, one)
    if winner.status == "active" or not weakens_safety(winner, loser):
        _override(store, winner, loser)


def _override(store: Store, winner: RuleRow, loser: RuleRow) -> bool:
    """Record that `winner` overrides `loser`, and return whether the loser was also superseded.

    It is superseded if the winner is active and applies everywhere that the loser does.
    """
    rule_overrides.set_override(store, winner.id, loser.id)
    is_final = winner.status == "active" and winner.project in (None, loser.project)
    if is_final:
        rules.save(store, replace(loser, status="superseded", superseded_by=winner.id))
    return is_final
