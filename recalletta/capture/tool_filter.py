"""Which tool calls and results of an allowed session must still not be stored.

A call that reads or writes where the policy forbids is hidden with its result. Of a call that runs
recalletta, only the result is. So is whatever later fetches a hidden result from a file or a job.
"""

import os
import re
from collections.abc import Iterable, Sequence

from recalletta import own_output
from recalletta.agents.parser import Entry
from recalletta.capture.checkpoint import Cursor
from recalletta.capture.tool_paths import PathFinder, PathLookups, last_folder
from recalletta.model import stable_id
from recalletta.store.privacy import policy
from recalletta.store.privacy.policy import Location, Policy
from recalletta.text import storable

_REMEMBERED = 128  # hidden calls, and places of hidden results
_RESULT_FILE = re.compile(r"(?:saved|written) to:? (/\S+?)\.?(?=\s|$)")
_JOB = re.compile(r"""(?<![a-z])id["']?[ :=]+["']?([\w-]+)""", re.IGNORECASE)
_HEAD = 2000  # characters of a result in which an agent says where the rest is


class ToolFilter:
    """Judges the entries of one transcript in order. What it must remember is in the cursor."""

    def __init__(self, lookups: PathLookups, cursor: Cursor) -> None:
        self._lookups, self._cursor = lookups, cursor
        self._finder = PathFinder(lookups, cursor.facts)

    def hides(self, entry: Entry, policies: Sequence[Policy], workspace: Sequence[str]) -> bool:
        """Whether an entry's text must not be stored.

        `policies` hold now or held at the entry's time. `workspace` is the session's folders.
        """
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
        is_checked = policies or self._lookups.has_private_project
        paths = self._finder.in_call(call) if is_checked or places else set()
        if is_checked and not call.edits:
            paths |= self._finder.mentioned(call.text, policies, call.folder)
        named = [*map(self._lookups.locate, paths)] if is_checked else []
        is_private = not all(
            self._lookups.allows_file(rules, where) for rules in policies for where in named
        ) or self._is_more_private(named, workspace)
        fetched = [*paths, *_JOB.findall(call.text[:_HEAD])] if places else []
        fetches = any(_hash(place) in places for place in fetched)
        if is_private or fetches or own_output.is_run_by(call.command):
            _remember(self._cursor.hidden_calls, [call.key])
            _remember(places, map(_hash, self._finder.written_by(call)))
        elif is_checked and (folder := last_folder(call)):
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
        if not is_hidden and (policies or self._lookups.has_private_project):
            paths = self._finder.in_result(result.text, folder)
            paths |= self._finder.mentioned(result.text, policies, folder)
            listed = [*map(self._lookups.locate, paths)]
            is_hidden = any(
                self._lookups.excludes(rules, where) for rules in policies for where in listed
            ) or self._is_more_private(listed, workspace)
        if is_hidden:
            head = result.text[:_HEAD]
            is_running = "running" in head[:300].lower()
            places = _RESULT_FILE.findall(head) + (_JOB.findall(head[:300]) if is_running else [])
            _remember(self._cursor.hidden_places, map(_hash, places))
        return is_hidden

    def _is_more_private(self, paths: list[Location], workspace: Sequence[str]) -> bool:
        """Whether a path is in a local-only or isolated project, and the session in none such."""
        if not (paths and self._lookups.has_private_project):
            return False
        own = [self._lookups.project_of_folder(storable(folder)) for folder in workspace if folder]
        others = filter(
            None, map(self._lookups.project_of_folder, {where.folder for where in paths})
        )
        return not all(any(policy.may_hold(held, other) for held in own) for other in others)


def _hash(place: str) -> str:
    """Return a short hash of a file or job, since a cursor must hold no conversation text."""
    return stable_id(os.path.normpath(place))[:16]


def _remember(known: list[str], new: Iterable[str]) -> None:
    known[:] = [*dict.fromkeys([*known, *new])][-_REMEMBERED:]
