"""Joins sessions into threads of work, by plan, fork, feature branch and pull request.

A thread is a list of one project's top-level sessions, in the order in which they ended. A session
that the scope hides is in no thread, and joins no others.
"""

from dataclasses import replace

import msgspec

from recalletta import times
from recalletta.history import decisions, digest, key_sentences
from recalletta.history.digest import Digest
from recalletta.model import Session
from recalletta.store import sessions, structure, thread_links
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_TRUNKS = frozenset({"main", "master", "trunk", "develop", "development", "dev", "default", "HEAD"})
_MAX_SESSIONS = 50
_OPENING_LENGTH = 20  # characters of a sentence that show it to be part of a title
_MAX_PAUSE = 30 * times.DAY  # after a longer one, a branch's name is taken to be used again


def is_feature_branch(branch: str | None) -> bool:
    """Return whether a branch is one for a single piece of work, going by its name."""
    return bool(branch) and branch not in _TRUNKS


def list_for_session(store: Store, scope: Scope, session: Session) -> list[Session]:
    """Return the thread that a session is part of, or no sessions if the scope hides it."""
    return _collect(store, scope, [sessions.top_level_session(store, session)])


def list_for_branch(store: Store, scope: Scope, branch: str | None) -> list[Session]:
    """Return the latest thread of a feature branch in the scope's project. A trunk has none."""
    if not (branch and scope.project and is_feature_branch(branch)):
        return []
    return _collect(store, scope, thread_links.list_on_branch(store, scope, branch, 1))


def read_current_digests(store: Store, thread: list[Session]) -> list[Digest]:
    """Return the digest of each of a thread's sessions, with only what still holds at its end.

    A decision, or a report of what was built, goes if a later session decided or changed something
    on its subject. Open work goes if a later session edited files or spoke of it, since it may well
    be done. A change that the user asked for stays only if it may concern an earlier session.
    Digests are built and cached if need be.
    """
    digests = [digest.get_or_build(store, session.id) for session in thread]
    current = []
    corrections: list[frozenset[str]] = []
    reported: list[frozenset[str]] = []
    has_later_edits = False
    for place, (session, own) in reversed(list(enumerate(zip(thread, digests, strict=True)))):
        is_opening = place > 0 and own.change[:_OPENING_LENGTH] in session.title
        looks_back = is_opening or any(earlier.decisions for earlier in digests[:place])
        changes = [own.change] if looks_back else []
        current.append(
            msgspec.structs.replace(
                own,
                decisions=decisions.drop_changed(own.decisions, corrections),
                built="".join(decisions.drop_changed([own.built], corrections)),
                change="".join(decisions.drop_changed(changes, corrections)),
                left=[] if has_later_edits else decisions.drop_changed(own.left, reported),
            )
        )
        corrections += own.corrections
        has_later_edits |= bool(own.files)
        lists = structure.list_of_type(store, session.id, "todos")
        todos = [line for todos in lists for line in todos.text.split("\n")]
        reported += map(key_sentences.find_terms, (session.title, own.outcome, *todos))
    return current[::-1]


def is_in_doubt(decision: str, later: list[Digest]) -> bool:
    """Return whether the later sessions of a thread may have replaced a decision without naming it.

    They may if the user asked for another way, or the agent reported taking one. "Go with an LRU"
    shares no word with "I chose Redis".
    """
    terms = key_sentences.find_terms(decision)
    return any(summary.change for summary in later) or any(
        key_sentences.REVERSAL.search(other) or len(terms & key_sentences.find_terms(other)) > 1
        for summary in later
        for other in summary.decisions
    )


def _collect(store: Store, scope: Scope, seeds: list[Session]) -> list[Session]:
    """Return these sessions and those that are linked to them, about 50 at most, in order."""
    found = {seed.id: seed for seed in seeds if scope.is_visible(seed)}
    waiting = list(found.values())
    searched: set[str] = set()  # the sessions whose neighbours on their branch are known
    while waiting and len(found) < _MAX_SESSIONS:
        session = waiting.pop(0)
        linked = thread_links.list_by_plan_or_fork(store, session)
        linked += thread_links.list_by_pull_request(store, session)
        if session.id not in searched:
            neighbours = _list_branch_neighbours(store, scope, session)
            searched.update(other.id for other in neighbours)
            linked += neighbours
        for other in linked:
            is_allowed = scope.is_visible(other) and not (scope.own_only and other.owner)
            is_part = other.project == session.project and other.relation != "subagent"
            if is_allowed and is_part and other.id not in found:
                found[other.id] = other
                waiting.append(other)
    return sorted(found.values(), key=lambda session: (session.updated_at, session.started_at))


def _list_branch_neighbours(store: Store, scope: Scope, session: Session) -> list[Session]:
    """Return the sessions on a session's feature branch that no long pause parts from it."""
    if not (session.branch and is_feature_branch(session.branch)):
        return []
    within = replace(scope, project=session.project)
    runs: list[list[Session]] = []
    for other in thread_links.list_on_branch(store, within, session.branch, _MAX_SESSIONS):
        if not runs or runs[-1][-1].started_at - other.updated_at > _MAX_PAUSE:
            runs.append([])
        runs[-1].append(other)
    return next((run for run in runs if any(other.id == session.id for other in run)), [])
