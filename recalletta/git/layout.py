"""Reads a repository's own files: where its git folders are, and what its config says.

Git stores bytes in no particular encoding, so nothing here insists on UTF-8.
"""

import os
import re
from pathlib import Path

from recalletta import files, mounts

GitSettings = list[tuple[str, str]]  # as `git config --list` gives them

_SECTION = re.compile(r'\[([a-zA-Z]+)(?: "([^"\\]*)")?\]')
_SETTING = re.compile(r'([a-zA-Z][a-zA-Z0-9-]*)[ \t]*=[ \t]*([^"\\#;]*)')


class UnreadableRepository(Exception):
    """A repository cannot be read. The message says why."""


def is_repository_marker(path: str) -> bool:
    """Return whether the `.git` at this path marks a repository. An empty folder does not."""
    if not os.path.lexists(path):
        return False
    if os.path.islink(path) or os.path.lexists(os.path.join(path, "HEAD")):
        return True
    try:
        return bool({"objects", "refs", "config"} & set(os.listdir(path)))
    except OSError:
        return True


def git_dir(root: str) -> Path:
    """Return the folder that a working tree's `.git` is or names. It need not exist.

    Raise `UnreadableRepository` if `.git` is a file that cannot be read or names no folder.
    """
    marker = Path(files.canonical(os.path.join(root, ".git")))
    if mounts.find_dead_mount(str(marker)) or os.path.isdir(marker):
        return marker
    text = os.fsdecode(read_file(marker))
    if not text.startswith("gitdir:"):
        raise UnreadableRepository(f"{marker} names no repository")
    return Path(files.canonical(os.path.join(root, text.removeprefix("gitdir:").strip())))


def common_dir(own_dir: Path) -> Path:
    """Return the git folder that a repository's worktrees share, given one worktree's git folder.

    If the `commondir` file is gone, the answer is derived from the path.
    """
    try:
        return Path(
            files.canonical(own_dir / os.fsdecode(read_file(own_dir / "commondir")).strip())
        )
    except UnreadableRepository:
        is_linked = own_dir.parent.name == "worktrees" and own_dir.name != ".git"
        return own_dir.parent.parent if is_linked else own_dir


def read_file(path: Path) -> bytes:
    """Return a file's bytes, or raise `UnreadableRepository`. Never hang on a dead mount or FIFO."""
    if mount := mounts.find_dead_mount(str(path)):
        raise UnreadableRepository(f"the mount {mount} does not answer")
    try:
        if path.exists() and not path.is_file():
            raise UnreadableRepository(f"{path} is not a file")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise UnreadableRepository(f"{path}: {getattr(error, 'strerror', error)}") from None


def parse_plain_config(config: bytes) -> GitSettings | None:
    """Parse a config in the form that git itself writes, which spares a hook from running git.

    Return None for any other form, and for includes: only git reads those reliably.
    """
    settings = []
    section = None
    for line in (raw.strip(" \t\r") for raw in os.fsdecode(config).split("\n")):
        if header := _SECTION.fullmatch(line):
            section = header[1].lower() + ("" if header[2] is None else f".{header[2]}")
            if section.startswith("include"):
                return None
        elif section and (setting := _SETTING.fullmatch(line)):
            settings.append((f"{section}.{setting[1].lower()}", setting[2]))
        elif line and not line.startswith(("#", ";")):
            return None
    return settings


def parse_config_list(output: bytes) -> GitSettings:
    """Parse the output of `git config --list -z`."""
    entries = (entry.partition("\n") for entry in os.fsdecode(output).split("\0")[:-1])
    return [(key, value) for key, _, value in entries]
