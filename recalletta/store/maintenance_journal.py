"""The journal of what maintenance has changed, and undoing a change.

A change is found by comparing the rules before and after it, so no side effect is missed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, Json, new_id
from recalletta.store import projects, rule_overrides, rules
from recalletta.store.database import Store, as_json
from recalletta.store.rules import RuleRow
from recalletta.text import to_storable

MERGED = "merged"


class _Links(Struct):
    """The evidence and the overrides of rules, as sets that can be subtracted."""

    evidence: set[tuple[str, str, int]]  # rule, session, time
    overrides: set[tuple[str, str]]  # winner, loser

    def __sub__(self, other: "_Links") -> "_Links":
        """Return the evidence and overrides that are in this set and not in `other`."""
        return _Links(self.evidence - other.evidence, self.overrides - other.overrides)


class _RuleChange(NamedTuple):
    """What one journaled change did to one rule."""

    rule: str
    text: str | None  # the earlier text, if the change replaced or removed it
    earlier: RuleRow | None  # None if the change created the rule
    later: RuleRow | None  # None if the change removed the rule


@contextmanager
def record_change(
    store: Store,
    action: str,
    actor: str,
    session: str | None = None,
    *,
    among: list[str] | None = None,
) -> Iterator[str]:
    """Run the block in a transaction, and journal its effect on rules and summaries as a change.

    Yield the change's id. Nothing is journaled if nothing changed. If the block can change only
    some rules, `among` has their ids, which saves reading all the others twice.
    """
    change = new_id()
    with store.transaction():
        before, links_before = _read_rules(store, among)
        yield change
        after, links = _read_rules(store, among)
        touched = [key for key in before | after if before.get(key) != after.get(key)]
        if not (touched or store.value("SELECT 1 FROM summaries WHERE change = ?", change)):
            return
        origins = {session, *(quote[1] for quote in links_before.evidence if quote[0] in touched)}
        for key in touched:
            old, new = before.get(key), after.get(key)
            origins.add(old.session if old else None)
            text = old.text if old and not (new and new.text == old.text) else None
            without_text = (as_json(rule and replace(rule, text="")) for rule in (old, new))
            store.run(
                "INSERT INTO journal_rules VALUES (?, ?, ?, ?, ?)", change, key, text, *without_text
            )
        store.run(
            "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)",
            change,
            times.now(),
            action,
            actor,
            " ".join(filter(None, origins)),
            as_json((links - links_before, links_before - links)),
        )


def list_changes(store: Store, limit: int, prefix: str = "") -> list[Json]:
    """Return the latest changes whose id starts with `prefix`, as JSON with their rules or summary."""
    rows = store.rows(
        """SELECT id, at, action, actor, undone_at FROM journal
        WHERE id BETWEEN ?1 AND ?1 || '~' ORDER BY pk DESC LIMIT ?2""",
        prefix,
        limit,
    )
    return [
        {
            "id": change,
            "at": times.to_iso(at),
            "action": action,
            "by": actor,
            "undone": undone_at is not None,
            "rules": [
                _format_rule_change(store, step) for step in _list_rule_changes(store, change)
            ],
            "summary": store.value("SELECT text FROM summaries WHERE change = ?", change),
        }
        for change, at, action, actor, undone_at in rows
    ]


def undo(store: Store, id_prefix: str) -> Json:
    """Revert the journaled change whose id starts with `id_prefix`, mark it as undone, and return
    it.

    Its rules, evidence and overrides are put back, and its summary is deleted. Raise
    RecallettaError if the prefix names no single change, it is undone already, or one of its rules
    has changed since.
    """
    with store.transaction():
        change = find(store, id_prefix)
        steps = _list_rule_changes(store, change["id"])
        for step in steps:
            _check_revertible(store, step)
        for step in steps:
            _revert(store, step)
        links = store.value("SELECT links FROM journal WHERE id = ?", change["id"])
        added, removed = msgspec.json.decode(links, type=tuple[_Links, _Links])
        for quote in added.evidence:
            rules.remove_evidence(store, *quote)
        for pair in added.overrides:
            rule_overrides.remove_override(store, *pair)
        for pair in removed.overrides:
            if all(rules.get(store, rule) for rule in pair):
                rule_overrides.set_override(store, *pair)
        store.run("DELETE FROM summaries WHERE change = ?", change["id"])
        store.run("UPDATE journal_rules SET text = NULL WHERE change = ?", change["id"])
        store.run("UPDATE journal SET undone_at = ? WHERE id = ?", times.now(), change["id"])
    return change | {"undone": True}


def was_merge_undone(store: Store, first: RuleRow, second: RuleRow) -> bool:
    """Return whether the user has undone a merge of these two rules, which must not be made again."""
    query = """SELECT 1 FROM journal JOIN journal_rules ON change = id
        WHERE action = ? AND undone_at AND rule IN (?2, ?3) AND
        json_extract(later, '$.superseded_by') IN (?2, ?3)"""
    return bool(store.value(query, MERGED, first.id, second.id))


def delete_before(store: Store, before: int) -> None:
    """Delete the changes made before a time, except undone merges, which must be remembered."""
    spared = "action = ? AND undone_at IS NOT NULL"
    store.run(f"DELETE FROM journal WHERE at < ? AND NOT ({spared})", before, MERGED)


def _read_rules(store: Store, ids: list[str] | None) -> tuple[dict[str, RuleRow], _Links]:
    """Return the rules with these ids, or with None all, by id, and their evidence and overrides."""
    found = rules.list_all(store) if ids is None else rules.list_by_ids(store, ids)
    by_id = {rule.id: rule for rule in found}
    chosen, keys = "IN (SELECT value FROM json_each(?))", as_json([*by_id])
    return by_id, _Links(
        set(store.rows(f"SELECT rule, session, at FROM rule_evidence WHERE rule {chosen}", keys)),
        set(store.rows(f"SELECT winner, loser FROM rule_overrides WHERE winner {chosen}", keys)),
    )


def _list_rule_changes(store: Store, change: str) -> list[_RuleChange]:
    """Return what a change did to each of its rules."""
    rows = store.rows(
        "SELECT rule, text, earlier, later FROM journal_rules WHERE change = ?", change
    )
    decode = msgspec.json.Decoder(RuleRow | None).decode
    return [_RuleChange(rule, text, decode(old), decode(new)) for rule, text, old, new in rows]


def _format_rule_change(store: Store, step: _RuleChange) -> Json:
    """Return a changed rule's id, present text and earlier text as JSON."""
    present = rules.get(store, step.rule)
    return {"id": step.rule, "text": present and present.text, "earlier_text": step.text}


