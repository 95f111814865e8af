"""Codex's memories: one folder for all projects, in which each memory names its working folder."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from recalletta import times
from recalletta.agents import notes
from recalletta.agents.codex import find_home
from recalletta.agents.notes import Note, Notes

_MEMORY_FOLDERS = ("memories", "memories_v2")
_GROUP_START = re.compile(r"^# Task Group:", re.MULTILINE)
_APPLIES_TO = re.compile(r"^applies_to:(.*?)(?:reuse_rule=.*)?$", re.MULTILINE)
_CITED_FOLDER = re.compile(r"\(cwd=(.*?)(?:, \w+=|\)$|$)", re.MULTILINE)
_CITED_THREAD = re.compile(r"\bthread_id=([\w-]+)")
_CITED_TIME = re.compile(r"\bupdated_at=([\w:.+-]+)")
_BETWEEN_PATHS = re.compile(r"cwd=|[;,`()]|(?<![^ (])(?:and|or|plus) ")
_TASK_REFERENCES = re.compile(r" ?\[Task \d[^\]\n]{0,40}\]")
_HEADER_FIELD = re.compile(r"^(\w+): (.*)", re.MULTILINE)


class CodexNotes(Notes):
    """The task groups of `MEMORY.md`, or where there is none, the files in `rollout_summaries/`.

    `memory_summary.md`, `skills/` and `extensions/` are left out, since they mix all projects.
    """

    def homes(self, environment: Mapping[str, str]) -> list[Path]:
        """Return Codex's folder."""
        return [find_home(environment)]

    def find(
        self, homes: Sequence[Path], wanted: Collection[str], known: Collection[str]
    ) -> Iterator[Note]:
        """Yield the notes of all folders, unless the settings turn memories off."""
        for home in homes:
            folders = [home / name for name in _MEMORY_FOLDERS if os.path.isdir(home / name)]
            if not folders or _is_turned_off(home):
                continue
            for folder in folders:
                if os.path.lexists(handbook := folder / "MEMORY.md"):
                    yield from notes.read_file(str(handbook), parse_handbook)
                else:
                    yield from notes.read_folder(folder / "rollout_summaries", parse_summary)


def parse_handbook(path: str, text: str, modified: int) -> Iterator[Note]:
    """Yield a note for each item of a task group's preferences, knowledge and failures.

    Each has all the folders and threads that its group names, since a model merged them.
    """
    for group in _GROUP_START.split(text)[1:]:
        head, *sections = group.split("\n## ")
        title = head.partition("\n")[0].strip()
        folders = tuple(dict.fromkeys([*_CITED_FOLDER.findall(group), *_parse_applies_to(head)]))
        threads = tuple(dict.fromkeys(_CITED_THREAD.findall(group)))
        at = max(filter(None, map(times.from_iso, _CITED_TIME.findall(group))), default=modified)
        for section in sections:
            if section.startswith("Task "):  # it holds only sources and keywords
                continue
            for item in section.partition("\n# ")[0].split("\n- ")[1:]:
                if body := _TASK_REFERENCES.sub("", item).strip():
                    yield Note(path, title, body, at, folders, threads)


def _parse_applies_to(head: str) -> list[str]:
    """Return the whole paths in a group's `applies_to` line, which may list several in prose."""
    line = _APPLIES_TO.search(head)
    parts = (os.path.expanduser(p.strip()) for p in _BETWEEN_PATHS.split(line[1] if line else ""))
    return [part for part in parts if os.path.isabs(part)]


def parse_summary(path: str, text: str, modified: int) -> Iterator[Note]:
    """Yield the note in a thread's summary. Codex itself, not a model, writes its header."""
    header, _, body = text.partition("\n\n")
    fields = dict(_HEADER_FIELD.findall(header))
    title, body = "Summary of a session", body.strip()
    if body.startswith("# "):
        title, _, body = body[2:].partition("\n")
    if body.strip() and {"cwd", "thread_id"} <= fields.keys():
        at = times.from_iso(fields.get("updated_at")) or modified
        yield Note(path, title, body.strip(), at, (fields["cwd"],), (fields["thread_id"],))


def _is_turned_off(home: Path) -> bool:
    """Return whether `config.toml` turns memories off, or keeps Codex itself from using them."""
    try:
        settings = tomllib.loads(notes.read_text(home / "config.toml"))
    except (ValueError, RecursionError):
        return False
    match settings:
        case {"features": {"memories": False}} | {"memories": {"use_memories": False}}:
            return True
    return False


NOTES = CodexNotes()
