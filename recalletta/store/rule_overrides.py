"""Stores which rules override which, and which rules are yet to be checked for conflicts."""

from recalletta.store import outbox
from recalletta.store.database import Store
from recalletta.store.rules import APPLIES, LIVE, RuleRow, select


def list_overridden_by(store: Store, rule_id: str) -> list[RuleRow]:
    """Return the rules, of any status, that the rule with this id is recorded as overriding."""
    return select(store, "id IN (SELECT loser FROM rule_overrides WHERE winner = ?)", rule_id)


def has_override(store: Store, winner: str, loser: str) -> bool:
    """Return whether the rule `winner` is recorded as overriding the rule `loser`."""
    query = "SELECT 1 FROM rule_overrides WHERE (winner, loser) = (?, ?)"
    return bool(store.value(query, winner, loser))


def set_override(store: Store, winner: str, loser: str) -> None:
    """Record that `winner` overrides `loser` and not the reverse, and queue the change for upload."""
    remove_override(store, loser, winner)
    if store.run("INSERT OR IGNORE INTO rule_overrides VALUES (?, ?)", winner, loser).rowcount:
        outbox.add_rows(store, "rule", "id = ?", winner)  # no new revision: overrides are merged


def remove_override(store: Store, winner: str, loser: str) -> None:
    """Remove the record that `winner` overrides `loser`, if any, and queue the change for upload."""
    pair = "(winner, loser) = (?, ?)"
    if store.run(f"DELETE FROM rule_overrides WHERE {pair}", winner, loser).rowcount:
        store.run("UPDATE rules SET revision = revision + 1 WHERE id = ?", winner)
        outbox.add_rows(store, "rule", "id = ?", winner)


def get_overridden(store: Store, project: str | None) -> dict[str, str]:
    """Map the id of each rule that is overridden in a project to the id of the rule overriding it."""
    query = "SELECT loser, winner FROM rule_overrides CROSS JOIN rules ON id = winner"
    return dict(store.rows(f"{query} WHERE {LIVE} AND {APPLIES}", project))


def list_overriding_ids(store: Store) -> list[str]:
    """Return the ids of the rules that override another rule."""
    return store.column("SELECT winner FROM rule_overrides")


def list_unreconciled_ids(store: Store) -> list[str]:
    """Return the ids of the pulled or moved rules that still have to be checked for conflicts."""
    return store.column("SELECT rule FROM unsettled")


def mark_reconciled(store: Store, rule_id: str) -> None:
    """Record that a pulled or moved rule has been checked for conflicts."""
    store.run("DELETE FROM unsettled WHERE rule = ?", rule_id)
