"""Finding the paths that a tool call or its result names, and looking them up on the disk."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice, pairwise
from urllib.parse import unquote

from recalletta import files, folder_patterns, mounts, shell
from recalletta.agents.parser import Entry, Facts
from recalletta.config import Config
from recalletta.path_resolution import is_protected
from recalletta.store.database import Store
from recalletta.store.privacy import visibility
from recalletta.store.privacy.policy import Location, Policy
from recalletta.store.projects import folders_here, inheritance
from recalletta.text import storable, without_escapes

_MOST_PATHS = 4000  # of one call or result
_LONGEST_PATH, _DEEPEST_PATH = 1024, 100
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
    """The policy's answers about paths, remembered for one round of reading."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self.allows_file, self.excludes = cache(Policy.allows_file), cache(Policy.excludes)
        self.locate, self._locate_whole = cache(self._locate), cache(Location.of)
        self.project_of_folder = cache(partial(visibility.project_around, store, config))
        self.expand, self.exists = cache(_expand_wildcards), cache(_exists)
        self._is_dead = cache(mounts.dead_above)

    @cached_property
    def has_private_project(self) -> bool:
        return inheritance.has_private(self._store)

    @cached_property
    def private_folders(self) -> tuple[str, ...]:
        known = inheritance.private_here(self._store)
        return tuple(f for project in known for f in folders_here(self._store, project) if f)

    def _locate(self, path: str) -> Location:
        """Return a path's location. That of a plain or missing file is derived from its folder's."""
        folder, name = os.path.split(path)
        if name in ("", os.curdir, os.pardir):
            return self._locate_whole(path)
        above = self.locate(folder)
        real = os.path.join(above.places[0], name)
        if self._is_dead(above.places[0]) or mounts.is_dead(real) or is_protected(real):
            return self._locate_whole(path)
        with suppress(OSError, ValueError):
            if not stat.S_ISREG(os.lstat(real).st_mode):
                return self._locate_whole(path)
        return above.of_file(name)


class PathFinder:
    """Finds absolute paths in the calls and results of one session."""

    def __init__(self, lookups: PathLookups, facts: Facts) -> None:
        self._lookups, self._facts = lookups, facts

    def in_call(self, call: Entry) -> set[str]:
        """Every path that a call may read or write, as far as its own words tell."""
        named = self._absolute([*call.files, *call.paths, call.folder], call.folder)
        if call.command and not call.files:
            named |= self._absolute(_PATH_IN_CODE.findall(call.command), call.folder)
            folder = call.folder
            for command in shell.commands(call.command):
                words = (*command.words, *command.writes)
                parts = (part for word in words for part in re.split("[=:]", word))
                spelled = (
                    name for part in parts if part[:1] != "-" for name in _expand_braces(part)
                )
                paths = self._absolute(spelled, folder)
                named |= paths.union(*map(self._lookups.expand, paths))
                folder = _folder_after(command, folder)
        return named

    def in_result(self, result: str, folder: str) -> set[str]:
        """The paths that a result lists. `folder` is where its call ended up, if it moved."""
        names = _listed_in(result)
        return self._absolute(names) | self._absolute(names if folder else (), folder)

    def written_by(self, call: Entry) -> set[str]:
        """The files to which a call's command sends its output."""
        return self._absolute(_output_files(call.command), call.folder)

    def mentioned(self, text: str, policies: Sequence[Policy], folder: str) -> set[str]:
        """The paths anywhere in a text that hold the name of an excluded or private folder.

        One that starts from a variable or from elsewhere counts if only that folder has the rest.
        """
        found = set()
        for guarded in {*self._lookups.private_folders, *(e for p in policies for e in p.exclude)}:
            if (name := os.path.basename(guarded) + os.sep) not in text or name == os.sep:
                continue
            words = (word for word in _WORD.findall(text) if f"/{name}" in f"/{word}")
            for word in islice(dict.fromkeys(words), _MOST_PATHS):
                found |= (plain := self._absolute([word], folder))
                rest = f"/{word}".partition(f"/{name}")[2]
                is_elsewhere = not (os.path.isabs(word) or any(map(self._lookups.exists, plain)))
                if (
                    rest
                    and is_elsewhere
                    and self._lookups.exists(other := os.path.join(guarded, rest))
                ):
                    found |= self._absolute([other])
        return found

    def _absolute(self, names: Iterable[str], folder: str = "") -> set[str]:
        """Resolve names against the session's folder, or against `folder` inside it."""
        facts = self._facts
        base = os.path.join(facts.now_in or facts.cwd, _plain_path(folder))
        usable = (n for n in dict.fromkeys(names) if 0 < len(n) < _LONGEST_PATH and "\n" not in n)
        paths = (os.path.join(base, _plain_path(name)) for name in islice(usable, _MOST_PATHS))
        return {storable(p) for p in paths if os.path.isabs(p) and p.count(os.sep) < _DEEPEST_PATH}


def _plain_path(name: str) -> str:
    """Turn a `file://` URL, `~` or `$HOME` into a plain path."""
    name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
    name = _HOME.sub("~", name)
    return os.path.expanduser(name) if name[:2] in ("~", "~/") else name


def _exists(path: str) -> bool:
    real = files.canonical(path)
    return not (mounts.dead_above(real) or is_protected(real)) and os.path.lexists(real)


def _expand_braces(word: str) -> list[str]:
    """The words that a shell makes of `a/{b,c}`."""
    if not (braces := _BRACES.search(word[:_LONGEST_PATH])):
        return [word]
    return [word[: braces.start()] + each + word[braces.end() :] for each in braces[1].split(",")]


def _expand_wildcards(path: str) -> list[str]:
    """The files that a path may name if a folder in it is a wildcard or a shell's variable."""
    folder, name = os.path.split(path)
    if _VARIABLE.search(name):  # which could be anything
        return []
    pattern = _VARIABLE.sub("*", folder)
    return folder_patterns.expand(os.path.join(pattern, name)) if "*" in pattern else []


def _folder_after(command: shell.Command, folder: str) -> str:
    program, *arguments = command.started
    if program not in ("cd", "pushd"):
        return folder
    return os.path.join(folder, _plain_path(arguments[-1] if arguments else "~"))


def last_folder(call: Entry) -> str:
    """The folder to which the paths in a call's result are relative, if not the session's."""
    folder = call.folder
    may_move = not call.files and ("cd" in call.command or "pushd" in call.command)
    for command in shell.commands(call.command) if may_move else ():
        folder = _folder_after(command, folder)
    return folder[:_LONGEST_PATH]


def _listed_in(result: str) -> list[str]:
    """The paths with which a result's lines begin. Of a long one only both ends are stored."""
    names, most = [], _MOST_PATHS // 4
    result = "\n".join(line for line in without_escapes(result).split("\n") if "/" in line)
    for pattern in (_PATH_IN_RESULT, _SPACED_PATH, _PATH_IN_JSON, _PATH_IN_REVISION):
        found = [*dict.fromkeys(pattern.findall(result))]
        names += found[:most] + found[-most:]
    return names


def _output_files(line: str) -> Iterator[str]:
    for command in shell.commands(line):
        program, *arguments = command.started
        yield from (name for name in command.writes if not name.startswith("/dev/"))
        if program == "tee":
            yield from (word for word in arguments if not word.startswith("-"))
        elif program == "recalletta":
            yield from (after for flag, after in pairwise(arguments) if flag in ("-o", "--output"))
