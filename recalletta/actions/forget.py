"""Forgetting sessions, projects and strings: selecting what goes, erasing it, telling the service."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from recalletta import config as settings
from recalletta import paths
from recalletta.actions import daemon_control, forget_leftovers
from recalletta.actions.forget_leftovers import Leftovers
from recalletta.capture import refresh_derived
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import agent_notes
from recalletta.model import Scrub, Session, stable_id
from recalletta.redact import forgotten
from recalletta.search.index import Index, Progress
from recalletta.store import (
    background_import,
    database,
    erasure,
    file_erasure,
    outbox,
    project_contents,
    projects,
    sessions,
    sync_state,
    text_occurrences,
)
from recalletta.store.database import Store
from recalletta.store.text_occurrences import Excerpt
from recalletta.text import plural

_STILL_IMPORTING = (
    "Earlier sessions are still being imported. Forgetting stops that, so that it brings no more "
    "of these. `recalletta import` reads all the rest."
)
_NOT_IMPORTED_YET = (
    "That text is not stored yet. It is kept out of the sessions still to be imported."
)
_NO_MATCH = "Nothing stored matches that, so nothing was forgotten."


@dataclass
class Selection:
    """What a `forget` will erase, with remarks to show the user first. `str()` describes it."""

    sessions: list[Session]
    notes: list[str] = field(default_factory=list)
    alters_instructions: bool = False  # active rules or pinned text, which only the user may change

    def __post_init__(self) -> None:
        """If any session is a teammate's, add a note that it is erased only for this user."""
        if owners := ", ".join(sorted({s.owner for s in self.sessions if s.owner})):
            self.notes.append(f"What {owners} shared goes for you alone: its owner keeps it.")

    def erase(self, store: Store) -> None:
        """Erase the selection from the store's tables only. Each subclass implements this."""
        raise NotImplementedError


@dataclass(kw_only=True)
class SessionSelection(Selection):
    """Sessions to forget and, with `everything`, the rest of their project."""

    leftovers: Leftovers | None = None  # None unless a whole project was chosen
    everything: bool = False
    stops_import: bool = False  # the background import could bring more of what was chosen

    def __str__(self) -> str:
        """Return the number of sessions in words and, with `everything`, the counts of what else
        goes.
        """
        parts = self.leftovers.describe_counts() if self.leftovers and self.everything else []
        return _join_with_and([plural(len(self.sessions), "session"), *parts])

    def fingerprint(self) -> str:
        """Return a hash of the ids to erase, which shows whether the selection has changed."""
        rest = ["all", *self.leftovers.list_ids()] if self.leftovers and self.everything else []
        return stable_id(*(session.id for session in self.sessions), *rest)

    def describe_leftovers(self) -> str:
        """Return a sentence on what stays of the project, or an empty string if nothing does."""
        parts = self.leftovers.describe_counts() if self.leftovers and not self.everything else []
        return f"What stays of the project: {_join_with_and(parts)}." if parts else ""

    def erase(self, store: Store) -> None:
        """Erase the sessions and, with `everything`, the rest of the project, in one transaction.

        That also ends a background import which could bring more of them.
        """
        from recalletta.rules import from_history  # slow to load

        ids = [session.id for session in self.sessions]
        with store.transaction():
            from_history.reword_before_forgetting(store, ids)
            erasure.erase_sessions(store, ids)
            if self.leftovers and self.everything:
                self.leftovers.erase(store)
            if self.stops_import:
                background_import.PENDING.delete(store)


