"""Finds the warning that a file's history holds for an agent that is about to work on it.

Most setbacks are about one piece of work, and were dealt with in their own session. So a later
session hears of one only if it holds for the whole file, or bears on what that session was asked.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain

from recalletta import times
from recalletta.history import objections, session_changes
from recalletta.history.edits import Edit, squeeze
from recalletta.history.key_sentences import find_terms
from recalletta.history.setbacks import names_file, read_added_line
from recalletta.history.tool_hint import ToolHint
from recalletta.model import Session, stable_id
from recalletta.search.index import Index, translate_tantivy_errors
from recalletta.store import sessions, setbacks
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.store.setbacks import Setback
from recalletta.text import one_line, strip_injected

# A setback lapses after so long, or once so many later sessions have edited the file.
_LIFETIME = 90 * times.DAY, 3
_LASTING_LIFETIME = 365 * times.DAY, 10
_BUSY_EDITORS = 5  # sessions; a file that so many have edited serves many purposes
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc")
_SAME_CAUSE = 3  # shared terms
_MAX_CANDIDATES = 4
_MAX_REQUESTS = 2
_MAX_LATER_REQUESTS = 20
_MAX_REQUEST_LENGTH = 600
_RARE_SHARE = 0.02  # of the index's passages
_RARE_PASSAGES = 10
_EVENTS = {
    "refused": "{who} refused an edit to {path}",
    "undone": "{who} rewound a turn that edited {path}",
    "reverted": "{who} asked to revert an edit to {path}",
    "corrected": "{who} objected to an edit to {path}",
}


def find(
    store: Store, index: Index, scope: Scope, path: str, running: Sequence[str] = ()
) -> ToolHint | None:
    """Return a warning if a change to this file did not stand in an earlier session, else None.

    `running` holds the ids of the running session and of its parents or subagent, whose requests
    tell its task. It reads what `setback_scan` has stored, so most files cost one query.
    """
    now = scope.ended_before or times.now()
    found = setbacks.list_for_file(store, scope, path, now - _LASTING_LIFETIME[0], _MAX_CANDIDATES)
    read_task = cache(partial(_read_task, store, running, now))
    for session_id, setback in found:
        age, limit = _LASTING_LIFETIME if setback.is_lasting else _LIFETIME
        editors_since = setbacks.list_editors(store, scope, path, setback.at, limit)
        if now - setback.at > age or len(editors_since) == limit:
            continue
        session = sessions.get(store, session_id)
        if not (session and scope.is_visible(sessions.top_level_session(store, session))):
            continue
        is_narrow = _is_narrow(store, scope, path)
        if (
            setback.is_lasting
            or any(_repeats(setback, other) for other_id, other in found if other_id != session_id)
            or (is_narrow and _is_firm(setback))
            or (not editors_since and _is_instruction(setback))
            or (is_narrow and not editors_since and _may_concern(read_task(), path))
            or (
                (shared := _find_shared_subjects(index, setback, read_task()))
                and not _has_moved_on(store, session_id, setback, editors_since, shared)
            )
        ) and not _was_made_later(store, setback, [session_id, *editors_since]):
            # One prompt or command may end the changes to several files.
            key = f"file{stable_id(setback.said)[:16]}"
            return ToolHint(key, session, setback.start, _format_lines(session, setback))
    return None


def _is_narrow(store: Store, scope: Scope, path: str) -> bool:
    """Return whether a file serves one purpose, unlike a document or a file that many tasks edit."""
    editors = setbacks.list_editors(store, scope, path, 0, _BUSY_EDITORS)
    return len(editors) < _BUSY_EDITORS and not path.lower().endswith(_DOCUMENTS)


def _iter_later_edits(store: Store, setback: Setback, session_ids: list[str]) -> Iterator[Edit]:
    """Yield the edits that these sessions tried on a setback's file after it."""
    for session in session_ids:
        yield from map(Edit, setbacks.list_latest_edits(store, session, setback.path, setback.at))


def _was_made_later(store: Store, setback: Setback, session_ids: list[str]) -> bool:
    """Return whether one of these sessions went on to add the line that a setback quotes."""
    line = squeeze(read_added_line(setback.tried))
    return bool(line) and any(
        any(added.startswith(line) for added in edit.distinctive_lines)
        and not session_changes.has_failed(store, edit)
        for edit in _iter_later_edits(store, setback, session_ids)
    )


def _repeats(setback: Setback, other: Setback) -> bool:
    """Return whether two setbacks had the same cause. A fork's copy of one is no repetition."""
    shared = find_terms(setback.said) & find_terms(other.said)
    return other.kind == setback.kind and other.at != setback.at and len(shared) >= _SAME_CAUSE


def _is_firm(setback: Setback) -> bool:
    """Return whether a change was taken back as a whole, or the words state a constraint."""
    return setback.kind not in ("refused", "corrected") or objections.is_firm(setback.said)


def _is_instruction(setback: Setback) -> bool:
    """Return whether the words say how a file's code is to be written, and do more than take one
    change back.
    """
    is_on_code = not setback.path.lower().endswith(_DOCUMENTS)
    return is_on_code and setback.kind != "reverted" and objections.is_firm(setback.said)


def _read_task(store: Store, running: Sequence[str], now: int) -> str:
    """Return the openings of the running sessions' latest requests, or "" if none is stored yet."""
    return "\n".join(
        strip_injected(request.text)[:_MAX_REQUEST_LENGTH]
        for session in running
        for request in setbacks.list_latest_requests(store, session, now, _MAX_REQUESTS)
    )


def _may_concern(task: str, path: str) -> bool:
    """Return whether a task names a file, or is not known."""
    return not task or names_file(task, path)


def _has_moved_on(
    store: Store, session: str, setback: Setback, editors_since: list[str], stems: set[str]
) -> bool:
    """Return whether a setback is no longer the last word on a subject: the user came back to that
    in the same session, or a later session changed the file's lines on it.
    """
    requests = setbacks.list_latest_requests(store, session, times.now(), _MAX_LATER_REQUESTS)
    said = (each.text for each in requests if each.type == "prompt" and each.at > setback.at)
    edits = _iter_later_edits(store, setback, editors_since)
    changed = (line for edit in edits for line in edit.added_lines | edit.removed_lines)
    starts = [stem.removesuffix("i") for stem in stems]  # "currency" has the stem "currenci"
    return any(start in text for text in map(str.lower, chain(said, changed)) for start in starts)


def _find_shared_subjects(index: Index, setback: Setback, task: str) -> set[str]:
    """Return the stems that a task and a setback's words have in common and that are seldom spoken.

    The words of the file's path do not count, since most tasks that lead to the file have them.
    """
    asked, said, named = map(objections.find_subjects, (task, setback.said, setback.path))
    shared = asked & (said - named)
    with translate_tantivy_errors():
        if not (shared and (searcher := index.searcher())):
            return shared
        rare = max(_RARE_PASSAGES, _RARE_SHARE * searcher.num_docs)
        return {stem for stem in shared if searcher.doc_freq("said", stem) <= rare}


def _format_lines(session: Session, setback: Setback) -> list[str]:
    """Return what happened and when, what was tried, and the words that said why, as a quote."""
    who = f"teammate {one_line(session.owner, 60)}" if session.owner else "the user"
    event = _EVENTS[setback.kind].format(who=who, path=one_line(setback.path, 120))
    return [
        f"On {times.format_day(setback.at)} {event}.",
        *([f"The agent had tried {setback.tried}."] if setback.tried else []),
        f'{who[0].upper()}{who[1:]} said then: "{setback.said}"',
    ]
