"""Resolves a path's links, letter case and accents as the disk has them, for `files.canonical`."""

import os
import stat
import unicodedata
from functools import lru_cache

from recalletta import mounts

_MAX_LINKS = 40
# A look into these by a process that launchd started makes macOS ask the user for permission.
_PROTECTED_ON_MACOS = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents")


def compose_accents(text: str) -> str:
    """Return the text in Unicode's composed form (NFC), where `é` is one character."""
    return unicodedata.normalize("NFC", text)


def fold_name(text: str) -> str:
    """Return a name without differences of letter case or accent form, which some disks ignore."""
    return text.lower() if text.isascii() else compose_accents(compose_accents(text).casefold())


def is_macos_protected(folder: str) -> bool:
    """Return whether reading a canonical folder would make macOS ask the user for permission.

    That is so for Documents and the like, but only in a process that launchd started.
    """
    if not os.environ.get("RECALLETTA_UNDER_LAUNCHD"):
        return False
    home = os.path.realpath(os.path.expanduser("~"))
    protected = tuple(fold_name(os.path.join(home, name, "")) for name in _PROTECTED_ON_MACOS)
    return fold_name(folder + os.sep).startswith(protected)


def resolve(path: str) -> str:
    """Return the real path of an absolute POSIX path, with each name in the disk's own letter case.

    From a missing name or a dead mount on, the path stays as it is written.
    """
    waiting = path.split("/")[::-1]
    links = 0
    found = ""  # the part that exists, without a last slash
    rest: list[str] = []  # the names from the first missing one on
    while waiting:
        name = waiting.pop()
        if name in ("", "."):
            continue
        if name == "..":
            if rest:
                rest.pop()
            else:
                found = found.rpartition("/")[0]
            continue
        entry = None if rest else _look_up_entry(found, name)
        if entry is None:
            rest.append(compose_accents(name))
            continue
        disk_name, target = entry
        if target is None:
            found = f"{found}/{disk_name}"
            continue
        links += 1
        if links > _MAX_LINKS:
            rest.append(name)
        else:
            waiting += target.split("/")[::-1]
            if target.startswith("/"):
                found = ""
    return "/".join([found, *rest]) or "/"


def _look_up_entry(folder: str, name: str) -> tuple[str, str | None] | None:
    """Return a folder entry's name on disk and its target (None unless it is a link).

    Return None if the entry is missing or cannot be read.
    """
    if mounts.is_dead_mount_point(f"{folder}/{name}"):
        return None
    try:
        if not name.isascii() or _exists(folder, name.swapcase()):
            name = _listed_name(folder, name)
        path = f"{folder}/{name}"
        return name, os.readlink(path) if stat.S_ISLNK(os.lstat(path).st_mode) else None
    except (OSError, ValueError):
        return None


def _exists(folder: str, name: str) -> bool:
    """Return whether a folder has an entry of this name, even a broken link."""
    return os.access(f"{folder}/{name}", os.F_OK, follow_symlinks=False)


def _listed_name(folder: str, name: str) -> str:
    """Return an entry's name in the letter case and accent form in which its folder lists it.

    The composed form is preferred if the disk accepts it. Accents in the other form also find an
    entry, unless the folder has both forms.
    """
    if name.isascii() and name == name.swapcase():
        return name
    alike = _names_by_folded_form(folder).get(fold_name(name), [])
    if name not in alike:
        fitting = [other for other in alike if compose_accents(other) == compose_accents(name)]
        if not fitting and _exists(folder, name):
            fitting = alike
        name = fitting[0] if fitting else name
    usual = compose_accents(name)
    return usual if usual != name and usual not in alike and _exists(folder, usual) else name


def _names_by_folded_form(folder: str) -> dict[str, list[str]]:
    """Return a folder's names grouped by their folded form; empty if it cannot be listed."""
    try:
        if is_macos_protected(folder):
            return {}
        status = os.stat(folder or "/")
        version = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_nlink
        return _read_listing(folder or "/", version)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=128)
def _read_listing(folder: str, _version: object) -> dict[str, list[str]]:
    """List a folder, grouping its names by folded form. Cached until `_version` changes."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(fold_name(name), []).append(name)
    return names


def is_same_place(first: str, second: str) -> bool:
    """Return whether two absolute paths that differ only in case or accents name one place on disk.

    The answer is True on Windows, and where the disk cannot be read.
    """
    if os.name != "posix":
        return True
    first, second = resolve(first), resolve(second)
    if first == second:
        return True
    if fold_name(first) != fold_name(second):
        return False
    folder = os.path.commonpath([first, second])
    if mounts.find_dead_mount(first) or is_macos_protected(folder):  # the disk cannot be read
        return True
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return _ignores_case(folder)


def _ignores_case(folder: str) -> bool:
    """Return whether a folder's disk ignores letter case, by trying a name in the other case.

    A folder with no suitable name is judged by its parent.
    """
    for alike in _names_by_folded_form(folder).values():
        name = alike[0]
        if (
            name.isascii()
            and name != name.swapcase()
            and not mounts.is_dead_mount_point(f"{folder}/{name}")
        ):
            return len(alike) == 1 and _exists(folder, name.swapcase())
    parent = os.path.dirname(folder)
    return parent != folder and _ignores_case(parent)
