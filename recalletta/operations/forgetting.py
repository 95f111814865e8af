"""Forgetting, from choosing what goes to telling the service: for `forget` and the dashboard."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from recalletta import redact
from recalletta.capture import upkeep
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Scrub, Session
from recalletta.operations import control
from recalletta.search.index import Index, Progress
from recalletta.store import erasure, outbox, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.text import plural


@dataclass
class Choice:
    """Sessions to erase or, with `scrubs`, the sessions and other places that hold a string."""

    sessions: list[Session]
    scrubs: list[Scrub] = field(default_factory=list)
    others: int = 0
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.sessions or self.others):
            nothing = "Nothing stored matches that, so nothing was forgotten."
            raise RecallettaError(" ".join([*self.notes, nothing]))
        if owners := ", ".join(sorted({s.owner for s in self.sessions if s.owner})):
            self.notes.append(f"What {owners} shared goes for you alone: its owner keeps it.")

    def __str__(self) -> str:
        what = "that text in " * bool(self.scrubs) + plural(len(self.sessions), "session")
        others = f" and {plural(self.others, 'other place')}, such as rules and entries"
        return what + others * bool(self.others)


@dataclass
class Outcome:
    service: str | None  # `erased`, `queued`, or None without a login
    notes: list[str]


def of_sessions(store: Store, ids: Iterable[str], scope: sessions.Scope) -> Choice:
    return Choice(sessions.choose(store, [*ids], scope))


def of_text(store: Store, secret: str) -> Choice:
    """The scrubs for a string, whichever way its lines end, and the places that hold it."""
    plain = secret.replace("\r\n", "\n")
    spellings = {secret, plain, plain.replace("\n", "\r\n")}
    scrubs = [redact.make_scrub(spelling) for spelling in spellings]
    notes = []
    if any(secret in part for p in projects.select(store) for part in (p.name, *p.aliases)):
        notes.append("That text also names a project's folder or remote, which stays known by it.")
    holding = redaction.sessions_holding(store, spellings)
    for session in holding:  # a title may hold the string, whole or cut short
        session.title, session.cwd, session.branch = "", "", None
        session.commit, session.tags = None, []
    return Choice(holding, scrubs, redaction.other_places_holding(store, spellings), notes)


def carry_out(store: Store, config: Config, choice: Choice, progress: Progress | None) -> Outcome:
    for scrub in choice.scrubs:
        erasure.add_scrub(store, scrub)
    if not choice.scrubs:
        erasure.forget_sessions(store, [session.id for session in choice.sessions])
    return finish(store, config, progress)


def finish(store: Store, config: Config, progress: Progress | None) -> Outcome:
    """Erase what is derived, then tell the service."""
    notes = []
    if not upkeep.settle(store, config, Index(), upkeep.PATIENCE, progress):
        notes.append(upkeep.UNFINISHED)
    if not outbox.is_open(store):
        return Outcome(None, notes)
    from recalletta.sync import uploader

    report = uploader.push(store, only_deletions=True)
    control.wake()
    if store.value("SELECT 1 FROM outbox WHERE rank = ?", outbox.DELETIONS):
        cause = report.error or "The service refused it."
        queued = f"{cause} It is erased here; the service's turn is queued (`recalletta sync`)."
        return Outcome("queued", [*notes, queued])
    return Outcome("erased", notes)