def find(store: Store, id_prefix: str) -> Json:
    """Return the journaled change whose id starts with `id_prefix`.

    Raise RecallettaError if none or several match, or if it is undone already.
    """
    wanted = to_storable(id_prefix).strip().lower()
    found = list_changes(store, 2, wanted) if wanted else []
    if len(found) != 1:
        problem = "fits several changes" if found else "is no change"
        raise RecallettaError(f"{id_prefix!r} {problem}.", fix="recalletta maintenance changes")
    if found[0]["undone"]:
        raise RecallettaError("That change has been undone already.")
    return found[0]


def _get_comparable_state(rule: RuleRow | None) -> object:
    """Return the fields that show whether a rule has changed, or None for no rule.

    The text and the project are left out, because redaction and merging projects change those.
    """
    return rule and (rule.status, rule.source, rule.stated_at, rule.superseded_by)


def _check_revertible(store: Store, step: _RuleChange) -> None:
    """Raise RecallettaError if a rule has changed since this journaled change to it, or can no
    longer be restored.
    """
    present = rules.get(store, step.rule)
    old = step.earlier
    is_lost = old and not present and not step.text
    is_project_gone = old and not present and old.project and not projects.get(store, old.project)
    if (
        _get_comparable_state(present) != _get_comparable_state(step.later)
        or is_lost
        or is_project_gone
    ):
        raise RecallettaError(
            f"Rule {step.rule[:SHORT_ID_LENGTH]} has changed since. Nothing was undone.",
            fix="undo later changes first, or use `recalletta confirm`, `reject` or `correct`",
        )


def _revert(store: Store, step: _RuleChange) -> None:
    """Put one rule back as it was before the change: delete it, restore it or create it again."""
    present = rules.get(store, step.rule)
    if not step.earlier:
        rules.delete(store, step.rule)
    elif present:
        text = step.text or present.text
        rules.save(store, replace(step.earlier, text=text, project=present.project))
    else:  # with its old date, it would age out again at once
        rules.save(store, replace(step.earlier, text=step.text, stated_at=times.now()))
