"""Claiming and completing maintenance tasks, for a live agent that works in place of a provider."""

from recalletta import times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.llm.request import ModelPrompt
from recalletta.maintenance import prompts
from recalletta.model import SHORT_ID_LENGTH
from recalletta.store import tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task
from recalletta.text import one_line

CLAIM_MINUTES = 10


def claim_next_task(
    store: Store, config: Config, project: str | None
) -> tuple[Task, ModelPrompt] | None:
    """Claim a project's most pressing task for ten minutes, and return it with its prompt.

    Return None if no task waits, or `project` is None. Tasks that have nothing left to work on are
    marked as expired on the way.
    """
    for task in _filter_permitted(store, config, project, tasks.list_pending(store)):
        if not (prompt := prompts.build_prompt(store, config, task)):
            tasks.finish(store, task, None, "expired")
        elif tasks.claim(store, task, tasks.LIVE_AGENT, CLAIM_MINUTES * times.MINUTE):
            return task, prompt
    return None


def submit_answer(
    store: Store, config: Config, project: str | None, task_id: str, answer: str
) -> int | None:
    """Apply the answer to a claimed task, and return how many parts of the answer were dropped.

    Return None if the task was finished before. Raise unless `task_id`, which may be a prefix,
    names one claimed task of the project.
    """
    prefix = task_id.strip().lower()
    matches = []
    if len(prefix) >= SHORT_ID_LENGTH:
        attempted = tasks.list_attempted_by_prefix(store, prefix)
        matches = _filter_permitted(store, config, project, attempted)
    if len(matches) != 1:
        problem = f"{one_line(task_id, 40)!r} is no claimed task of this project."
        raise RecallettaError(problem, fix="call claim_task")
    return prompts.complete_task(store, config, matches[0], tasks.LIVE_AGENT, answer)


def count_backlog(store: Store, config: Config, project: str | None) -> int:
    """Return how many of a project's prompts still wait for rules to be extracted from them."""
    return len(_filter_permitted(store, config, project, tasks.list_pending_extractions(store)))


def _filter_permitted(
    store: Store, config: Config, project: str | None, listed: list[Task]
) -> list[Task]:
    """Return the tasks that belong to the project and that the privacy policy allows."""
    in_project = [task for task in listed if tasks.get_project(store, task) == project]
    return tasks.filter_permitted(store, config, in_project)
