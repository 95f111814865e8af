"""Forgetting, from choosing what goes to telling the service: for `forget` and the dashboard."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from recalletta import paths
from recalletta.actions import daemon_control, forget_leftovers
from recalletta.actions.forget_leftovers import Leftovers
from recalletta.capture import refresh_derived
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Scrub, Session, stable_id
from recalletta.redact import forgotten
from recalletta.search.index import Index, Progress
from recalletta.store import (
    database,
    erasure,
    file_erasure,
    outbox,
    project_contents,
    projects,
    sessions,
    text_occurrences,
)
from recalletta.store.database import Store
from recalletta.store.text_occurrences import Excerpt
from recalletta.text import plural

_NOTHING = "Nothing stored matches that, so nothing was forgotten."


@dataclass
class Choice:
    """What `carry_out` will erase."""

    sessions: list[Session]
    notes: list[str] = field(default_factory=list)
    alters_orders: bool = False  # active rules or pinned text, which only the user may change

    def __post_init__(self) -> None:
        if owners := ", ".join(sorted({s.owner for s in self.sessions if s.owner})):
            self.notes.append(f"What {owners} shared goes for you alone: its owner keeps it.")

    def erase(self, store: Store) -> None:
        raise NotImplementedError


@dataclass(kw_only=True)
class SessionChoice(Choice):
    """Sessions and, with `everything`, the rest of their project."""

    rest: Leftovers | None = None  # None unless a whole project was chosen
    everything: bool = False

    def __str__(self) -> str:
        parts = self.rest.parts() if self.rest and self.everything else []
        return _listed([plural(len(self.sessions), "session"), *parts])

    def fingerprint(self) -> str:
        """Differs whenever other things would be erased."""
        rest = ["all", *self.rest.ids()] if self.rest and self.everything else []
        return stable_id(*(session.id for session in self.sessions), *rest)

    def staying(self) -> str:
        """Says what stays of the project, or is empty."""
        parts = self.rest.parts() if self.rest and not self.everything else []
        return f"What stays of the project: {_listed(parts)}." if parts else ""

    def erase(self, store: Store) -> None:
        with store.transaction():
            erasure.forget_sessions(store, [session.id for session in self.sessions])
            if self.rest and self.everything:
                self.rest.erase(store)


@dataclass(kw_only=True)
class TextChoice(Choice):
    """A string, and the places on this machine that hold it."""

    scrubs: list[Scrub]
    is_plain: bool
    any_case: bool
    others: int
    files: list[str]
    excerpts: list[Excerpt]
    other_cases: dict[str, int]  # each spelling besides the typed one, with its count

    def __str__(self) -> str:
        places = [plural(len(self.sessions), "session")]
        if self.others:
            places.append(f"{plural(self.others, 'other place')} (such as rules and entries)")
        if self.files:
            places.append(f"{plural(len(self.files), 'file')} of ours")
        if not (self.sessions or self.others or self.files):
            return "that text"
        return f"that text in {_listed(places)}"

    def matching(self) -> str:
        """Says how the string is matched."""
        where = "as a whole word" if self.is_plain else "anywhere, also inside longer text"
        case = "in any letter case" if self.any_case else "only in the letter case that you gave"
        return f"It matches {where}, {case}."

    def offer(self) -> str:
        """Names the other letter cases. Only plain words are quoted: the rest may be passwords."""
        if not self.is_plain:
            return plural(sum(self.other_cases.values()), "place")
        return ", ".join(f"{text} ({count:,})" for text, count in self.other_cases.items())

    def erase(self, store: Store) -> None:
        with store.transaction():
            for scrub in self.scrubs:
                erasure.add_scrub(store, scrub)


@dataclass
class Outcome:
    service: str | None  # `erased`, `queued`, `outdated`, or None without a login
    notes: list[str]


def of_sessions(
    store: Store, ids: Iterable[str], scope: sessions.Scope, *, everything: bool = False
) -> SessionChoice:
    """The named sessions, or those in scope. `everything` adds the rest of a whole project."""
    named = [*ids]
    project = scope.project if not named and scope.ended_before is None else None
    if everything and not project:
        raise UsageError("Erasing everything needs a project, and takes no session or date.")
    chosen = sessions.choose(store, named, scope)
    chosen_ids = {session.id for session in chosen}
    rest = forget_leftovers.find(store, project, chosen_ids) if project else None
    choice = SessionChoice(
        chosen,
        [*rest.notes] if rest else [],
        alters_orders=everything or project_contents.has_pin(store, chosen_ids),
        rest=rest,
        everything=everything,
    )
    if not chosen and (staying := choice.staying()):
        raise RecallettaError(
            f"That project has no sessions here, so nothing was forgotten. {staying}",
            fix="erase all of it, with --all or the dashboard's box",
        )
    if not chosen and not (rest and everything and (rest.parts() or rest.is_service_unknown)):
        raise RecallettaError(" ".join([*choice.notes, _NOTHING]))
    return choice


def of_text(store: Store, secret: str, *, any_case: bool = True) -> TextChoice:
    """The scrubs for a string, and the places on this machine that hold it.

    The service is not asked, since even a hash should not leave before the user agrees.
    """
    scrubs = forgotten.make_scrubs(secret, any_case=any_case)
    finder, is_plain = forgotten.Finder(scrubs), forgotten.is_plain(secret)
    found = text_occurrences.find(store, finder, hide_matches=not is_plain)
    holding_files = [path.name for path in file_erasure.holding(finder)]
    notes = []
    if any(finder.is_in(part) for p in projects.select(store) for part in (p.name, *p.aliases)):
        notes.append("That text also names a project's folder or remote, which stays known by it.")
    if paths.SETUP_FILE in holding_files:
        notes.append("The path of a settings file that we edited stays while that file exists.")
    if not (found.sessions or found.others or holding_files):
        if not _may_be_elsewhere(store):
            raise RecallettaError(" ".join([*notes, _NOTHING]))
        notes.append(
            "That text was not found here, so check its spelling. It still goes from the service, "
            "assistants' memories, your other machines and our backups."
        )
    for session in found.sessions:  # a title may hold the string, whole or cut short
        blank(session)
    as_typed = forgotten.Finder(forgotten.make_scrubs(secret, any_case=False))
    is_pinned = project_contents.has_pin(store, (session.id for session in found.sessions))
    return TextChoice(
        found.sessions,
        notes,
        alters_orders=is_pinned or text_occurrences.is_in_orders(store, finder),
        scrubs=scrubs,
        is_plain=is_plain,
        any_case=any_case,
        others=found.others,
        files=holding_files,
        excerpts=found.excerpts,
        other_cases={s: n for s, n in found.spellings.most_common() if not as_typed.is_in(s)},
    )


def blank(session: Session) -> None:
    """Clear a session's own words, for a list that must not show them."""
    session.title, session.cwd, session.branch = "", "", None
    session.commit, session.tags = None, []


