"""Claude Code's auto memory: a folder for each repository, with a Markdown file for each topic."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from recalletta import files
from recalletta.agents import notes, records
from recalletta.agents.claude import find_homes
from recalletta.agents.notes import Note, Notes
from recalletta.config.schema import is_false
from recalletta.model import Json

_INDEX = "MEMORY.md"
_MAX_NAME_LENGTH = 200  # a longer name is cut, and ends in a hash of the path
_NOT_ALPHANUMERIC = re.compile(r"[^a-zA-Z0-9]")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^( *)(name|description|originSessionId):(.*(?:\n\1 .*)*)", re.MULTILINE)
_INDEX_LINE = re.compile(r"^[ \t]*[-*] .{0,200}?\]\([^)\n]{1,200}\.md\).*", re.MULTILINE)
_HEADING = re.compile(r"^#+ +(.*)", re.MULTILINE)


class ClaudeNotes(Notes):
    """`projects/NAME/memory/` of each profile, unless `autoMemoryDirectory` names another folder.

    NAME comes from the path of the repository's main checkout, so all its worktrees share it.
    """

    def homes(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the folder of every profile."""
        return find_homes(environment)

    def find(
        self, homes: Sequence[Path], wanted: Collection[str], known: Collection[str]
    ) -> Iterator[Note]:
        """Yield the notes of the wanted folders, except where the settings turn auto memory off.

        A note in a moved or linked memory folder names no folder, since projects may share that.
        """
        moved = set()
        for home in homes:
            of_user = _read_settings(home / "settings.json")
            for folder in wanted:
                settings = of_user | _read_project_settings(folder)
                usual = home / "projects" / to_folder_name(folder) / "memory"
                if _is_turned_off(settings):
                    continue
                if chosen := settings.get("autoMemoryDirectory"):
                    moved.add(os.path.expanduser(str(chosen)))
                elif os.path.islink(usual) or os.path.islink(usual.parent):
                    moved.add(str(usual))
                elif found := list(notes.read_folder(usual, parse_file)):
                    folders = _list_namesakes(folder, known)
                    yield from (note._replace(folders=folders) for note in found)
        for folder in sorted(moved):
            if os.path.isabs(folder) and files.is_folder(folder):
                yield from notes.read_folder(Path(folder), parse_file)


def parse_file(path: str, text: str, modified: int) -> Iterator[Note]:
    """Yield a topic file's note, or a note for each section of the index that holds more than links.

    Early versions wrote the notes themselves into the index.
    """
    fields = {}
    if front := _FRONT_MATTER.match(text):
        fields = {name: _unquote(value) for _, name, value in _FIELD.findall(front[1])}
        text = text[front.end() :]
    origin = tuple(filter(None, [fields.get("originSessionId")]))
    is_index = os.path.basename(path) == _INDEX
    sections = re.split(r"\n(?=##? )", _INDEX_LINE.sub("", text)) if is_index else [text]
    for section in map(str.strip, sections):
        heading = _HEADING.match(section)
        body = section[heading.end() :].strip() if heading else section
        title = fields.get("description") or (heading and heading[1]) or fields.get("name")
        if _HEADING.sub("", body).strip():
            yield Note(path, title or Path(path).stem, body, modified, sessions=origin)


def _unquote(value: str) -> str:
    """Return a YAML string on one line, without its quotes or the mark that begins a block."""
    line = " ".join(value.split()).lstrip(">|-+ ")
    if len(line) > 1 and line[0] == line[-1] and line[0] in "\"'":
        return line[1:-1].replace('\\"', '"')
    return line


def to_folder_name(folder: str) -> str:
    """Return the name that Claude Code gives a working folder in `projects/`."""
    name = _replace_punctuation(folder)
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    data = folder.encode("utf-16-le", "replace")
    number = 0
    for low, high in zip(data[::2], data[1::2], strict=True):
        number = (number * 31 + low + 256 * high) % 2**32
    number, digits = min(number, 2**32 - number), ""  # the size of a signed 32-bit number
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_MAX_NAME_LENGTH]}-{digits or 0}"


def _replace_punctuation(path: str) -> str:
    """Return a path with a dash for each UTF-16 unit that is no ASCII letter or digit."""
    return _NOT_ALPHANUMERIC.sub(lambda found: "--" if found[0] > "\uffff" else "-", path)


def _list_namesakes(folder: str, known: Collection[str]) -> tuple[str, ...]:
    """Return a folder and all others, known or on the disk, that share its memory folder.

    `my-app`, `my_app` and `my/app` get one name, so a note there may be about any of them.
    """
    name = to_folder_name(folder)
    found = {folder, *(other for other in known if to_folder_name(other) == name)}
    waiting = [Path(folder).anchor]
    while waiting:
        parent = waiting.pop()
        with suppress(OSError):
            rest = name[len(_replace_punctuation(os.path.join(parent, ""))) :]
            for child in os.listdir(parent):
                part = _replace_punctuation(child)
                if not f"{rest}-".startswith(f"{part}-"):
                    continue
                if files.is_folder(path := os.path.join(parent, child)):
                    (found.add if part == rest else waiting.append)(path)
    return tuple(sorted(found))


def _read_project_settings(folder: str) -> Json:
    """Return a project's settings, with the local ones above those that are checked in."""
    if not files.is_folder(folder):
        return {}
    shared, local = (Path(folder, ".claude", n) for n in ("settings.json", "settings.local.json"))
    return _read_settings(shared) | _read_settings(local)


def _read_settings(path: Path) -> Json:
    """Return the object in a settings file, or an empty one if the file cannot be read."""
    text = notes.read_text(path)
    return (records.parse(text.encode()) or {}) if text else {}


def _is_turned_off(settings: Json) -> bool:
    """Return whether the settings, or a variable that they set, turn auto memory off."""
    match settings:
        case {"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": value}} if value:
            return not is_false(str(value))
    return settings.get("autoMemoryEnabled") is False


NOTES = ClaudeNotes()
