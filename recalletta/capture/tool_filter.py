"""Which tool calls and results of an allowed session must still not be stored.

A call that reads or writes where the policy forbids is hidden with its result. Of a call that runs
recalletta, only the result is. So is whatever later fetches a hidden result from a file or a job.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice, pairwise
from urllib.parse import unquote

from recalletta import files, folder_lists, mounts, own_output, shell
from recalletta.agents.base import Entry
from recalletta.capture.cursor import Cursor
from recalletta.config import Config
from recalletta.model import stable_id
from recalletta.spelling import is_protected
from recalletta.store import policy, visibility
from recalletta.store.database import Store
from recalletta.store.policy import Location, Policy
from recalletta.store.projects import folders_here, inheritance
from recalletta.text import storable, without_escapes

_REMEMBERED = 128  # hidden calls, and places of hidden results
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
_RESULT_FILE = re.compile(r"(?:saved|written) to:? (/\S+?)\.?(?=\s|$)")
_JOB = re.compile(r"""(?<![a-z])id["']?[ :=]+["']?([\w-]+)""", re.IGNORECASE)
_HEAD = 2000  # characters of a result in which an agent says where the rest is


class Paths:
    """The policy's answers about paths, remembered for one round of reading."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self.allows_file, self.excludes = cache(Policy.allows_file), cache(Policy.excludes)
        self.locate, self._locate_whole = cache(self._locate), cache(Location.of)
        self.project_of_folder = cache(partial(visibility.project_around, store, config))
        self.expand, self.exists = cache(_expand), cache(_exists)
        self._is_dead = cache(mounts.dead_above)

    @cached_property
    def has_private_project(self) -> bool:
        return inheritance.has_private(self._store)

    @cached_property
    def private_folders(self) -> tuple[str, ...]:
        known = inheritance.private_here(self._store)
        return tuple(f for project in known for f in folders_here(self._store, project) if f)

    def _locate(self, path: str) -> Location:
        """Most words of a command name no folder and no link, so they share their folder's work."""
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


class ToolFilter:
    """Judges the entries of one transcript in order. What it must remember is in the cursor."""

    def __init__(self, paths: Paths, cursor: Cursor) -> None:
        self._paths, self._cursor = paths, cursor

    def hides(self, entry: Entry, policies: Sequence[Policy], workspace: Sequence[str]) -> bool:
        """`policies` hold now or held at the entry's time. `workspace` is the session's folders."""
        if entry.type == "call":
            return self._hides_call(entry, policies, workspace)
        return entry.type == "output" and self._hides_result(entry, policies, workspace)

    def pass_over(self, entry: Entry) -> None:
        """Note an entry that the policy refuses. A call's result may come after the pause ends."""
        if entry.type == "call":
            _remember(self._cursor.hidden_calls, [entry.key])

    def _hides_call(
        self, call: Entry, policies: Sequence[Policy], workspace: Sequence[str]
    ) -> bool:
        places = self._cursor.hidden_places
        is_checked = policies or self._paths.has_private_project
        paths = self._named_by(call) if is_checked or places else set()
        if is_checked and not call.edits:
            paths |= self._mentioned(call.text, policies, call.folder)
        named = [*map(self._paths.locate, paths)] if is_checked else []
        is_private = not all(
            self._paths.allows_file(rules, where) for rules in policies for where in named
        ) or self._is_more_private(named, workspace)
        fetched = [*paths, *_JOB.findall(call.text[:_HEAD])] if places else []
        fetches = any(_hash(place) in places for place in fetched)
        if is_private or fetches or own_output.is_run_by(call.command):
            _remember(self._cursor.hidden_calls, [call.key])
            _remember(places, map(_hash, self._absolute(_written_by(call.command), call.folder)))
        elif is_checked and (folder := _last_folder(call)):
            folders = self._cursor.call_folders
            folders[call.key] = storable(folder)
            if len(folders) > _REMEMBERED:
                del folders[next(iter(folders))]
        return is_private

    def _hides_result(
        self, result: Entry, policies: Sequence[Policy], workspace: Sequence[str]
    ) -> bool:
        is_hidden = result.answers in self._cursor.hidden_calls or own_output.has_notice(
            result.text
        )
        folder = self._cursor.call_folders.pop(result.answers, "")
        if not is_hidden and (policies or self._paths.has_private_project):
            names = _listed_in(result.text)
            paths = self._absolute(names) | self._absolute(names if folder else (), folder)
            paths |= self._mentioned(result.text, policies, folder)
            listed = [*map(self._paths.locate, paths)]
            is_hidden = any(
                self._paths.excludes(rules, where) for rules in policies for where in listed
            ) or self._is_more_private(listed, workspace)
        if is_hidden:
            head = result.text[:_HEAD]
            is_running = "running" in head[:300].lower()
            places = _RESULT_FILE.findall(head) + (_JOB.findall(head[:300]) if is_running else [])
            _remember(self._cursor.hidden_places, map(_hash, places))
        return is_hidden

    def _is_more_private(self, paths: list[Location], workspace: Sequence[str]) -> bool:
        """Whether a path is in a local-only or isolated project, and the session in none such."""
        if not (paths and self._paths.has_private_project):
            return False
        own = [self._paths.project_of_folder(storable(folder)) for folder in workspace if folder]
        others = filter(None, map(self._paths.project_of_folder, {where.folder for where in paths}))
        return not all(any(policy.may_hold(held, other) for held in own) for other in others)

    def _named_by(self, call: Entry) -> set[str]:
        """Every path that a call may read or write, as far as its own words tell."""
        named = self._absolute([*call.files, *call.paths, call.folder], call.folder)
        if call.command and not call.files:
            named |= self._absolute(_PATH_IN_CODE.findall(call.command), call.folder)
            folder = call.folder
            for command in shell.commands(call.command):
                words = (*command.words, *command.writes)
                parts = (part for word in words for part in re.split("[=:]", word))
                spelled = (name for part in parts if part[:1] != "-" for name in _unbraced(part))
                paths = self._absolute(spelled, folder)
                named |= paths.union(*map(self._paths.expand, paths))
                folder = _folder_after(command, folder)
        return named

    def _mentioned(self, text: str, policies: Sequence[Policy], folder: str) -> set[str]:
        """The paths anywhere in a text that hold the name of an excluded or private folder.

        One that starts from a variable or from elsewhere counts if only that folder has the rest.
        """
        found = set()
        for guarded in {*self._paths.private_folders, *(e for p in policies for e in p.exclude)}:
            if (name := os.path.basename(guarded) + os.sep) not in text or name == os.sep:
                continue
            words = (word for word in _WORD.findall(text) if f"/{name}" in f"/{word}")
            for word in islice(dict.fromkeys(words), _MOST_PATHS):
                found |= (plain := self._absolute([word], folder))
                rest = f"/{word}".partition(f"/{name}")[2]
                is_elsewhere = not (os.path.isabs(word) or any(map(self._paths.exists, plain)))
                if (
                    rest
                    and is_elsewhere
                    and self._paths.exists(other := os.path.join(guarded, rest))
                ):
                    found |= self._absolute([other])
        return found

    def _absolute(self, names: Iterable[str], folder: str = "") -> set[str]:
        facts = self._cursor.facts
        base = os.path.join(facts.now_in or facts.cwd, _expanded(folder))
        usable = (n for n in dict.fromkeys(names) if 0 < len(n) < _LONGEST_PATH and "\n" not in n)
        paths = (os.path.join(base, _expanded(name)) for name in islice(usable, _MOST_PATHS))
        return {storable(p) for p in paths if os.path.isabs(p) and p.count(os.sep) < _DEEPEST_PATH}


def _expanded(name: str) -> str:
    name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
    name = _HOME.sub("~", name)
    return os.path.expanduser(name) if name[:2] in ("~", "~/") else name


def _exists(path: str) -> bool:
    real = files.canonical(path)
    return not (mounts.dead_above(real) or is_protected(real)) and os.path.lexists(real)


def _unbraced(word: str) -> list[str]:
    """The words that a shell makes of `a/{b,c}`."""
    if not (braces := _BRACES.search(word[:_LONGEST_PATH])):
        return [word]
    return [word[: braces.start()] + each + word[braces.end() :] for each in braces[1].split(",")]


def _expand(path: str) -> list[str]:
    """The files that a path may name if a folder in it is a wildcard or a shell's variable."""
    folder, name = os.path.split(path)
    if _VARIABLE.search(name):  # which could be anything
        return []
    pattern = _VARIABLE.sub("*", folder)
    return folder_lists.expand(os.path.join(pattern, name)) if "*" in pattern else []


def _folder_after(command: shell.Command, folder: str) -> str:
    program, *arguments = command.started
    if program not in ("cd", "pushd"):
        return folder
    return os.path.join(folder, _expanded(arguments[-1] if arguments else "~"))


def _last_folder(call: Entry) -> str:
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


def _written_by(line: str) -> Iterator[str]:
    for command in shell.commands(line):
        program, *arguments = command.started
        yield from (name for name in command.writes if not name.startswith("/dev/"))
        if program == "tee":
            yield from (word for word in arguments if not word.startswith("-"))
        elif program == "recalletta":
            yield from (after for flag, after in pairwise(arguments) if flag in ("-o", "--output"))


def _hash(place: str) -> str:
    """A cursor holds no conversation text."""
    return stable_id(os.path.normpath(place))[:16]


def _remember(known: list[str], new: Iterable[str]) -> None:
    known[:] = [*dict.fromkeys([*known, *new])][-_REMEMBERED:]
