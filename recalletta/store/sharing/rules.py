"""Teammates' rules (the `offers` table). Each shows as a candidate, and becomes a stored rule once
the user decides.
"""

from recalletta.store import erasure
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow

_SOURCE = "teammate"


def save_offer(store: Store, share: str, origin: str, rule: str, text: str, at: int) -> None:
    """Store a teammate's redacted rule as an offer for the user to decide on.

    `origin` identifies the teammate's rule, and `rule` is the id of this wording of it. An earlier
    wording is deleted, which schedules a purge.
    """
    if store.run("DELETE FROM offers WHERE origin = ? AND text != ?", origin, text).rowcount:
        erasure.schedule_purge(store, was_indexed=False)
    store.run("REPLACE INTO offers VALUES (NULL, ?, ?, ?, ?, ?)", origin, rule, share, text, at)


def select_offers(store: Store, condition: str = "TRUE", *values: object) -> list[RuleRow]:
    """Return, as candidate rules, the offers that match an SQL condition and that the user has not
    decided on, latest first.
    """
    rows = store.rows(
        f"""SELECT * FROM (
            SELECT offers.id, project, text, owner, at AS stated_at
            FROM offers JOIN shares ON shares.id = share
        ) WHERE id NOT IN (SELECT id FROM rules UNION ALL SELECT id FROM rule_tombstones)
            AND {condition} ORDER BY stated_at DESC, id""",
        *values,
    )
    return [
        RuleRow(
            rule, project, text, "candidate", _SOURCE, author=owner, created_at=at, stated_at=at
        )
        for rule, project, text, owner, at in rows
    ]
