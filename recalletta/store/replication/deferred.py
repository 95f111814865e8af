"""Deferred changes (the `kept` table), which wait for the row that they belong to, or for a later
release.
"""

import re
from collections.abc import Collection, Iterable

import msgspec

from recalletta import __version__, change_redaction, sync_conflicts
from recalletta.model import Change, Json, Message, Rule, Session, Version, kind_of_change
from recalletta.store import meta
from recalletta.store.database import Store, as_json, placeholders

_TRIED_BY = meta.Key[str | None]("kept_by", None)  # the last release that tried the unknown changes
_ID = re.compile(r"\b[0-9a-f]{32}\b")
_PUT = "INSERT OR REPLACE INTO kept (kind, id, needs, is_pulled, body) VALUES (?, ?, ?, ?, ?)"


def _decode(body: str) -> Change:
    """Return the change that a row's JSON holds."""
    change: Change = msgspec.json.decode(body, type=Change)
    return change


def add(store: Store, change: Change, needs: str, *, is_pulled: bool) -> None:
    """Defer a change until the id `needs` arrives, merged with any form of it that is already
    deferred.
    """
    kind = kind_of_change(change)
    same = "SELECT body, is_pulled FROM kept WHERE kind = ? AND id = ? AND needs != ''"
    for body, was_pulled in store.rows(same, kind, change.id):
        change = sync_conflicts.merge_changes(_decode(body), change)
        is_pulled = is_pulled and was_pulled
    store.run(_PUT, kind, change.id, needs, is_pulled, as_json(change))


def add_unknown(store: Store, item: Json) -> None:
    """Defer a change that this release cannot read, unless it mentions an erased id.

    Nothing says what it belongs to, so any such mention counts.
    """
    body = as_json(item)
    erased = """SELECT 1 FROM tombstones WHERE id = ?1 UNION SELECT 1 FROM rule_tombstones
        WHERE id = ?1 UNION SELECT 1 FROM entry_tombstones WHERE id = ?1"""
    if not any(store.value(erased, named) for named in {*_ID.findall(body)}):
        store.run(_PUT, f"?{item.get('kind')}", str(item.get("id")), "", True, body)


def is_waiting_for(store: Store, kind: str, needs: str) -> bool:
    """Return whether a deferred change of this kind waits for the id `needs`."""
    return bool(store.value("SELECT 1 FROM kept WHERE needs = ? AND kind = ?", needs, kind))


def pop_ready(store: Store, arrived: Iterable[str], kind: str = "%") -> list[tuple[Change, bool]]:
    """Remove and return the deferred changes that waited for these ids, each with whether it was
    pulled.

    `kind` limits them to one kind of change. The default matches all.
    """
    delete = "DELETE FROM kept WHERE needs = ? AND kind LIKE ? RETURNING pk, body, is_pulled"
    rows = sorted(row for need in arrived for row in store.rows(delete, need, kind))
    return [(_decode(body), bool(is_pulled)) for _, body, is_pulled in rows]


def has_untried_unknown(store: Store) -> bool:
    """Return whether an earlier release deferred unknown changes that this release has not tried
    yet.
    """
    is_upgraded = _TRIED_BY.get(store) != __version__
    return is_upgraded and bool(store.value("SELECT 1 FROM kept WHERE needs = ''"))


def pop_unknown(store: Store) -> list[Json]:
    """Remove and return the changes that an earlier release could not read. Each release gets them
    only once.
    """
    if _TRIED_BY.get(store) == __version__:
        return []
    _TRIED_BY.set(store, __version__)
    rows = store.rows("DELETE FROM kept WHERE needs = '' RETURNING pk, body")
    return [msgspec.json.decode(body) for _, body in sorted(rows)]


def erase(store: Store, target: str, kinds: Collection[str]) -> list[str]:
    """Erase the deferred changes of these kinds that belong to a session, rule or entry, or their
    quotes of it.

    Unknown changes that mention the id go too. Return the ids of the session's deferred subagents.
    """
    subagents = []
    for pk, needs, body in store.rows(
        f"""SELECT pk, needs, body FROM kept
        WHERE (needs = '' OR kind IN ({placeholders([*kinds])})) AND instr(body, ?)""",
        *kinds,
        target,
    ):
        change = _decode(body) if needs else None
        if isinstance(change, Session) and (change.relation, change.parent) == ("subagent", target):
            subagents.append(change.id)
        if left := change and _strip_erased(change, target):
            store.run("UPDATE kept SET body = ? WHERE pk = ?", as_json(left), pk)
        else:
            store.run("DELETE FROM kept WHERE pk = ?", pk)
    return subagents


def _strip_erased(change: Change, target: str) -> Change | None:
    """Return a change without its quotes of the erased `target`, or None if it is or belongs to the
    target.
    """
    match change:
        case _ if change.id == target:
            return None
        case Message(session=owner) | Version(entry=owner) if owner == target:
            return None
        case Rule():
            return sync_conflicts.drop_forgotten_evidence(change, lambda session: session == target)
    return change


def redact_unknown(item: Json, redact: change_redaction.Redact) -> Json:
    """Return the JSON of a change that this release cannot read, with every string redacted except
    its kind and id.
    """
    names = {name: item[name] for name in ("kind", "id") if name in item}
    return {**change_redaction.redact_json(item, redact), **names}


def redact_all(store: Store, redact: change_redaction.Redact) -> int:
    """Redact every deferred change, and return how many changed."""
    changed = 0
    for pk, needs, body in store.rows("SELECT pk, needs, body FROM kept"):
        if needs:
            clean = as_json(change_redaction.redact_change(_decode(body), redact))
        else:
            clean = as_json(redact_unknown(msgspec.json.decode(body), redact))
        if clean != body:
            changed += store.run("UPDATE kept SET body = ? WHERE pk = ?", clean, pk).rowcount
    return changed
