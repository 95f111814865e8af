"""Decides which tool calls and results of an allowed session must still not be stored.

A call that reads or writes where the policy forbids is hidden with its result. Of a call that runs
recalletta, only the result is hidden. So is any later result that fetches a hidden one from a file
or a background job, and what the user typed in answer to a private call.
"""

import os
import re
from collections.abc import Iterable, Sequence

from recalletta import own_output
from recalletta.agents.parser import ParsedMessage
from recalletta.capture.checkpoint import Checkpoint
from recalletta.capture.tool_paths import PathFinder, PathLookups, find_final_folder
from recalletta.model import stable_id
from recalletta.store.privacy import policy
from recalletta.store.privacy.policy import PathForms, Policy
from recalletta.text import to_storable

_MAX_REMEMBERED = 128  # hidden calls, and places of hidden results
_RESULT_FILE = re.compile(r"(?:saved|written) to:? (/\S+?)\.?(?=\s|$)")
_JOB = re.compile(r"""(?<![a-z])id["']?[ :=]+["']?([\w-]+)""", re.IGNORECASE)
_HEAD_CHARACTERS = 2000  # characters of a result in which an agent says where the rest is


class ToolFilter:
    """Judges one transcript's tool calls and results in order, keeping its state in the checkpoint."""

    def __init__(self, lookups: PathLookups, checkpoint: Checkpoint) -> None:
        """Keep the cached lookups and the checkpoint, and build a path finder for the checkpoint's
        session.
        """
        self._lookups, self._checkpoint = lookups, checkpoint
        self._finder = PathFinder(lookups, checkpoint.facts)
        self._private_records: set[int] = set()  # the starts of those that answer a private call

    def should_hide(
        self,
        message: ParsedMessage,
        policies: Sequence[Policy],
        workspace: Sequence[str],
        record: int | None,
    ) -> bool:
        """Return whether the text of a tool call, a result, a plan or an answer to a call must not
        be stored; False for any other message.

        Hidden calls, and the files and jobs that hold hidden results, are remembered in the
        checkpoint. `policies` apply now or applied at the message's time. `workspace` is the
        session's folders. `record` is the start of the message's record, or None if that is the
        whole file. A prompt in the record of a call's result is the user's answer to that call.
        """
        if message.quotes in self._checkpoint.hidden_calls:
            return True
        answers_private_call = message.call_key in self._checkpoint.private_calls
        match message.type:
            case "call":
                return self._should_hide_call(message, policies, workspace)
            case "output":
                if answers_private_call and record is not None:
                    self._private_records.add(record)
                return self._should_hide_result(message, policies, workspace)
            case "prompt":
                return answers_private_call or record in self._private_records
            case "plan":  # an agent proposes one by a tool call
                return self._names_forbidden_path(message.text, "", policies, workspace)
        return False

    def record_skipped(self, message: ParsedMessage) -> None:
        """Remember a call that is not stored, so that its result and the user's answer are hidden,
        even after a pause ends.
        """
        if message.type == "call":
            _append_bounded(self._checkpoint.hidden_calls, [message.key])
            _append_bounded(self._checkpoint.private_calls, [message.key])

    def _should_hide_call(
        self, call: ParsedMessage, policies: Sequence[Policy], workspace: Sequence[str]
    ) -> bool:
        """Return whether a call names a path that a policy forbids, or that is in a more private
        project.

        If it does, or runs recalletta, or fetches an earlier hidden result, the checkpoint notes
        that its result and output files are hidden. Otherwise it notes the folder in which the call
        ends.
        """
        places = self._checkpoint.hidden_places
        is_checked = policies or self._lookups.has_private_project
        paths = self._finder.find_in_call(call) if is_checked or places else set()
        if is_checked and not call.edits:
            paths |= self._finder.find_restricted_mentions(call.text, policies, call.folder)
        named = [*map(self._lookups.locate, paths)] if is_checked else []
        is_private = not all(
            self._lookups.allows_file(rules, where) for rules in policies for where in named
        ) or self._is_more_private(named, workspace)
        fetched = [*paths, *_JOB.findall(call.text[:_HEAD_CHARACTERS])] if places else []
        fetches = any(_hash_place(place) in places for place in fetched)
        if is_private:
            self.record_skipped(call)
        if is_private or fetches or own_output.runs_recalletta(call.command):
            _append_bounded(self._checkpoint.hidden_calls, [call.key])
            _append_bounded(places, map(_hash_place, self._finder.find_output_files(call)))
        elif is_checked and (folder := find_final_folder(call)):
            folders = self._checkpoint.call_folders
            folders[call.key] = to_storable(folder)
            if len(folders) > _MAX_REMEMBERED:
                del folders[next(iter(folders))]
        return is_private

    def _should_hide_result(
        self, result: ParsedMessage, policies: Sequence[Policy], workspace: Sequence[str]
    ) -> bool:
        """Return whether a result answers a hidden call, is our own output, or lists forbidden
        paths.

        For such a result, the checkpoint notes the files and jobs in which it says that more can be
        found. The call's folder is dropped from the checkpoint.
        """
        has_hidden_call = result.call_key in self._checkpoint.hidden_calls
        is_hidden = has_hidden_call or own_output.has_notice(result.text)
        folder = self._checkpoint.call_folders.pop(result.call_key, "")
        is_hidden = is_hidden or self._names_forbidden_path(
            result.text, folder, policies, workspace
        )
        if is_hidden:
            head = result.text[:_HEAD_CHARACTERS]
            places = _RESULT_FILE.findall(head)
            if "running" in head[:300].lower():
                places += _JOB.findall(head[:300])
            _append_bounded(self._checkpoint.hidden_places, map(_hash_place, places))
        return is_hidden

    def _names_forbidden_path(
        self, text: str, folder: str, policies: Sequence[Policy], workspace: Sequence[str]
    ) -> bool:
        """Return whether a text from `folder` names a path that is excluded, or in a more private
        project.
        """
        if not (policies or self._lookups.has_private_project):
            return False
        paths = self._finder.find_in_result(text, folder)
        paths |= self._finder.find_restricted_mentions(text, policies, folder)
        listed = [*map(self._lookups.locate, paths)]
        return any(
            self._lookups.excludes(rules, where) for rules in policies for where in listed
        ) or self._is_more_private(listed, workspace)

    def _is_more_private(self, paths: list[PathForms], workspace: Sequence[str]) -> bool:
        """Return whether a path lies in a project that is more private than all of the session's."""
        if not (paths and self._lookups.has_private_project):
            return False
        own = [
            self._lookups.project_of_folder(to_storable(folder)) for folder in workspace if folder
        ]
        others = filter(
            None, map(self._lookups.project_of_folder, {where.folder for where in paths})
        )
        return not all(
            any(policy.may_store_text_of(project, other) for project in own) for other in others
        )


def _hash_place(place: str) -> str:
    """Return a short hash of a file's path or a job's id, since a checkpoint must hold no text."""
    return stable_id(os.path.normpath(place))[:16]


def _append_bounded(known: list[str], new: Iterable[str]) -> None:
    """Add new items to a list in place, without duplicates, and drop the oldest beyond the limit."""
    known[:] = [*dict.fromkeys([*known, *new])][-_MAX_REMEMBERED:]
