"""Finds the paths that a tool call or its result names, and looks them up on the disk."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice, pairwise
from urllib.parse import unquote

from recalletta import excluded_folders, files, mounts, shell
from recalletta.agents.parser import ParsedMessage, SessionFacts
from recalletta.config import Config
from recalletta.path_resolution import is_macos_protected
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.privacy.policy import PathForms, Policy
from recalletta.store.projects import inheritance, inspect_folder, local_folders
from recalletta.text import strip_terminal_escapes, to_storable

_MAX_PATHS = 4000  # of one call or result
_MAX_PATH_LENGTH = 1024
_MAX_PATH_DEPTH = 100
_HOME = re.compile(r"^(?:\$HOME\b|\$\{HOME\})")
_PATH_IN_CODE = re.compile(r"""(?<![\w./~:-])(?:~|\.\.|\$HOME|\$\{HOME\})?/[^\s'"`,;:()<>|&\\]+""")
_WORD = re.compile(r"[)}]?[\w.@+~/-]+")  # the bracket keeps `$(pwd)/a` from looking absolute
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_VARIABLE = re.compile(r"\$\w+|\$\{\w+\}")
_PATH_IN_JSON = re.compile(r'"(?:path|file|filename|uri)": ?(?:\{"text": ?)?"([^"\n]+)"')
_PATH_IN_REVISION = re.compile(r"^[^\s:]+:([^\s:/]*/[^:\n]*):", re.MULTILINE)  # as from git grep
# As grep, find, diff and head name the file that their next words come from.
_PATH_IN_RESULT = re.compile(
    r"^(?:diff --git a/|==> |File: |--- )?([^\s:/]*+/[^\s:]*+)(?=:|$| b/| <==| ---)", re.MULTILINE
)
# A path with spaces, which only a colon or its start tells from a sentence.
_SPACED_PATH = re.compile(
    r"^(?:==> )?(\.{0,2}/[^:\n]*+|[^\s:/][^:/\n]*+/[^:\n]*+(?=:))", re.MULTILINE
)


class PathLookups:
    """Caches, for one round of ingest, where paths lead and what the policy says about them."""

    def __init__(self, store: Store, config: Config) -> None:
        """Create the empty caches: of resolved paths, policy verdicts, projects, wildcards, dead
        mounts and checkouts.
        """
        self._store = store
        self.allows_file, self.excludes = cache(Policy.allows_file), cache(Policy.excludes)
        self.locate, self._locate_whole = cache(self._locate), cache(PathForms.from_path)
        self.project_of_folder = cache(partial(visibility.project_for_path, store, config))
        self.expand, self.exists = cache(_expand_wildcards), cache(_exists_safely)
        self._is_dead = cache(mounts.find_dead_mount)
        self.inspect_folder = cache(partial(inspect_folder, config))

    def forget_projects(self) -> None:
        """Drop what was cached from the store, and keep what was cached from the disk."""
        self.project_of_folder.cache_clear()
        for name in ("has_private_project", "private_folders"):
            vars(self).pop(name, None)

    @cached_property
    def has_private_project(self) -> bool:
        """Return whether any project is local-only or isolated."""
        return inheritance.any_private(self._store)

    @cached_property
    def private_folders(self) -> tuple[str, ...]:
        """Return the folders on this machine of all local-only and isolated projects."""
        known = inheritance.local_private_projects(self._store)
        return tuple(f for project in known for f in local_folders(self._store, project) if f)

    def _locate(self, path: str) -> PathForms:
        """Return the forms of a path, with links resolved, that a policy compares with its folder
        lists.

        For a plain or missing file, they are derived from the cached forms of its folder.
        """
        folder, name = os.path.split(path)
        if name in ("", os.curdir, os.pardir):
            return self._locate_whole(path)
        above = self.locate(folder)
        real = os.path.join(above.places[0], name)
        if (
            self._is_dead(above.places[0])
            or mounts.is_dead_mount_point(real)
            or is_macos_protected(real)
        ):
            return self._locate_whole(path)
        with suppress(OSError, ValueError):
            if not stat.S_ISREG(os.lstat(real).st_mode):
                return self._locate_whole(path)
        return above.for_child(name)


class PathFinder:
    """Finds absolute paths in the tool calls and results of one session."""

    def __init__(self, lookups: PathLookups, facts: SessionFacts) -> None:
        self._lookups, self._facts = lookups, facts

    def find_in_call(self, call: ParsedMessage) -> set[str]:
        """Return every path that a call may read or write, as far as its arguments and command show."""
        named = self._make_absolute([*call.files, *call.paths, call.folder], call.folder)
        if call.command and not call.files:
            named |= self._make_absolute(_PATH_IN_CODE.findall(call.command), call.folder)
            folder = call.folder
            for command in shell.parse_commands(call.command):
                words = (*command.words, *command.writes)
                parts = (part for word in words for part in re.split("[=:]", word))
                expanded = (
                    name for part in parts if part[:1] != "-" for name in _expand_braces(part)
                )
                paths = self._make_absolute(expanded, folder)
                named |= paths.union(*map(self._lookups.expand, paths))
                folder = _folder_after(command, folder)
        return named

    def find_in_result(self, result: str, folder: str) -> set[str]:
        """Return the paths that a result lists. `folder` is where its call ended up, if it moved."""
        names = _find_listed_paths(result)
        return self._make_absolute(names) | self._make_absolute(names if folder else (), folder)

    def find_output_files(self, call: ParsedMessage) -> set[str]:
        """Return the files to which a call's command sends its output."""
        return self._make_absolute(_parse_output_files(call.command), call.folder)

    def find_restricted_mentions(
        self, text: str, policies: Sequence[Policy], folder: str
    ) -> set[str]:
        """Return the paths anywhere in a text that contain the name of an excluded or private folder.

        A path that cannot be resolved, such as one that starts with a variable, is taken to be
        inside that folder if the rest of the path exists there.
        """
        found = set()
        for restricted in {
            *self._lookups.private_folders,
            *(e for p in policies for e in p.exclude),
        }:
            name = os.path.basename(restricted) + os.sep
            if name not in text or name == os.sep:
                continue
            words = (word for word in _WORD.findall(text) if f"/{name}" in f"/{word}")
            for word in islice(dict.fromkeys(words), _MAX_PATHS):
                paths = self._make_absolute([word], folder)
                found |= paths
                rest = f"/{word}".partition(f"/{name}")[2]
                is_unresolved = not (os.path.isabs(word) or any(map(self._lookups.exists, paths)))
                guess = os.path.join(restricted, rest)
                if rest and is_unresolved and self._lookups.exists(guess):
                    found |= self._make_absolute([guess])
        return found

    def _make_absolute(self, names: Iterable[str], folder: str = "") -> set[str]:
        """Return names as absolute paths, resolved against `folder`, which is relative to the
        session's folder.

        `~`, `$HOME` and `file://` are expanded. Names that are empty, too long, too deep or too
        many are dropped.
        """
        facts = self._facts
        base = os.path.join(facts.now_in or facts.cwd, _expand_url_and_home(folder))
        usable = (
            n for n in dict.fromkeys(names) if 0 < len(n) < _MAX_PATH_LENGTH and "\n" not in n
        )
        paths = (
            os.path.join(base, _expand_url_and_home(name)) for name in islice(usable, _MAX_PATHS)
        )
        return {
            to_storable(p) for p in paths if os.path.isabs(p) and p.count(os.sep) < _MAX_PATH_DEPTH
        }


def _expand_url_and_home(name: str) -> str:
    """Turn a `file://` URL, `~` or `$HOME` into a plain path."""
    name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
    name = _HOME.sub("~", name)
    return os.path.expanduser(name) if name[:2] in ("~", "~/") else name


def _exists_safely(path: str) -> bool:
    """Return whether a path exists, or False if it is on a dead mount or in a protected folder."""
    real = files.canonical(path)
    return not (mounts.find_dead_mount(real) or is_macos_protected(real)) and os.path.lexists(real)


def _expand_braces(word: str) -> list[str]:
    """Return the words that a shell makes of the first braces in a word, such as `a/{b,c}`."""
    if not (braces := _BRACES.search(word[:_MAX_PATH_LENGTH])):
        return [word]
    return [word[: braces.start()] + each + word[braces.end() :] for each in braces[1].split(",")]


def _expand_wildcards(path: str) -> list[str]:
    """Return the existing files that a path may name if a folder in it is a wildcard or a variable."""
    folder, name = os.path.split(path)
    if _VARIABLE.search(name):  # which could be anything
        return []
    pattern = _VARIABLE.sub("*", folder)
    return excluded_folders.expand_wildcards(os.path.join(pattern, name)) if "*" in pattern else []


def _folder_after(command: shell.ShellCommand, folder: str) -> str:
    """Return the working folder after a shell command, which only `cd` and `pushd` change."""
    program, *arguments = command.argv
    if program not in ("cd", "pushd"):
        return folder
    return os.path.join(folder, _expand_url_and_home(arguments[-1] if arguments else "~"))


def find_final_folder(call: ParsedMessage) -> str:
    """Return the folder in which a call ends, after any `cd`, or "" if that is the session's folder."""
    folder = call.folder
    may_move = not call.files and ("cd" in call.command or "pushd" in call.command)
    if may_move:
        for command in shell.parse_commands(call.command):
            folder = _folder_after(command, folder)
    return folder[:_MAX_PATH_LENGTH]


def _find_listed_paths(result: str) -> list[str]:
    """Return the paths that a result lists, as grep, find or diff print them or as JSON.

    Of a long list only both ends are returned, since only both ends of a long result are stored.
    """
    names = []
    limit = _MAX_PATHS // 4
    result = "\n".join(line for line in strip_terminal_escapes(result).split("\n") if "/" in line)
    for pattern in (_PATH_IN_RESULT, _SPACED_PATH, _PATH_IN_JSON, _PATH_IN_REVISION):
        found = [*dict.fromkeys(pattern.findall(result))]
        names += found[:limit] + found[-limit:]
    return names


def _parse_output_files(line: str) -> Iterator[str]:
    """Yield the files that a command line writes by redirection, `tee` or `recalletta --output`."""
    for command in shell.parse_commands(line):
        program, *arguments = command.argv
        yield from (name for name in command.writes if not name.startswith("/dev/"))
        if program == "tee":
            yield from (word for word in arguments if not word.startswith("-"))
        elif program == "recalletta":
            yield from (after for flag, after in pairwise(arguments) if flag in ("-o", "--output"))