def _may_be_elsewhere(store: Store) -> bool:
    """Whether there are copies that we cannot search: on a service, or in old databases."""
    has_account = outbox.is_open(store) or store.get("former_accounts")
    backups = store.path.parent.glob(f"{store.path.name}.backup-*")
    return bool(has_account or any(backups) or database.damaged_folders())


def _listed(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def carry_out(store: Store, config: Config, choice: Choice, progress: Progress | None) -> Outcome:
    choice.erase(store)
    outcome = finish(store, config, progress)
    is_word = isinstance(choice, TextChoice) and choice.is_plain
    if is_word and outcome.service == "erased" and forget_leftovers.is_service_outdated(store):
        stays = (
            "It is erased here, but the service is too old to erase whole words. "
            "Upgrade the service, then forget the text again."
        )
        return Outcome("outdated", [*outcome.notes, stays])
    return outcome


def finish(store: Store, config: Config, progress: Progress | None) -> Outcome:
    """Erase what is derived, then tell the service."""
    notes = []
    if not refresh_derived.settle(store, config, Index(), refresh_derived.PATIENCE, progress):
        notes.append(refresh_derived.UNFINISHED)
    if not outbox.is_open(store):
        return Outcome(None, notes)
    from recalletta.sync import uploader

    report = uploader.push(store, only_deletions=True)
    daemon_control.wake()
    if store.value("SELECT 1 FROM outbox WHERE rank = ?", outbox.DELETIONS):
        cause = report.error or "The service refused it."
        queued = f"{cause} It is erased here; the service's turn is queued (`recalletta sync`)."
        return Outcome("queued", [*notes, queued])
    return Outcome("erased", notes)
