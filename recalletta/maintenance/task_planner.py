"""Queues the tasks that no prompt triggers: merging and refining rules, and summarising sessions.

Only recent work gets such tasks, and only a few of each kind are open at a time.
"""

from collections.abc import Iterator

from recalletta import times
from recalletta.model import stable_id
from recalletta.store import rules, summaries, tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task

_RECENT = 7 * times.DAY
_QUIET = times.HOUR  # without a message for so long, a session counts as ended
_MAX_OPEN_PER_KIND = 10
_WORDY_RULE_LENGTH = 140  # characters
_MIN_SUMMARY_MESSAGES = 10  # messages


def list_needed_tasks(store: Store) -> list[Task]:
    """Return the merge, refine and summary tasks that are needed and not yet queued, up to ten open
    ones of a kind.
    """
    queued = tasks.list_open(store)
    now = times.now()
    new: list[Task] = []
    for task in (*_iter_rule_tasks(store, now), *_iter_summary_tasks(store, now)):
        same_kind = [other for other in (*queued, *new) if other.kind == task.kind]
        if len(same_kind) >= _MAX_OPEN_PER_KIND or _get_topic(task) in map(_get_topic, same_kind):
            continue
        if not tasks.exists(store, task.id):
            new.append(task)
    return new


def queue_needed_tasks(store: Store) -> None:
    """Queue the merge, refine and summary tasks that recent rules and sessions need."""
    with store.transaction():
        for task in list_needed_tasks(store):
            tasks.add(store, task)


def _get_topic(task: Task) -> object:
    """Return a task's project, session and subject, by which two tasks about the same thing are
    recognized.
    """
    return task.project, task.session, task.subject


def _iter_rule_tasks(store: Store, now: int) -> Iterator[Task]:
    """Yield the tasks for the last week's candidates: to refine each wordy one, and to merge the
    rules of each project that has a new candidate and another rule.
    """
    seen = set()
    for rule in rules.list_new_project_candidates(store, now - _RECENT):
        project = rule.project or ""
        if len(rule.text) > _WORDY_RULE_LENGTH and rule.source != "model":
            key = stable_id(tasks.REFINE, rule.id)
            yield Task(key, tasks.REFINE, project, subject=rule.id, created_at=now)
        # Only a project's latest candidate sets off a merge.
        if project not in seen and rules.has_other_live(store, project, rule.id):
            yield Task(stable_id(tasks.MERGE, rule.id), tasks.MERGE, project, created_at=now)
        seen.add(project)


def _iter_summary_tasks(store: Store, now: int) -> Iterator[Task]:
    """Yield a summary task for each long session that recently ended on this machine."""
    ended = summaries.list_sessions_to_summarise(
        store, now - _RECENT, now - _QUIET, _MIN_SUMMARY_MESSAGES, 3 * _MAX_OPEN_PER_KIND
    )
    for session in ended:
        key = stable_id(tasks.SUMMARISE, session.id, str(session.updated_at))
        yield Task(key, tasks.SUMMARISE, session.project, session.id, session.cwd, created_at=now)
