"""Rules, entries, pins and mail as changes: reading them out of their tables."""

from collections.abc import Collection, Iterator

from msgspec.structs import asdict, replace

from recalletta.model import Change, Entry, Erased, Mail, Pin, Quote, Rule, Version
from recalletta.store import rules as rule_rows
from recalletta.store.database import Store
from recalletta.store.privacy.upload_filter import Gate, Verdict

MAIL = Mail.__struct_fields__


def rules(store: Store, condition: str, *values: object) -> list[Rule]:
    losers = "SELECT loser FROM rule_overrides WHERE winner = ? ORDER BY loser"
    return [
        Rule(
            **asdict(row),
            evidence=[Quote(*said) for said in rule_rows.evidence(store, row.id)],
            evidence_revision=store.value(
                "SELECT evidence_revision FROM rules WHERE id = ?", row.id
            ),
            overrides=store.column(losers, row.id),
        )
        for row in reversed(rule_rows.select(store, condition, *values))
    ]


def sendable(rule: Rule, gate: Gate) -> Rule:
    """A rule less what it has from sessions that stay on this machine."""
    said = [quote for quote in rule.evidence if gate.session(quote.session) == Verdict.GOES]
    is_private = rule.session and gate.session(rule.session) in (Verdict.HELD, Verdict.STAYS)
    return replace(rule, evidence=said, session=None if is_private else rule.session)


def entries(store: Store, condition: str, *values: object) -> list[Entry]:
    query = f"SELECT id, project, wanted, placed FROM entries WHERE {condition} ORDER BY pk"
    return [
        Entry(id=entry, project=project, path=path, revision=revision)
        for entry, project, path, revision in store.rows(query, *values)
    ]


def versions(store: Store, condition: str, *values: object) -> list[Version]:
    columns = "id, entry, parents, author, at, text"
    query = f"SELECT {columns} FROM versions WHERE {condition} ORDER BY number"
    return [
        Version(id=version, entry=entry, parents=parents.split(), author=author, at=at, text=text)
        for version, entry, parents, author, at, text in store.rows(query, *values)
    ]


def pins(store: Store, condition: str, *values: object) -> list[Pin]:
    rows = store.rows(f"SELECT id, pinned, revision FROM pins WHERE {condition}", *values)
    return [Pin(id=pin, pinned=bool(pinned), revision=revision) for pin, pinned, revision in rows]


def mail(store: Store, condition: str, *values: object) -> list[Mail]:
    query = f"SELECT {', '.join(MAIL)} FROM mail WHERE {condition} ORDER BY pk"
    return [Mail(**dict(zip(MAIL, row, strict=True))) for row in store.rows(query, *values)]


def erased(store: Store, of: str, condition: str = "TRUE", *values: object) -> list[Erased]:
    ids = store.column(f"SELECT id FROM {of}_tombstones WHERE {condition}", *values)
    return [Erased(id=target, of="rule" if of == "rule" else "entry") for target in ids]


def dump(store: Store, project: str | None, sessions: Collection[str]) -> Iterator[Change]:
    """One project's knowledge, or with None all of it. Pins go with what they pin."""
    within = "(?1 IS NULL OR project = ?1)"
    yield from rules(store, within, project)
    found = {entry.id: entry for entry in entries(store, f"{within} AND owner IS NULL", project)}
    for entry in found.values():
        yield entry
        yield from versions(store, "entry = ?", entry.id)
    yield from (pin for pin in pins(store, "TRUE") if pin.id in found or pin.id in sessions)
