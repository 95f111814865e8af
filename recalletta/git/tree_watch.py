"""Tells at once, and at no cost, whether anything that `git status` looks at has changed. Linux only.

The kernel queues an event before the write that caused it returns, so an empty queue proves that
nothing changed. watchdog reads that queue in a thread of its own, and so could answer too early.
"""

import ctypes
import os
import select
import sys
import weakref

from recalletta import files, mounts
from recalletta.git import commands
from recalletta.git.checkout import Checkout
from recalletta.git.head import head_version

MAX_FOLDERS = 2000  # watches are limited for each user, and editors need theirs
_CHANGES = 0x0FC6  # from inotify.h: modify, attrib, move, create, delete, and the same of itself
_LIST_IGNORED = ["status", "--porcelain", "--no-renames", "-unormal", "--ignored=matching", "-z"]
_LIST_SETTINGS = ["config", "--list", "--show-origin", "-z"]


class Unwatchable(Exception):
    """A checkout cannot be watched, or not cheaply."""


class TreeWatch:
    """A watch on the folders of a checkout that git does not ignore, and on git's own files."""

    def __init__(self, checkout: Checkout) -> None:
        """Begin to watch, or raise `Unwatchable`. This runs git, and lists every folder.

        A network disk is not watched, since others change it unseen. Nor is a checkout with another
        repository inside, whose commits would have to be watched too.
        """
        if sys.platform != "linux" or not checkout.is_main_known or mounts.is_remote(checkout.root):
            raise Unwatchable
        self._checkout = checkout
        self._files = _list_git_files(checkout)
        self._stamps = self._read_stamps()
        self._libc = ctypes.CDLL(None)
        self._queue = self._libc.inotify_init1(os.O_CLOEXEC)
        if self._queue < 0:
            raise Unwatchable
        weakref.finalize(self, os.close, self._queue)
        ignored = _list_ignored_folders(checkout)
        self._watch_folders(ignored)
        # A `.gitignore` may have been edited before its folder was watched.
        self._is_complete = not ignored or ignored <= _list_ignored_folders(checkout)

    def is_unchanged(self) -> bool:
        """Return whether nothing has changed since the watch began."""
        events = select.poll()
        events.register(self._queue, select.POLLIN)
        return self._is_complete and not events.poll(0) and self._stamps == self._read_stamps()

    def _watch_folders(self, ignored: set[str]) -> None:
        """Watch each folder before listing it, so that no new one is missed."""
        root = self._checkout.root
        folders = [root]
        for folder in folders:
            is_watched = (
                self._libc.inotify_add_watch(self._queue, os.fsencode(folder), _CHANGES) > 0
            )
            if not is_watched or len(folders) > MAX_FOLDERS:
                raise Unwatchable
            try:
                entries = list(os.scandir(folder))
            except OSError:
                raise Unwatchable from None
            for entry in entries:
                if entry.name == ".git":
                    if folder != root:
                        raise Unwatchable
                elif entry.path not in ignored and entry.is_dir(follow_symlinks=False):
                    if mounts.is_remote(entry.path):
                        raise Unwatchable
                    folders.append(entry.path)

    def _read_stamps(self) -> list[object]:
        """Return what changes with HEAD, the index, git's settings or the root's identity."""
        return [head_version(self._checkout), *map(files.file_stamp, self._files)]


def _list_ignored_folders(checkout: Checkout) -> set[str]:
    """Return the paths of the folders that git ignores whole."""
    entries = _ask_git(checkout, _LIST_IGNORED)
    names = (entry[3:-1] for entry in entries if entry.startswith("!! ") and entry.endswith("/"))
    return {os.path.join(checkout.root, name) for name in names}


def _list_git_files(checkout: Checkout) -> list[str]:
    """Return the root, and the files outside the work tree that bear on its status, present or not."""
    own = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git")
    paths = ["~/.gitconfig", *(f"{own}/{name}" for name in ("config", "ignore", "attributes"))]
    paths += (f"{checkout.git_dir}/{name}" for name in ("index", "config.worktree"))
    paths += (f"{checkout.common_dir}/info/{name}" for name in ("exclude", "attributes"))
    for entry in _ask_git(checkout, _LIST_SETTINGS):
        if entry.startswith(("file:", "core.excludesfile\n", "core.attributesfile\n")):
            paths.append(entry.removeprefix("file:").rpartition("\n")[2])
    return [checkout.root, *{os.path.join(checkout.root, os.path.expanduser(p)) for p in paths}]


def _ask_git(checkout: Checkout, command: list[str]) -> list[str]:
    """Return the NUL-separated output of a git command, or raise `Unwatchable` if it fails."""
    (output,) = commands.run(checkout, [command], commands.TIMEOUT_SECONDS)
    if output is None:
        raise Unwatchable
    return output.split("\0")
