"""Stored rows read out as changes, for an upload or an export."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import asdict, replace

from recalletta.model import (
    Change,
    Entry,
    Erased,
    Mail,
    Pin,
    Quote,
    Rule,
    Session,
    Tombstone,
    Version,
)
from recalletta.store import merged_projects, messages, outbox, projects, redaction, rules, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.privacy.upload_filter import UploadFilter, Verdict

MAIL_COLUMNS = Mail.__struct_fields__


def read_queued(store: Store, kind: str, ref: int) -> Change | None:
    """Return the present form of the row that an outbox item refers to, or None if the row is gone.

    A rule comes without its quotes of sessions that may not be uploaded.
    """
    found: Sequence[Change]
    match kind:
        case "message":
            return messages.get_by_primary_key(store, ref)
        case "session":
            found = sessions.select(store, "pk = ?", ref)
        case "project" | "merge":
            project = store.value(f"SELECT id FROM {kind}s WHERE pk = ?", ref)
            return projects.get_as_change(store, project) if project else None
        case "rule":
            upload_filter = outbox.make_upload_filter(store)
            found = [
                _strip_private_quotes(rule, upload_filter)
                for rule in select_rules(store, "pk = ?", ref)
            ]
        case "scrub":
            found = redaction.select_scrubs(store, "pk = ?", ref)
        case "choice":
            found = account_choices.select(store, "pk = ?", ref)
        case "tombstone":
            found = _select_tombstones(store, "pk = ?", ref)
        case "erased rule" | "erased entry":
            found = _select_erased(store, kind.split()[1], "pk = ?", ref)
        case _:
            found = _SELECT_BY_KIND[kind](store, "pk = ?", ref)
    return found[0] if found else None


def _select_tombstones(store: Store, condition: str = "TRUE", *values: object) -> list[Tombstone]:
    """Return the session tombstones that match an SQL condition, as changes."""
    ids = store.column(f"SELECT id FROM tombstones WHERE {condition}", *values)
    return [Tombstone(id=session) for session in ids]


def export_changes(
    store: Store, chosen_sessions: list[Session], *, is_whole: bool, project: str | None
) -> Iterator[Change]:
    """Yield the changes that recreate these sessions and their projects.

    With `is_whole`, also yield the rules, entries and pins of `project`. If that is None, yield
    those of the whole store, with all projects and deletions.
    """
    everything = is_whole and project is None
    if everything:
        yield from _select_tombstones(store)
        yield from redaction.select_scrubs(store)
        yield from _select_erased(store, "rule")
        yield from _select_erased(store, "entry")
    used = {session.project for session in chosen_sessions} | {project}
    for known in dict.fromkeys(
        p.id for p in (*projects.select(store), *merged_projects.select(store))
    ):
        is_wanted = everything or merged_projects.survivor_id(store, known) in used
        is_wanted &= not projects.is_share_only(store, known)
        if is_wanted and (change := projects.get_as_change(store, known)):
            yield change
    for session in chosen_sessions:
        yield session
        yield from messages.iter_in_order(store, session.id, retracted_too=True)
    if is_whole:
        yield from _export_knowledge(store, project, {session.id for session in chosen_sessions})


def select_rules(store: Store, condition: str, *values: object) -> list[Rule]:
    """Return the rules that match an SQL condition as changes, with their quotes and overrides."""
    losers = "SELECT loser FROM rule_overrides WHERE winner = ? ORDER BY loser"
    return [
        Rule(
            **asdict(row),
            evidence=[Quote(*evidence) for evidence in rules.list_evidence(store, row.id)],
            evidence_revision=store.value(
                "SELECT evidence_revision FROM rules WHERE id = ?", row.id
            ),
            overrides=store.column(losers, row.id),
        )
        for row in reversed(rules.select(store, condition, *values))
    ]


def _strip_private_quotes(rule: Rule, upload_filter: UploadFilter) -> Rule:
    """Return a rule without its quotes of, or its reference to, sessions that may not be uploaded."""
    quotes = [
        quote
        for quote in rule.evidence
        if upload_filter.check_session(quote.session) == Verdict.ALLOWED
    ]
    is_private = rule.session and upload_filter.check_session(rule.session) in (
        Verdict.BLOCKED,
        Verdict.NEVER,
    )
    return replace(rule, evidence=quotes, session=None if is_private else rule.session)


def select_entries(store: Store, condition: str, *values: object) -> list[Entry]:
    """Return the entries that match an SQL condition as changes, each with the path that it was
    saved with, not one suffixed after a clash.
    """
    query = f"SELECT id, project, wanted, placed FROM entries WHERE {condition} ORDER BY pk"
    return [
        Entry(id=entry, project=project, path=path, revision=revision)
        for entry, project, path, revision in store.rows(query, *values)
    ]


def select_versions(store: Store, condition: str, *values: object) -> list[Version]:
    """Return the entry versions that match an SQL condition, as changes."""
    columns = "id, entry, parents, author, at, text"
    query = f"SELECT {columns} FROM versions WHERE {condition} ORDER BY number"
    return [
        Version(id=version, entry=entry, parents=parents.split(), author=author, at=at, text=text)
        for version, entry, parents, author, at, text in store.rows(query, *values)
    ]


def select_pins(store: Store, condition: str, *values: object) -> list[Pin]:
    """Return the pins that match an SQL condition as changes, including unpinned ones."""
    rows = store.rows(f"SELECT id, pinned, revision FROM pins WHERE {condition}", *values)
    return [Pin(id=pin, pinned=bool(pinned), revision=revision) for pin, pinned, revision in rows]


def select_mail(store: Store, condition: str, *values: object) -> list[Mail]:
    """Return the mail that matches an SQL condition, as changes."""
    query = f"SELECT {', '.join(MAIL_COLUMNS)} FROM mail WHERE {condition} ORDER BY pk"
    return [Mail(**dict(zip(MAIL_COLUMNS, row, strict=True))) for row in store.rows(query, *values)]


def _select_erased(store: Store, of: str, condition: str = "TRUE", *values: object) -> list[Erased]:
    """Return the tombstones of "rule"s or of "entry"s that match an SQL condition, as changes."""
    ids = store.column(f"SELECT id FROM {of}_tombstones WHERE {condition}", *values)
    return [Erased(id=target, of="rule" if of == "rule" else "entry") for target in ids]


def _export_knowledge(
    store: Store, project: str | None, session_ids: Collection[str]
) -> Iterator[Change]:
    """Yield a project's rules and own entries, or with None all, and the pins on those entries and
    these sessions.
    """
    within = "(?1 IS NULL OR project = ?1)"
    yield from select_rules(store, within, project)
    found = {
        entry.id: entry for entry in select_entries(store, f"{within} AND owner IS NULL", project)
    }
    for entry in found.values():
        yield entry
        yield from select_versions(store, "entry = ?", entry.id)
    yield from (
        pin for pin in select_pins(store, "TRUE") if pin.id in found or pin.id in session_ids
    )


_SELECT_BY_KIND: dict[str, Callable[[Store, str, int], Sequence[Change]]] = {
    "entry": select_entries,
    "version": select_versions,
    "pin": select_pins,
    "mail": select_mail,
}