@dataclass(kw_only=True)
class TextSelection(Selection):
    """A string to forget, and the places on this machine that contain it."""

    scrubs: list[Scrub]
    is_plain: bool  # ordinary words, which match only as whole words
    any_case: bool
    others: int  # matches outside sessions, such as in rules and entries
    files: list[str]
    excerpts: list[Excerpt]
    other_cases: dict[str, int]  # the string in each other letter case, with its count

    def __str__(self) -> str:
        """Return "that text", with the numbers of sessions, other places and files that contain it."""
        places = [plural(len(self.sessions), "session")]
        if self.others:
            places.append(f"{plural(self.others, 'other place')} (such as rules and entries)")
        if self.files:
            places.append(f"{plural(len(self.files), 'file')} of ours")
        if not (self.sessions or self.others or self.files):
            return "that text"
        return f"that text in {_join_with_and(places)}"

    def describe_matching(self) -> str:
        """Return a sentence on how the string is matched: as a word or anywhere, and in which case."""
        where = "as a whole word" if self.is_plain else "anywhere, also inside longer text"
        case = "in any letter case" if self.any_case else "only in the letter case that you gave"
        return f"It matches {where}, {case}."

    def describe_other_cases(self) -> str:
        """Return the string's other letter cases with their counts, or only their total count.

        Only plain words are quoted, since any other string may be a password.
        """
        if not self.is_plain:
            return plural(sum(self.other_cases.values()), "place")
        return ", ".join(f"{text} ({count:,})" for text, count in self.other_cases.items())

    def erase(self, store: Store) -> None:
        """Store the string's scrubs, which remove it from stored text and keep it out in future."""
        with store.transaction():
            for scrub in self.scrubs:
                erasure.add_scrub(store, scrub)


@dataclass
class ForgetResult:
    """How far a `forget` got on the service, and remarks on what is not erased yet."""

    service: str | None  # `erased`, `queued`, `outdated`, or None without a login
    notes: list[str]


def select_sessions(
    store: Store, ids: Iterable[str], scope: sessions.Scope, *, everything: bool = False
) -> SessionSelection:
    """Select the sessions with these ids, or else those in `scope`, with their subagents.

    Nothing is erased yet. For a whole project, its rules and entries are listed too, asking the
    service if logged in, and `everything` selects them as well. Raise if nothing matches, or
    `everything` is given without a whole project.
    """
    named = [*ids]
    project = scope.project if not named and scope.ended_before is None else None
    if everything and not project:
        raise UsageError("Erasing everything needs a project, and takes no session or date.")
    chosen = sessions.resolve_with_subagents(store, named, scope)
    chosen_ids = {session.id for session in chosen}
    leftovers = forget_leftovers.find(store, project, chosen_ids) if project else None
    selection = SessionSelection(
        chosen,
        [*leftovers.notes] if leftovers else [],
        alters_instructions=everything or project_contents.any_pinned(store, chosen_ids),
        leftovers=leftovers,
        everything=everything,
    )
    if not named and background_import.PENDING.get(store):
        if not chosen:
            raise RecallettaError(
                "No such session is stored yet, but earlier sessions are still being imported. "
                "Nothing was forgotten.",
                fix="run `recalletta import`, then this again",
            )
        selection.stops_import = True
        selection.notes.append(_STILL_IMPORTING)
    if not chosen and (staying := selection.describe_leftovers()):
        raise RecallettaError(
            f"That project has no sessions here, so nothing was forgotten. {staying}",
            fix="erase all of it, with --all or the dashboard's box",
        )
    if not chosen and not (
        leftovers and everything and (leftovers.describe_counts() or leftovers.is_service_unknown)
    ):
        raise RecallettaError(" ".join([*selection.notes, _NO_MATCH]))
    return selection


