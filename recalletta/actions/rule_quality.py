"""Statistics on how often rules were injected, confirmed and corrected again."""

from collections import Counter

from recalletta.actions.rules import describe_rules
from recalletta.context import delivery_log
from recalletta.model import Json
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.store.sessions import Scope


def measure_quality(store: Store, listed: list[RuleRow], visible: Scope) -> Json:
    """Return the rules' totals, and each rule with its own counts, the most corrected first."""
    injections = delivery_log.count_deliveries()
    measured = [
        rule_json
        | {
            "injected": injections[rule.id],
            "corrected_again": rule.repeats,
            "confirmed": rule.confirmed_at is not None,
        }
        for rule, rule_json in zip(listed, describe_rules(store, listed, visible), strict=True)
    ]
    measured.sort(key=lambda rule: (-rule["corrected_again"], -rule["injected"]))
    totals = {
        key: sum(rule[key] for rule in measured)
        for key in ("injected", "confirmed", "corrected_again")
    }
    return totals | {"statuses": Counter(rule.status for rule in listed), "rules": measured}
