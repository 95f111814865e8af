"""Matches paths against the folders and patterns of `capture.exclude` and `capture.only`.

An entry, one item of such a list, covers a folder and everything below it. In a pattern, `*`, `?`
and `[…]` match within one name, and `**` matches any number of folders.
"""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from recalletta import files, folder_identity, git, mounts, path_resolution, paths
from recalletta.folder_identity import FolderIdentity
from recalletta.model import stable_id

_ANY_DEPTH = "**"
_WILDCARD = re.compile(r"[*?\[]")
_HOMES = "homes"  # in the data folder
_LINK_DEPTH = 3  # levels in which to look for links and repositories
_SEARCH_DEPTH = 20
_IDENTITIES = "excluded-folders"  # in the data folder
_MAX_EXPANDED = 100
_MAX_SCANNED = 400  # folders, for the links of one entry


def is_pattern(entry: str) -> bool:
    """Return whether an exclude or only entry has wildcards. An existing folder `[id]` has none."""
    return bool(_WILDCARD.search(entry)) and not files.is_folder(entry)


def to_absolute(entry: str) -> str:
    """Return a folder as a canonical path, or a pattern with its leading folder made canonical."""
    if not is_pattern(entry):
        return files.canonical(entry)
    folder, rest = _split_at_wildcard(os.sep + entry if entry.startswith(_ANY_DEPTH) else entry)
    return os.path.join(files.canonical(folder), *rest)


def to_portable(entry: str) -> str:
    """Return a folder or pattern in its saved form: absolute, or from `~` if possible.

    That way it follows a moved home.
    """
    entry = to_absolute(entry)
    home = files.canonical("~")
    if home == os.sep or not files.is_within(entry, home):
        return entry
    return "~" + entry.removeprefix(home)


def record_home_and_resolve(entries: Iterable[str]) -> set[str]:
    """Return each folder or pattern made absolute and, if it is in a home folder, in every home.

    Transcripts and hand-written entries may have the paths of an earlier home folder. This also
    adds the present home to the saved list of homes.
    """
    if not (resolved := {*map(to_absolute, entries)}):
        return resolved
    homes = record_and_list_homes()
    for entry in [*resolved]:
        if above := [home for home in homes if files.is_within(entry, home)]:
            resolved |= {home + entry.removeprefix(max(above, key=len)) for home in homes}
    return resolved


def covers(entry: str, path: str, *, ignore_case: bool = False) -> bool:
    """Return whether `entry`, an absolute folder or pattern, matches a path or a folder above it.

    `ignore_case` is for patterns. A plain folder is compared as the disk compares names.
    """
    if files.is_within(path, entry):
        return True
    if not _WILDCARD.search(entry):
        return False
    if ignore_case:
        entry, path = entry.casefold(), path.casefold()
    return () in _pattern_remainders(entry, path)


def link_targets(entry: str) -> set[str]:
    """Return the outside folders (or patterns) that symlinks within a folder or pattern lead to.

    Links are sought three levels deep, and those to a folder above `entry` are ignored. An agent
    that is started in such a link reports only the target as its folder.
    """
    top = _split_at_wildcard(entry)[0] if is_pattern(entry) else entry
    listings = _walk(top, _LINK_DEPTH) if top != os.sep else ()
    found = set()
    for link, target in (link for listing in listings for link in listing.links.items()):
        if not files.is_within(top, target):  # a link to ~ must not exclude everything
            rests = {()} if top == entry else _pattern_remainders(entry, link)
            found |= {os.path.join(target, *rest) for rest in rests}
    return {target for target in found if not covers(entry, target)}


def separate_git_folders(entry: str) -> set[str]:
    """Return the outside git folders (or patterns) of the repositories within a folder or pattern.

    The worktrees of a repository made with `--separate-git-dir` are known only by that folder.
    """
    top, rest = _split_at_wildcard(entry) if is_pattern(entry) else (entry, ())
    listings = _walk(top, _LINK_DEPTH) if top != os.sep else ()
    markers = (file for listing in listings for file in listing.git_files)
    remainders = {top: {rest}}
    for root in map(os.path.dirname, markers):
        remainders[root] = {()} if top == entry else _pattern_remainders(entry, root)
    found = set()
    for folder, rests in remainders.items():
        if rests and (other := git.path_seen_from_worktrees(folder)):
            found |= {os.path.join(other, *names) for names in rests}
    return {other for other in found if not covers(entry, other)}


def find_repositories(entry: str) -> set[str]:
    """Return the roots of the repositories in a folder or pattern, three levels deep."""
    top = _split_at_wildcard(entry)[0] if is_pattern(entry) else entry
    listings = _walk(top, _LINK_DEPTH) if top != os.sep else ()
    markers = (path for listing in listings for path in (*listing.files, *listing.git_files))
    roots = (root for root, name in map(os.path.split, markers) if name == ".git")
    return {root for root in roots if covers(entry, root, ignore_case=True)}


