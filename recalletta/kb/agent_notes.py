"""Listing and searching the notes that agents keep for themselves, for the other agents.

The notes are read in place and never stored. So an edit shows at once, and nothing of them can be
uploaded, exported, pinned or made a rule.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from recalletta import agents, times
from recalletta.agents.notes import Note
from recalletta.config import Config
from recalletta.kb import note_privacy, search
from recalletta.model import Json, stable_id
from recalletta.search.query_parser import ParsedQuery
from recalletta.store import projects, transcript_roots
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import one_line, split_into_chunks, strip_noise, to_printable

PASSAGE_LENGTH = 700

_MAX_TITLE_LENGTH = 200
_MAX_NOTE_LENGTH = 50_000
_MAX_TOTAL_LENGTH = 1_000_000  # of the newest notes that one lookup reads
_SEPARATORS = ("\n#", "\n\n", "\n- ", "\n", ". ", " ")


class Reader(NamedTuple):
    """Who asks for notes, and where."""

    agent: str | None  # its own notes are left out; None for the user
    folder: str


@dataclass(frozen=True)
class Passage:
    """A redacted note, or one part of a long one, which is short enough to be shown whole."""

    id: str  # it changes with the text
    note: str  # the id of the note's first passage
    agent: str
    project: str | None  # None in a folder that is no project yet
    file: str
    title: str
    text: str
    at: int
    terms: str

    def json(self, project_names: dict[str, str]) -> Json:
        """Return the passage as JSON."""
        return {
            "id": self.id,
            "agent": self.agent,
            "author": "agent",
            "title": self.title,
            "text": self.text,
            "file": self.file,
            "project": project_names.get(self.project or "", ""),
            "project_id": self.project,
            "updated_at": times.to_iso(self.at),
        }


class PassageMatch(NamedTuple):
    """A passage that matches a query."""

    passage: Passage
    relevance: search.Relevance
    is_strong: bool


def list_passages(store: Store, config: Config, scope: Scope, reader: Reader) -> list[Passage]:
    """Return the passages of the other agents' notes in scope, the newest note first.

    The caller checks that memory is on for the reader.
    """
    if not config.kb_agent_notes:
        return []
    start, end = scope.when or (0, times.MAX_TIME)
    end = min(end, scope.ended_before or end)
    found = [
        each for each in _find_notes(store, config, scope, reader) if start <= each[2].at < end
    ]
    if not found:
        return []
    redact = _load_redactor(store, config)
    passages: dict[str, Passage] = {}
    length = 0
    for agent, project, note in sorted(found, key=lambda each: -each[2].at):
        for passage in _split_note(agent, project, note, redact):
            passages.setdefault(passage.id, passage)
        if (length := length + len(note.text)) > _MAX_TOTAL_LENGTH:
            break
    return list(passages.values())


def find_matches(passages: Sequence[Passage], query: ParsedQuery) -> list[PassageMatch]:
    """Return the best passage of each note that matches a query, strong matches first."""
    by_id = {passage.id: passage for passage in passages}
    best: dict[str, PassageMatch] = {}
    for key, fit in search.rank_texts(query, {p.id: p.terms for p in passages}):
        passage = by_id[key]
        text = f"{passage.title}\n{passage.text}"
        is_strong = fit.is_strong and search.contains_identifier(text, query.identifiers)
        best.setdefault(passage.note, PassageMatch(passage, fit, is_strong))
    return sorted(best.values(), key=lambda match: not match.is_strong)


def _find_notes(
    store: Store, config: Config, scope: Scope, reader: Reader
) -> Iterator[tuple[str, str | None, Note]]:
    """Yield the agent, project and note for each note of another agent that may be shown in scope.

    The notes of a folder that is no project yet are only for a reader in that folder.
    """
    known = projects.all_local_folders(store)
    project = projects.get(store, scope.project) if scope.project else None
    here = note_privacy.get_main_folder(projects.inspect_folder(config, reader.folder))
    of_scope = projects.local_folders(store, project) if project else () if scope.project else known
    wanted = sorted(filter(os.path.isabs, {here, *of_scope}))

    def is_in_scope(owner: str) -> bool:
        """Return whether the reader asks for the notes of this project or folder."""
        is_folder = os.path.isabs(owner)
        return (owner == here and not project) if is_folder else scope.includes_project(owner)

    owners = note_privacy.NoteOwners(store, config, is_in_scope)
    for agent in agents.AGENTS.values():
        if agent.name == reader.agent or not agent.keeps_notes:
            continue
        # The daemon lacks the variable that moves a profile, but capture has saved its roots.
        saved = (Path(root).parent for root in transcript_roots.list_roots(store, agent.name))
        homes = list(dict.fromkeys([*agent.notes.homes(os.environ), *saved]))
        for note in agent.notes.find(homes, wanted, known):
            if owner := owners.find(agent.name, note):
                yield agent.name, (None if owner == here else owner), note


_redactors: dict[tuple[str, ...], Callable[[str], str]] = {}


def _load_redactor(store: Store, config: Config) -> Callable[[str], str]:
    """Return the redactor. It is the same object until the patterns or forgotten strings change, so
    that it can be part of a cache's key. This writes nothing to the store.
    """
    from recalletta import redact  # slow to load, and only needed if there are notes
    from recalletta.store import redaction, redaction_patterns

    patterns = redaction_patterns.active_patterns(store, config)
    scrubs = redaction.select_scrubs(store)
    key = (*patterns, *(scrub.id for scrub in scrubs))
    if not (redactor := _redactors.get(key)):
        _redactors.clear()
        _split_note.cache_clear()
        redactor = _redactors[key] = redact.Redactor(patterns, scrubs)
    return redactor


@lru_cache(maxsize=8192)
def _split_note(
    agent: str, project: str | None, note: Note, redact: Callable[[str], str]
) -> list[Passage]:
    """Return a note's passages. It is redacted before it is cut, and before its words are searched."""
    title, text = (redact(to_printable(strip_noise(part))) for part in (note.title, note.text))
    title, file = one_line(title, _MAX_TITLE_LENGTH), redact(note.file)
    chunks = split_into_chunks(text[:_MAX_NOTE_LENGTH], PASSAGE_LENGTH, _SEPARATORS)
    passages: list[Passage] = []
    for chunk in filter(None, map(str.strip, chunks)):
        key = stable_id(agent, project or "", title, chunk)
        first = passages[0].id if passages else key
        terms = search.build_terms(f"# {title}\n{chunk}")
        passages.append(Passage(key, first, agent, project, file, title, chunk, note.at, terms))
    return passages
