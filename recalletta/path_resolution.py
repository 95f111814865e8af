"""How a disk spells a path: its links, letter case and accents. `files.py` is the way in."""

import os
import stat
import unicodedata
from functools import lru_cache

from recalletta import mounts

_MOST_LINKS = 40
# A look into these by a process that launchd started makes macOS ask the user for permission.
_PROTECTED_ON_MACOS = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents")


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Return what all spellings have in common that some disk takes for one name."""
    return text.lower() if text.isascii() else composed(composed(text).casefold())


def is_protected(folder: str) -> bool:
    """Return whether this process must not look into a canonical folder."""
    if not os.environ.get("RECALLETTA_UNDER_LAUNCHD"):
        return False
    home = os.path.realpath(os.path.expanduser("~"))
    protected = tuple(folded(os.path.join(home, name, "")) for name in _PROTECTED_ON_MACOS)
    return folded(folder + os.sep).startswith(protected)


def resolve(path: str) -> str:
    """Like `realpath` for an absolute POSIX path, but spell each name as the disk does.

    From a missing name or a dead mount on, the path is kept as it is written.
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
        entry = None if rest else _entry(found, name)
        if entry is None:
            rest.append(composed(name))
            continue
        disk_name, target = entry
        if target is None:
            found = f"{found}/{disk_name}"
            continue
        links += 1
        if links > _MOST_LINKS:
            rest.append(name)
        else:
            waiting += target.split("/")[::-1]
            if target.startswith("/"):
                found = ""
    return "/".join([found, *rest]) or "/"


def _entry(folder: str, name: str) -> tuple[str, str | None] | None:
    """Return an entry's spelling and, for a link, its target. None if it cannot be seen."""
    if mounts.is_dead(f"{folder}/{name}"):
        return None
    try:
        if not name.isascii() or _exists(folder, name.swapcase()):
            name = _listed_name(folder, name)
        path = f"{folder}/{name}"
        return name, os.readlink(path) if stat.S_ISLNK(os.lstat(path).st_mode) else None
    except (OSError, ValueError):
        return None


def _exists(folder: str, name: str) -> bool:
    return os.access(f"{folder}/{name}", os.F_OK, follow_symlinks=False)


def _listed_name(folder: str, name: str) -> str:
    """Return the name under which a folder lists an entry, composed if the disk takes that.

    Accents in the other form also find an entry, unless the folder has both forms.
    """
    if name.isascii() and name == name.swapcase():
        return name
    alike = _listing(folder).get(folded(name), [])
    if name not in alike:
        fitting = [other for other in alike if composed(other) == composed(name)]
        if not fitting and _exists(folder, name):
            fitting = alike
        name = fitting[0] if fitting else name
    usual = composed(name)
    return usual if usual != name and usual not in alike and _exists(folder, usual) else name


def _listing(folder: str) -> dict[str, list[str]]:
    """Return a folder's names by their folded form; none if it cannot be listed."""
    try:
        if is_protected(folder):
            return {}
        status = os.stat(folder or "/")
        version = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_nlink
        return _read_listing(folder or "/", version)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=128)
def _read_listing(folder: str, _version: object) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(folded(name), []).append(name)
    return names


def are_one(first: str, second: str) -> bool:
    """Return whether two absolute paths that fold alike name one place on this disk."""
    if os.name != "posix":
        return True
    first, second = resolve(first), resolve(second)
    if first == second:
        return True
    if folded(first) != folded(second):
        return False
    folder = os.path.commonpath([first, second])
    if mounts.dead_above(first) or is_protected(folder):  # the disk cannot be read
        return True
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return _ignores_case(folder)


def _ignores_case(folder: str) -> bool:
    """Try one of a folder's names in the other case. An empty folder is like the one above."""
    for alike in _listing(folder).values():
        name = alike[0]
        if name.isascii() and name != name.swapcase() and not mounts.is_dead(f"{folder}/{name}"):
            return len(alike) == 1 and _exists(folder, name.swapcase())
    parent = os.path.dirname(folder)
    return parent != folder and _ignores_case(parent)