def select_text(store: Store, secret: str, *, any_case: bool = True) -> TextSelection:
    """Select a string to forget, and find where this machine has it. Nothing is erased yet.

    The service is not asked, since even a hash should not leave before the user agrees. Raise
    RecallettaError if the string is not here and no copy can exist anywhere else.
    """
    scrubs = forgotten.make_scrubs(secret, any_case=any_case)
    finder = forgotten.ScrubFinder(scrubs)
    is_plain = forgotten.is_plain_words(secret)
    found = text_occurrences.find(store, finder, hide_matches=not is_plain)
    holding_files = [path.name for path in file_erasure.find_files(finder)]
    notes = []
    if any(finder.occurs_in(part) for p in projects.select(store) for part in (p.name, *p.aliases)):
        notes.append("That text also names a project's folder or remote, which stays known by it.")
    if paths.SETUP_FILE in holding_files:
        notes.append("The path of a settings file that we edited stays while that file exists.")
    if is_noted := _is_in_agent_notes(store, finder):
        notes.append("An agent's own memory has that text. It stays there, but is not passed on.")
    if not (found.sessions or found.others or holding_files or is_noted):
        if _may_have_other_copies(store):
            notes.append(
                "That text was not found here, so check its spelling. It still goes from the "
                "service, assistants' memories, your other machines and our backups."
            )
        elif background_import.PENDING.get(store):
            notes.append(_NOT_IMPORTED_YET)
        else:
            raise RecallettaError(" ".join([*notes, _NO_MATCH]))
    for session in found.sessions:  # a title may hold the string, whole or cut short
        clear_session_text(session)
    as_typed = forgotten.ScrubFinder(forgotten.make_scrubs(secret, any_case=False))
    is_pinned = project_contents.any_pinned(store, (session.id for session in found.sessions))
    return TextSelection(
        found.sessions,
        notes,
        alters_instructions=is_pinned or text_occurrences.is_in_rule_or_pin(store, finder),
        scrubs=scrubs,
        is_plain=is_plain,
        any_case=any_case,
        others=found.others,
        files=holding_files,
        excerpts=found.excerpts,
        other_cases={s: n for s, n in found.variants.most_common() if not as_typed.occurs_in(s)},
    )


def _is_in_agent_notes(store: Store, finder: forgotten.ScrubFinder) -> bool:
    """Return whether a note that we pass from one agent to the others contains a string."""
    reader = agent_notes.Reader(None, os.curdir)
    passages = agent_notes.list_passages(store, settings.load(), sessions.Scope(), reader)
    return any(finder.occurs_in(f"{passage.title}\n{passage.text}") for passage in passages)


def clear_session_text(session: Session) -> None:
    """Blank a session object's title, folder, branch, commit and tags, so that a list hides them."""
    session.title = ""
    session.cwd = ""
    session.branch = None
    session.commit = None
    session.tags = []


def _may_have_other_copies(store: Store) -> bool:
    """Return whether copies may exist that cannot be searched: on a service, or in old databases."""
    from recalletta.sync import account

    has_account = outbox.is_logged_in(store) or account.list_former(store)
    backups = store.path.parent.glob(f"{store.path.name}.backup-*")
    return bool(has_account or any(backups) or database.damaged_folders())


def _join_with_and(parts: list[str]) -> str:
    """Return the parts as an English list, such as "a, b and c"."""
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def erase_selection(
    store: Store, config: Config, selection: Selection, progress: Progress | None
) -> ForgetResult:
    """Erase a selection from the store, the index and the service, and report how far that got.

    If the service cannot be reached, the deletion stays queued. If it is too old to erase whole
    words, the result says so.
    """
    selection.erase(store)
    outcome = purge_and_upload(store, config, progress)
    is_word = isinstance(selection, TextSelection) and selection.is_plain
    if is_word and outcome.service == "erased" and forget_leftovers.is_service_outdated(store):
        warning = (
            "It is erased here, but the service is too old to erase whole words. "
            "Upgrade the service, then forget the text again."
        )
        return ForgetResult("outdated", [*outcome.notes, warning])
    return outcome


def purge_and_upload(
    store: Store,
    config: Config,
    progress: Progress | None,
    index_wait: float = refresh_derived.INDEX_WAIT_SECONDS,
) -> ForgetResult:
    """Complete an erasure: purge the index and other derived data, then upload the deletions.

    With a login, the daemon is woken too. `index_wait` is the seconds to wait for another process
    that holds the index. The result says whether the service has erased it or that is still queued.
    """
    notes = []
    if not refresh_derived.refresh(store, config, Index(), index_wait, progress):
        notes.append(refresh_derived.UNFINISHED_NOTICE)
    if not outbox.is_logged_in(store):
        return ForgetResult(None, notes)
    from recalletta.sync import uploader

    report = uploader.upload(store, only_deletions=True)
    daemon_control.wake()
    if sync_state.has_queued_deletions(store):
        cause = report.error or "The service refused it."
        queued = f"{cause} It is erased here; the service's turn is queued (`recalletta sync`)."
        return ForgetResult("queued", [*notes, queued])
    return ForgetResult("erased", notes)