def track_renames(entries: Iterable[str]) -> set[str]:
    """Return the new paths of absolute entries whose folders were renamed within their parent.

    It also saves the identity of each folder that exists, so that a later call can recognise it.
    """
    file = Path(paths.data_dir(), _IDENTITIES)
    known: dict[str, FolderIdentity] = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode(file.read_bytes(), type=dict[str, FolderIdentity])
    found = set()
    updates = {}
    for entry in entries:
        key = stable_id(entry)
        before = known.get(key)
        inode = folder_identity.folder_inode(entry)
        if before and before.inode != inode:
            beside = (f for listing in _walk(os.path.dirname(entry), 1) for f in listing.folders)
            if new_names := {*filter(before.is_at, beside)}:
                found |= new_names
                continue
        if inode and not (before and before.inode == inode and before.children):
            updates[key] = FolderIdentity.of(entry)
    if known | updates != known:
        with suppress(OSError):
            files.write_atomically_unsynced(file, msgspec.json.encode(known | updates))
    return found


def expand_wildcards(path: str) -> list[str]:
    """Return up to 100 paths on disk that an absolute path with wildcards matches."""
    top, names = _split_at_wildcard(path)
    found = [files.canonical(top)]
    for name in names:
        listings = (listing for folder in found for listing in _walk(folder, 1))
        below = (p for listing in listings for kind in listing for p in kind)
        found = [p for p in below if fnmatchcase(os.path.basename(p), name)][:_MAX_EXPANDED]
    return found


def first_match(entry: str) -> str | None:
    """Return a path on disk that a folder or pattern covers, or None if none is found.

    The search is short. A plain folder on a dead mount is assumed to exist.
    """
    if not is_pattern(entry):
        return entry if mounts.find_dead_mount(entry) or os.path.exists(entry) else None
    top = _split_at_wildcard(entry)[0]
    listings = _walk(files.canonical("~") if top == os.sep else top, _SEARCH_DEPTH)
    seen = (path for listing in listings for kind in listing for path in kind)
    return next((path for path in seen if covers(entry, path, ignore_case=True)), None)


def _split_at_wildcard(pattern: str) -> tuple[str, tuple[str, ...]]:
    """Split a pattern into the folder before its first wildcard, and the names from there on."""
    names = PurePath(pattern).parts
    first = next(n for n, name in enumerate(names) if _WILDCARD.search(name))
    return os.path.join(*names[:first] or os.curdir), names[first:]


def _pattern_remainders(pattern: str, path: str) -> set[tuple[str, ...]]:
    """Return each tail of a pattern that can be left after matching a path, as a tuple of names.

    An empty tuple among them means that the pattern covers the path. An empty set means that it
    covers nothing at or below the path.
    """

    def with_skips(rests: Iterable[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
        """Yield each remainder, and also without its leading `**`, which may match no folder."""
        for rest in rests:
            yield rest
            while rest[:1] == (_ANY_DEPTH,):
                rest = rest[1:]
                yield rest

    rests = {*with_skips([PurePath(pattern).parts])}
    for name in PurePath(path).parts:
        staying = (rest for rest in rests if rest[:1] in ((), (_ANY_DEPTH,)))
        moving = (r[1:] for r in rests if r and (name == r[0] or fnmatchcase(name, r[0])))
        rests = {*with_skips([*staying, *moving])}
    return rests


class _Listing(NamedTuple):
    """The paths in one folder, by kind."""

    folders: list[str]
    links: dict[str, str]  # each with the folder to which it leads
    files: list[str]
    git_files: list[str]  # each `.git` that is no folder, and so points to a git folder


def _walk(top: str, depth: int) -> Iterator[_Listing]:
    """Yield listings of `top` and the folders below it, nearest first, to a depth and at most 400.

    Depth 1 is `top` alone. Links, hidden folders, `node_modules`, and folders on a dead mount or
    protected by macOS are not entered.
    """
    waiting = deque([(top, 1)])
    for _ in range(_MAX_SCANNED):
        if not waiting:
            return
        folder, level = waiting.popleft()
        if not (path_resolution.is_macos_protected(folder) or mounts.find_dead_mount(folder)):
            listing = _list_folder(folder, files.file_stamp(folder))
            yield listing
            if level < depth:
                waiting += ((below, level + 1) for below in listing.folders)


@lru_cache(maxsize=4 * _MAX_SCANNED)
def _list_folder(folder: str, _version: object) -> _Listing:
    """Return a folder's entries by kind. The result is cached until `_version` changes.

    Hidden folders and `node_modules` count as files, since tools fill them with links to anywhere.
    """
    listing = _Listing([], {}, [], [])
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name == ".git" and not entry.is_dir(follow_symlinks=False):
                listing.git_files.append(entry.path)
            elif entry.name.startswith(".") or entry.name == "node_modules":
                listing.files.append(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                listing.folders.append(entry.path)
            elif entry.is_symlink() and files.is_folder(entry.path):
                listing.links[entry.path] = files.canonical(entry.path)
            else:
                listing.files.append(entry.path)
    return listing


def record_and_list_homes(*earlier_homes: str) -> list[str]:
    """Return every home folder under which this data folder has been used.

    It first adds the present home, and any that are passed, to the saved list.
    """
    file = Path(paths.data_dir(), _HOMES)
    known = []
    with suppress(OSError):
        known = [*filter(None, os.fsdecode(file.read_bytes()).split("\0"))]
    if new := {*earlier_homes, files.canonical("~")} - {*known, os.sep}:
        known += sorted(new)
        with suppress(OSError):
            files.write_atomically_unsynced(file, os.fsencode("\0".join(known)))
    return known
