"""The store as a stream of changes: reading them out, and applying those from elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from recalletta.config import Config
from recalletta.model import Change, Message, Project, Scrub, Session, Tombstone
from recalletta.store import erasure, messages, projects, redaction, sessions, taught
from recalletta.store.database import Store
from recalletta.text import storable


def read(store: Store, kind: str, ref: int) -> Change | None:
    """The present form of what an outbox item refers to."""
    found: Sequence[Change]
    match kind:
        case "message":
            return messages.by_key(store, ref)
        case "session":
            found = sessions.select(store, "pk = ?", ref)
        case "project":
            found = projects.select(store, "pk = ?", ref)
        case "scrub":
            found = redaction.scrubs(store, "pk = ?", ref)
        case _:
            found = _tombstones(store, "pk = ?", ref)
    return found[0] if found else None


def _tombstones(store: Store, condition: str = "TRUE", *values: object) -> list[Tombstone]:
    ids = store.column(f"SELECT id FROM tombstones WHERE {condition}", *values)
    return [Tombstone(id=session) for session in ids]


def dump(
    store: Store, chosen: list[Session], *, is_whole: bool, project: str | None
) -> Iterator[Change | taught.Record]:
    """What recreates these sessions; if `is_whole`, the rest of a project, or of the store, too."""
    everything = is_whole and project is None
    if everything:
        yield from _tombstones(store)
        yield from redaction.scrubs(store)
    used = {session.project for session in chosen} | {project}
    yield from (known for known in projects.select(store) if everything or known.id in used)
    for session in chosen:
        yield session
        yield from messages.in_order(store, session.id, retracted_too=True)
    if is_whole:
        yield from taught.dump(store, project, {session.id for session in chosen})


class Receiver:
    """Applies changes in the order of `dump`. They are redacted again, and tombstones hold."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._config = store, config
        self._project_ids: dict[str, str] = {}  # theirs: ours, where an alias shows them to be one
        self.sessions: set[str] = set()  # that gained messages
        self.messages = 0
        self.knowledge = 0  # rules, entries and pins

    def apply(self, changes: Iterable[Change | taught.Record]) -> None:
        store = self._store
        with store.transaction():
            for session, run in groupby(changes, lambda c: getattr(c, "session", None)):
                if session:
                    self._messages(session, [m for m in run if isinstance(m, Message)])
                    continue
                for change in run:
                    match change:
                        case Tombstone():
                            erasure.forget_sessions(store, [change.id])
                        case Scrub():
                            erasure.add_scrub(store, change)
                        case Project():
                            self._project(change)
                        case Session():
                            self._session(change)
                        case taught.Rule() | taught.Entry() | taught.Pin() | taught.Erased():
                            redact = redaction.current(store, self._config).text
                            self.knowledge += taught.apply(store, change, self._project_ids, redact)

    def _project(self, theirs: Project) -> None:
        aliased = "id = ? OR id IN (SELECT project FROM aliases WHERE alias = ?)"
        lookups = (
            projects.select(self._store, aliased, theirs.id, a) for a in theirs.aliases or [""]
        )
        ours = next((found[0] for found in lookups if found), None)
        self._project_ids[theirs.id] = (ours or theirs).id
        if ours is None:
            projects.save(self._store, theirs)
        elif theirs.revision > ours.revision or not set(theirs.aliases) <= set(ours.aliases):
            merged = replace(
                ours,
                aliases=[*ours.aliases, *theirs.aliases],
                local_only=ours.local_only or theirs.local_only,
                isolated=ours.isolated or theirs.isolated,
            )
            projects.save(self._store, merged)

    def _session(self, theirs: Session) -> None:
        store = self._store
        ours = sessions.get(store, theirs.id)
        if sessions.is_forgotten(store, theirs) or (ours and ours.revision >= theirs.revision):
            return
        project = self._project_ids.get(theirs.project, theirs.project)
        if not projects.get(store, project):
            projects.save(store, Project(id=project, name="unknown"))
        cleaned = redaction.current(store, self._config).session(replace(theirs, project=project))
        sessions.save(store, cleaned)

    def _messages(self, session_id: str, received: list[Message]) -> None:
        if not (session := sessions.get(self._store, session_id)):
            return
        rules = redaction.current(self._store, self._config)
        cleaned = (rules.message(replace(m, text=storable(m.text))) for m in received)
        if added := messages.put(self._store, session, cleaned, None):
            self.sessions.add(session.id)
            self.messages += added
