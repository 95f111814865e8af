"""Queueing the tasks that no prompt sets off. Only recent work gets them, and only a few."""

from collections.abc import Iterator

from recalletta import times
from recalletta.model import stable_id
from recalletta.store import rules, sessions, tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task

_RECENT = 7 * times.DAY
_QUIET = times.HOUR  # then a session is taken to have ended
_OPEN_OF_A_KIND = 10
_WORDY = 140  # characters
_WORTH_A_SUMMARY = 10  # messages


def wanted(store: Store) -> list[Task]:
    """The tasks that `plan` would queue."""
    queued, now = tasks.select(store, tasks.OPEN), times.now()
    new: list[Task] = []
    for task in (*_for_rules(store, now), *_for_sessions(store, now)):
        kin = [other for other in (*queued, *new) if other.kind == task.kind]
        if len(kin) >= _OPEN_OF_A_KIND or _topic(task) in map(_topic, kin):
            continue
        if not tasks.select(store, "id = ?", task.id):
            new.append(task)
    return new


def plan(store: Store) -> None:
    with store.transaction():
        for task in wanted(store):
            tasks.add(store, task)


def _topic(task: Task) -> object:
    return task.project, task.session, task.subject


def _for_rules(store: Store, now: int) -> Iterator[Task]:
    fresh = "status = 'candidate' AND project IS NOT NULL AND created_at > ? AND file IS NULL"
    seen = set()
    for rule in rules.select(store, fresh, now - _RECENT):
        project = rule.project or ""
        if len(rule.text) > _WORDY and rule.source != "model":
            key = stable_id(tasks.REFINE, rule.id)
            yield Task(key, tasks.REFINE, project, subject=rule.id, created_at=now)
        others = f"SELECT 1 FROM rules WHERE project = ? AND id != ? AND {rules.LIVE}"
        if project not in seen and store.value(others, project, rule.id):  # its latest candidate
            yield Task(stable_id(tasks.MERGE, rule.id), tasks.MERGE, project, created_at=now)
        seen.add(project)


def _for_sessions(store: Store, now: int) -> Iterator[Task]:
    """Another machine's sessions are that machine's to summarise."""
    ended = f"""updated_at BETWEEN ? AND ? AND {sessions.TOP_LEVEL} AND EXISTS (
        SELECT 1 FROM messages WHERE session = sessions.pk AND number = ? AND source IS NOT NULL
    ) ORDER BY updated_at DESC LIMIT ?"""
    values = now - _RECENT, now - _QUIET, _WORTH_A_SUMMARY - 1, 3 * _OPEN_OF_A_KIND
    for session in sessions.select(store, ended, *values):
        key = stable_id(tasks.SUMMARISE, session.id, str(session.updated_at))
        yield Task(key, tasks.SUMMARISE, session.project, session.id, session.cwd, created_at=now)
