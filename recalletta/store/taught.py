"""What the user has taught, as records of an export: rules, entries, pins and their deletions."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from recalletta.model import Count, Id
from recalletta.store import erasure, kb, rules
from recalletta.store.database import Store, placeholders
from recalletta.text import printable, storable

_NAME = r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*"  # so that no path leads out of a folder
_TOMBSTONES = {"rules": "rule_tombstones", "entries": "entry_tombstones"}


class _Record(Struct, tag_field="kind"):
    pass


class Rule(_Record, tag="rule"):
    rule: rules.Rule
    evidence: list[rules.Evidence]
    overrides: list[Id]


class Entry(_Record, tag="entry"):
    id: Id
    project: Id | None
    path: Annotated[str, Meta(pattern=rf"^(?:{_NAME}/)*{_NAME}\.md\Z", max_length=220)]
    versions: Annotated[list[kb.Version], Meta(min_length=1)]  # the current one last


class Pin(_Record, tag="pin"):
    id: Id
    pinned: bool
    revision: Count


class Erased(_Record, tag="erased"):
    id: Id
    of: Literal["rules", "entries"]


Record = Rule | Entry | Pin | Erased


def dump(store: Store, project: str | None, sessions: Collection[str]) -> Iterator[Record]:
    """One project's records, or with None all of them. Pins go with what they pin."""
    within = "(?1 IS NULL OR project = ?1)"
    if project is None:
        for rule in store.column("SELECT id FROM rule_tombstones"):
            yield Erased(rule, "rules")
        for erased in store.column("SELECT id FROM entry_tombstones"):
            yield Erased(erased, "entries")
    for rule in reversed(rules.select(store, within, project)):
        losers = store.column("SELECT loser FROM rule_overrides WHERE winner = ?", rule.id)
        yield Rule(rule, rules.evidence(store, rule.id), losers)
    entries = {entry.id: entry for entry in reversed(kb.select(store, within, project))}
    for entry in entries.values():
        yield Entry(entry.id, entry.project, entry.path, kb.versions(store, entry)[::-1])
    for target, pinned, revision in store.rows("SELECT id, pinned, revision FROM pins"):
        if target in entries or target in sessions:
            yield Pin(target, bool(pinned), revision)


def apply(
    store: Store, record: Record, projects: Mapping[str, str], redact: Callable[[str], str]
) -> bool:
    """Take in a record, unless it is known or was erased. `projects` maps its ids to ours."""

    def clean(text: str) -> str:
        return redact(storable(text))

    def ours(project: str | None) -> str | None:
        return project and projects.get(project, project)

    match record:
        case Rule(rule):
            text = clean(" ".join(printable(clean(rule.text)).split()))  # one line, as it is given
            file = rule.file and clean(rule.file)
            rule = replace(rule, project=ours(rule.project), text=text, file=file)
            said = [e._replace(quote=clean(e.quote)) for e in record.evidence]
            return _rule(store, Rule(rule, said, record.overrides))
        case Entry():
            versions = [replace(version, text=clean(version.text)) for version in record.versions]
            path = kb.redacted_path(record.path, clean)
            return _entry(store, Entry(record.id, ours(record.project), path, versions))
        case Pin(target, pinned, revision):
            known = store.value("SELECT revision FROM pins WHERE id = ?", target) or 0
            return known < revision and kb.set_pin(store, target, pinned)
        case Erased(target, table):
            store.run(f"INSERT OR IGNORE INTO {_TOMBSTONES[table]} (id) VALUES (?)", target)
            if was_here := store.run(f"DELETE FROM {table} WHERE id = ?", target).rowcount:
                erasure.schedule_purge(store, was_indexed=False)
            return bool(was_here)


def _is_erased(store: Store, table: str, target: str | None) -> bool:
    return bool(store.value(f"SELECT 1 FROM {table} WHERE id = ?", target))


def _rule(store: Store, record: Rule) -> bool:
    rule, known = record.rule, rules.get(store, record.rule.id)
    said = [e for e in record.evidence if not _is_erased(store, "tombstones", e.session)]
    is_forgotten = not (rule.confirmed_at or said) and _is_erased(store, "tombstones", rule.session)
    if is_forgotten or _is_erased(store, "rule_tombstones", rule.id):
        return False
    if known and known.revision >= rule.revision:
        return False
    rules.save(store, rule)
    store.run("UPDATE rules SET revision = ? WHERE id = ?", rule.revision, rule.id)  # not an edit
    for evidence in said:
        rules.add_evidence(store, rule.id, evidence)
    for loser in record.overrides:
        rules.set_override(store, rule.id, loser)
    return True


def _entry(store: Store, record: Entry) -> bool:
    """Versions that we lack are added after ours. The one written last becomes current."""
    held = "SELECT 1 FROM versions WHERE id = ?"
    new = {v.id: v for v in record.versions if not store.value(held, v.id)}
    if not new or _is_erased(store, "entry_tombstones", record.id):
        return False
    known = next(iter(kb.select(store, "id = ?", record.id)), None)
    versions = [*new.values()]
    if known and known.version.at > versions[-1].at:
        versions.append(replace(known.version, id=kb.new_id(), parent=known.version.id))
    for number, version in enumerate(versions, known.version.number + 1 if known else 1):
        row = record.id, *astuple(replace(version, number=number))
        columns = "entry, id, parent, number, author, at, text"
        store.run(f"INSERT INTO versions ({columns}) VALUES ({placeholders(row)})", *row)
    store.run(
        """INSERT INTO entries (id, path, folded, head, revision) VALUES (?1, ?1, ?1, ?2, 0)
        ON CONFLICT (id) DO UPDATE SET head = ?2, terms = NULL""",
        *(record.id, versions[-1].id),
    )
    if not known:
        kb.move(store, kb.select(store, "id = ?", record.id)[0], record.project, record.path)
    return True
