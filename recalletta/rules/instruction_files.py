"""Reads agents' instruction files, such as AGENTS.md, and writes our block of rules into one."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from recalletta import agents, files, mounts
from recalletta.agents.base import Agent
from recalletta.store.projects import WorkingFolder
from recalletta.store.rules import RuleRow

BEGIN = "<!-- recalletta:begin (`recalletta publish` rewrites this block) -->"
END = "<!-- recalletta:end -->"
READ_BYTES = 2**18

_COMMON_FILE = "AGENTS.md"
_MARKER = re.compile(r"^<!-- recalletta:(begin|end)\b.*?-->(?=[ \t]*\r?$)", re.MULTILINE)
_IMPORT = re.compile(r"^@([^\s\0]+)[ \t]*\r?$", re.MULTILINE)
_MAX_FILES = 20


def read(path: str, limit: int = READ_BYTES) -> str:
    """Return the text of the first `limit` bytes of a regular file, or "" if it cannot be read."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            data = file.read(limit)
    except OSError:
        return ""
    return files.decode(data, "replace")


def filter_unknown_to_agent(
    agent: Agent, where: WorkingFolder, rules: list[RuleRow]
) -> list[RuleRow]:
    """Return the rules that are not in the instruction files which the agent loads in this folder."""
    return (
        filter_not_in_files(dict(_read_agent_files(agent, where)), where, rules) if rules else rules
    )


def read_repository(where: WorkingFolder) -> list[str]:
    """Return the text of each instruction file that any agent has in a folder, with its imports."""
    if mounts.find_dead_mount(where.folder):
        return []
    texts = dict(
        found for agent in agents.AGENTS.values() for found in _read_agent_files(agent, where)
    )
    for name in list_names(where.root):
        path = files.canonical(os.path.join(where.root, name))
        if path not in texts and files.is_within(path, where.root):
            texts[path] = read(path)
    return list(texts.values())


def list_names(root: str) -> Iterator[str]:
    """Yield the relative paths of the repository's instruction files for all agents, in upper or
    lower case.
    """
    own = (
        name for _, agent in sorted(agents.AGENTS.items()) for name in agent.instructions.rule_files
    )
    for name in (_COMMON_FILE, *own):
        found = []
        if not name.endswith("/"):
            either_case = re.sub("[A-Za-z]", lambda c: f"[{c[0]}{c[0].swapcase()}]", name)
            found = sorted(Path(root).glob(either_case))
        elif files.is_within(files.canonical(folder := Path(root, name)), root):
            found = [p for p in sorted(folder.rglob("*")) if p.suffix.lower().startswith(".md")]
        yield from (path.relative_to(root).as_posix() for path in found)


def filter_not_in_files(
    texts: dict[str, str], where: WorkingFolder, rules: list[RuleRow]
) -> list[RuleRow]:
    """Return the rules that are neither listed in these files nor were scanned from them.

    `texts` maps each file's real path to its text.
    """
    listed = frozenset().union(*map(_get_normalized_lines, texts.values()))
    sources = {rule.file for rule in rules if rule.file}
    among = {name for name in sources if os.path.realpath(os.path.join(where.root, name)) in texts}
    return [
        rule
        for rule in rules
        if rule.file not in among
        and not (listed and _normalize_line(_escape_comments(rule.text)) in listed)
    ]


def strip_block(text: str) -> str:
    """Return the text without our block of rules. A block with no end marker runs to the end."""
    pieces = _MARKER.split(text)
    after = zip(pieces[1::2], pieces[2::2], strict=True)
    return pieces[0] + "".join(piece for marker, piece in after if marker == "end")


def replace_block(content: bytes, texts: Iterable[str]) -> bytes:
    """Return a file's bytes with our block added or rewritten to hold these rules.

    With no rules, an existing block is emptied and none is added. Raise ValueError if the file is
    not text, or its markers are damaged.
    """
    bom, codec = files.bom_and_codec(content)
    errors = "surrogateescape" if codec == "utf-8" else "strict"  # other bytes come through as is
    text = files.decode(content, errors)
    if "\0" in text:
        raise files.NotText
    newline = "\r\n" if "\r\n" in text else "\n"
    items = [f"- {_escape_comments(each)}" for each in texts]
    block = newline.join([BEGIN, *(["## Rules", "", *items] if items else []), END])
    markers = list(_MARKER.finditer(text))
    if [marker[1] for marker in markers] == ["begin", "end"]:
        text = text[: markers[0].start()] + block + text[markers[1].end() :]
    elif markers:
        raise ValueError("it must have one recalletta:begin line and then one recalletta:end")
    elif items:
        if text and not text.endswith("\n"):
            text += newline
        if text:
            text += newline  # a blank line before the block
        text += block + newline
    return bom + text.encode(codec, errors)


def _escape_comments(text: str) -> str:
    """Escape "<!--" in a rule, so that the rule cannot open a comment or forge our markers."""
    return text.replace("<!--", "&lt;!--")


def _normalize_line(line: str) -> str:
    """Return a line in lower case without its bullet and final full stop, for comparing."""
    return line.strip().removeprefix("- ").removeprefix("* ").rstrip(".").casefold()


@lru_cache(maxsize=16)
def _get_normalized_lines(text: str) -> frozenset[str]:
    """Return the set of a file's lines, each normalized for comparing with a rule."""
    return frozenset(map(_normalize_line, text.split("\n"))) - {""}


def _read_agent_files(agent: Agent, where: WorkingFolder) -> Iterator[tuple[str, str]]:
    """Yield the real path and text of each instruction file that the agent loads in a folder.

    The files go from the root downwards, with their imports, up to the agent's size limit. A file
    that the limit cuts short has the path "".
    """
    if mounts.find_dead_mount(where.folder):
        return
    pending = []
    for folder in files.folder_and_parents(where.folder):
        if not files.is_within(folder, where.root):
            continue
        for names in agent.instructions.groups:
            paths = (os.path.join(folder, name) for name in names)
            pending += [path for path in paths if os.path.isfile(path)][:1]
    budget = agent.instructions.max_bytes or READ_BYTES
    seen: set[str] = set()
    while pending and budget > 0 and len(seen) < _MAX_FILES:
        path = pending.pop()
        real = os.path.realpath(path)
        if real in seen:
            continue
        seen.add(real)
        text = read(path, budget)
        budget -= len(text.encode())
        if budget > 0:
            yield real, text
        else:  # cut short, so the agent may not see the rules that were scanned from this file
            yield "", text.rpartition("\n")[0]
        if agent.instructions.follows_imports:
            # An import from outside the working folder may wait for the user's consent.
            named = (os.path.join(os.path.dirname(path), name) for name in _IMPORT.findall(text))
            near = (p for p in named if files.is_within(os.path.normpath(p), where.folder))
            pending += islice(near, _MAX_FILES)
