"""Agents' instruction files: what an agent reads in them by itself, and our block in one."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from recalletta import files, mounts
from recalletta.agents.base import Agent
from recalletta.store.projects import Place
from recalletta.store.rules import Rule

BEGIN = "<!-- recalletta:begin (`recalletta publish` rewrites this block) -->"
END = "<!-- recalletta:end -->"
READ_BYTES = 2**18

_MARKER = re.compile(r"^<!-- recalletta:(begin|end)\b.*?-->(?=[ \t]*\r?$)", re.MULTILINE)
_IMPORT = re.compile(r"^@([^\s\0]+)[ \t]*\r?$", re.MULTILINE)
_MOST_FILES = 20


def read(path: str, limit: int = READ_BYTES) -> str:
    """The start of a regular file, or nothing if it cannot be read."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            data = file.read(limit)
    except OSError:
        return ""
    return files.decode(data, "replace")


def unknown_to(agent: Agent, where: Place, rules: list[Rule]) -> list[Rule]:
    """The rules that the agent does not read from its own files when it works there."""
    return not_in(dict(_loaded(agent, where)), where, rules) if rules else rules


def not_in(texts: dict[str, str], where: Place, rules: list[Rule]) -> list[Rule]:
    """The rules that these files, given by real path, neither list nor were the source of."""
    listed = frozenset().union(*map(_lines, texts.values()))
    sources = {rule.file for rule in rules if rule.file}
    among = {name for name in sources if os.path.realpath(os.path.join(where.root, name)) in texts}
    return [
        rule
        for rule in rules
        if rule.file not in among and not (listed and _key(_escaped(rule.text)) in listed)
    ]


def without_block(text: str) -> str:
    """The text less our block. One whose end has been lost runs to the end of the file."""
    pieces = _MARKER.split(text)
    after = zip(pieces[1::2], pieces[2::2], strict=True)
    return pieces[0] + "".join(piece for marker, piece in after if marker == "end")


def published(content: bytes, texts: Iterable[str]) -> bytes:
    """A file's bytes with the block holding these rules. Raises ValueError if that is unsafe."""
    mark, codec = files.encoding(content)
    errors = "surrogateescape" if codec == "utf-8" else "strict"  # other bytes come through as is
    text = files.decode(content, errors)
    if "\0" in text:
        raise files.NotText
    newline = "\r\n" if "\r\n" in text else "\n"
    items = [f"- {_escaped(each)}" for each in texts]
    block = newline.join([BEGIN, *(["## Rules", "", *items] if items else []), END])
    markers = list(_MARKER.finditer(text))
    if [marker[1] for marker in markers] == ["begin", "end"]:
        text = text[: markers[0].start()] + block + text[markers[1].end() :]
    elif markers:
        raise ValueError("it must have one recalletta:begin line and then one recalletta:end")
    elif items:
        gap = newline * (bool(text) + (bool(text) and not text.endswith("\n")))
        text += gap + block + newline
    return mark + text.encode(codec, errors)


def _escaped(text: str) -> str:
    return text.replace("<!--", "&lt;!--")


def _key(line: str) -> str:
    return line.strip().removeprefix("- ").removeprefix("* ").rstrip(".").casefold()


@lru_cache(maxsize=16)
def _lines(text: str) -> frozenset[str]:
    return frozenset(map(_key, text.split("\n"))) - {""}


def _loaded(agent: Agent, where: Place) -> Iterator[tuple[str, str]]:
    """The real path and text of each file that the agent loads, from the root downwards."""
    waiting = []
    for folder in () if mounts.dead_above(where.folder) else files.upwards(where.folder):
        for names in agent.instructions.groups if files.is_within(folder, where.root) else ():
            paths = (os.path.join(folder, name) for name in names)
            waiting += [path for path in paths if os.path.isfile(path)][:1]
    room, seen = agent.instructions.max_bytes or READ_BYTES, set[str]()
    while waiting and room > 0 and len(seen) < _MOST_FILES:
        if (real := os.path.realpath(path := waiting.pop())) in seen:
            continue
        seen.add(real)
        text = read(path, room)
        if (room := room - len(text.encode())) > 0:
            yield real, text
        else:  # it may not have come to what was scanned from this file
            yield "", text.rpartition("\n")[0]
        if (
            agent.instructions.follows_imports
        ):  # from outside the working folder, it may first ask the user
            named = (os.path.join(os.path.dirname(path), name) for name in _IMPORT.findall(text))
            near = (p for p in named if files.is_within(os.path.normpath(p), where.folder))
            waiting += islice(near, _MOST_FILES)
