"""Stores the keys by which a rule's duplicates and opposites are found, and finds rules by them.

The keys are derived. Triggers drop them when a rule is reworded or deleted.
"""

import zlib
from collections.abc import Callable, Iterable

from recalletta.store import meta, rules
from recalletta.store.database import Store, as_json
from recalletta.store.rules import RuleRow

_VERSION = meta.Key[str]("rule_keys_version", "")
_PENDING = -1  # the key of a rule that has no others yet; every lookup finds such a rule
_MATCHES = "pk IN (SELECT rule FROM rule_keys WHERE key IN (SELECT value FROM json_each(?)))"


def update(store: Store, version: str, make_keys: Callable[[RuleRow], list[str]]) -> None:
    """Store the keys of the rules that have none, or of all if another version made them."""
    has_pending = store.value("SELECT 1 FROM rule_keys WHERE key = ?", _PENDING)
    if _VERSION.get(store) == version and not has_pending:
        return
    with store.transaction():
        if _VERSION.get(store) != version:
            store.run("DELETE FROM rule_keys")
            store.run("INSERT INTO rule_keys SELECT ?, pk FROM rules", _PENDING)
            _VERSION.set(store, version)
        for rule in list_matching(store, []):
            store.run(
                "INSERT INTO rule_keys SELECT value, pk FROM rules, json_each(?) WHERE rules.id = ?",
                as_json(_hash(make_keys(rule))),
                rule.id,
            )
        store.run("DELETE FROM rule_keys WHERE key = ?", _PENDING)


def list_matching(store: Store, keys: list[str]) -> list[RuleRow]:
    """Return the rules that have one of these keys, the latest stated first."""
    return _select(store, keys, "TRUE")


def list_applicable(store: Store, keys: list[str], project: str | None) -> list[RuleRow]:
    """Return the rules that have one of these keys, and are for this project or for all."""
    return _select(store, keys, rules.APPLIES, project)


def list_backed_in_scope_of(store: Store, keys: list[str] | None, rule: RuleRow) -> list[RuleRow]:
    """Return the other rules that apply somewhere `rule` does, and are active or are candidates
    with a quote from the user. Candidates from past sessions take no part in conflicts.

    Unless `keys` is None, return only those that have one of the keys.
    """
    condition = f"{rules.BACKED} AND (? IS NULL OR {rules.APPLIES}) AND id != ?"
    return _select(store, keys, condition, rule.project, rule.project, rule.id)


def _select(store: Store, keys: list[str] | None, condition: str, *values: object) -> list[RuleRow]:
    """Return the rules that meet an SQL condition and, unless `keys` is None, have one of them."""
    if keys is None:
        return rules.select(store, condition, *values)
    hashes = as_json([_PENDING, *_hash(keys)])
    return rules.select(store, f"{_MATCHES} AND {condition}", hashes, *values)


def _hash(keys: Iterable[str]) -> set[int]:
    """Return the keys as numbers, which hold no text. A collision only costs one comparison."""
    return {zlib.crc32(key.encode(errors="replace")) for key in keys}
