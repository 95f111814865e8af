"""What maintenance has changed, and taking it back.

A change is found by comparing the rules before and after, so no side effect is missed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID, Json, new_id
from recalletta.store import projects, rules
from recalletta.store.database import Store, as_json
from recalletta.store.rules import Rule
from recalletta.text import storable

MERGED = "merged"


class _Links(Struct):
    evidence: set[tuple[str, str, int]]  # rule, session, time
    overrides: set[tuple[str, str]]

    def __sub__(self, other: "_Links") -> "_Links":
        return _Links(self.evidence - other.evidence, self.overrides - other.overrides)


class _Step(NamedTuple):
    rule: str
    text: str | None
    earlier: Rule | None
    later: Rule | None


@contextmanager
def recording(store: Store, action: str, actor: str, session: str | None = None) -> Iterator[str]:
    """A transaction that is one change, if it changes anything. Yields the change's id."""
    change = new_id()
    with store.transaction():
        before, linked = {rule.id: rule for rule in rules.select(store)}, _links(store)
        yield change
        after, links = {rule.id: rule for rule in rules.select(store)}, _links(store)
        touched = [key for key in before | after if before.get(key) != after.get(key)]
        if not (touched or store.value("SELECT 1 FROM summaries WHERE change = ?", change)):
            return
        origins = {session, *(said[1] for said in linked.evidence if said[0] in touched)}
        for key in touched:
            old, new = before.get(key), after.get(key)
            origins.add(old.session if old else None)
            text = old.text if old and not (new and new.text == old.text) else None
            bare = (as_json(rule and replace(rule, text="")) for rule in (old, new))
            store.run("INSERT INTO journal_rules VALUES (?, ?, ?, ?, ?)", change, key, text, *bare)
        store.run(
            "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)",
            *(change, times.now(), action, actor, " ".join(filter(None, origins))),
            as_json((links - linked, linked - links)),
        )


def changes(store: Store, limit: int, prefix: str = "") -> list[Json]:
    """The latest first, each with the rules or the summary that it concerns."""
    rows = store.rows(
        """SELECT id, at, action, actor, undone_at FROM journal
        WHERE id BETWEEN ?1 AND ?1 || '~' ORDER BY pk DESC LIMIT ?2""",
        *(prefix, limit),
    )
    return [
        {
            "id": change,
            "at": times.iso(at),
            "action": action,
            "by": actor,
            "undone": undone_at is not None,
            "rules": [_shown(store, step) for step in _steps(store, change)],
            "summary": store.value("SELECT text FROM summaries WHERE change = ?", change),
        }
        for change, at, action, actor, undone_at in rows
    ]


def undo(store: Store, spelling: str) -> Json:
    """Revert a change, unless that would overwrite what has happened to its rules since."""
    with store.transaction():
        change = find(store, spelling)
        steps = _steps(store, change["id"])
        for step in steps:
            _check(store, step)
        for step in steps:
            _revert(store, step)
        links = store.value("SELECT links FROM journal WHERE id = ?", change["id"])
        added, removed = msgspec.json.decode(links, type=tuple[_Links, _Links])
        for said in added.evidence:
            rules.remove_evidence(store, *said)
        for pair in added.overrides:
            rules.remove_override(store, *pair)
        for pair in removed.overrides:
            if all(rules.get(store, rule) for rule in pair):
                rules.set_override(store, *pair)
        store.run("DELETE FROM summaries WHERE change = ?", change["id"])
        store.run("UPDATE journal_rules SET text = NULL WHERE change = ?", change["id"])
        store.run("UPDATE journal SET undone_at = ? WHERE id = ?", times.now(), change["id"])
    return change | {"undone": True}


def were_parted(store: Store, first: Rule, second: Rule) -> bool:
    """Whether the user has undone a merge of these two, which must then not be made again."""
    query = """SELECT 1 FROM journal JOIN journal_rules ON change = id
        WHERE action = ? AND undone_at AND rule IN (?2, ?3) AND
        json_extract(later, '$.superseded_by') IN (?2, ?3)"""
    return bool(store.value(query, MERGED, first.id, second.id))


def drop_older(store: Store, before: int) -> None:
    spared = "action = ? AND undone_at IS NOT NULL"
    store.run(f"DELETE FROM journal WHERE at < ? AND NOT ({spared})", before, MERGED)


def _links(store: Store) -> _Links:
    return _Links(
        set(store.rows("SELECT rule, session, at FROM rule_evidence")),
        set(store.rows("SELECT winner, loser FROM rule_overrides")),
    )


def _steps(store: Store, change: str) -> list[_Step]:
    rows = store.rows(
        "SELECT rule, text, earlier, later FROM journal_rules WHERE change = ?", change
    )
    decode = msgspec.json.Decoder(Rule | None).decode
    return [_Step(rule, text, decode(old), decode(new)) for rule, text, old, new in rows]


def _shown(store: Store, step: _Step) -> Json:
    present = rules.get(store, step.rule)
    return {"id": step.rule, "text": present and present.text, "earlier_text": step.text}


def find(store: Store, spelling: str) -> Json:
    """The change that an ID argument names, if it has not been undone."""
    wanted = storable(spelling).strip().lower()
    found = changes(store, 2, wanted) if wanted else []
    if len(found) != 1:
        problem = "fits several changes" if found else "is no change"
        raise RecallettaError(f"{spelling!r} {problem}.", fix="recalletta maintenance changes")
    if found[0]["undone"]:
        raise RecallettaError("That change has been undone already.")
    return found[0]


def _standing(rule: Rule | None) -> object:
    """Not its text or project: redaction and merging projects change those, and not the rule."""
    return rule and (rule.status, rule.source, rule.stated_at, rule.superseded_by)


def _check(store: Store, step: _Step) -> None:
    present, old = rules.get(store, step.rule), step.earlier
    is_lost = old and not present and not step.text
    is_homeless = old and not present and old.project and not projects.get(store, old.project)
    if _standing(present) != _standing(step.later) or is_lost or is_homeless:
        raise RecallettaError(
            f"Rule {step.rule[:SHORT_ID]} has changed since. Nothing was undone.",
            fix="undo later changes first, or use `recalletta confirm`, `reject` or `correct`",
        )


def _revert(store: Store, step: _Step) -> None:
    present = rules.get(store, step.rule)
    if not step.earlier:
        rules.delete(store, step.rule)
    elif present:
        text = step.text or present.text
        rules.save(store, replace(step.earlier, text=text, project=present.project))
    else:  # with its old date, it would age out again at once
        rules.save(store, replace(step.earlier, text=step.text, stated_at=times.now()))
