"""The queue of maintenance tasks, and the privacy checks on who may work on one.

A claim only avoids duplicate effort. It is `finish` that makes sure a result is applied once. The
privacy checks are made anew each time, since the user's choices change.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from recalletta import times
from recalletta.config import Config
from recalletta.store import projects, redaction, sessions
from recalletta.store.database import Store, placeholders
from recalletta.store.privacy import policy, visibility, workspaces

EXTRACT = "extract_rules_from_prompt"
MERGE = "merge_rules"
REFINE = "refine_rule"
SUMMARISE = "summarise_session"
KINDS = (EXTRACT, MERGE, REFINE, SUMMARISE)  # the most pressing first

LIVE_AGENT = "agent"  # the actor of a task that is claimed over MCP

State = Literal["pending", "claimed", "done", "expired"]
OPEN = "state IN ('pending', 'claimed')"


class Task(Struct):
    """A piece of maintenance for a model or the built-in extractor, as stored in the `tasks` table."""

    id: str
    kind: str
    project: str
    session: str | None = None
    cwd: str = ""
    subject: str = ""  # the prompt to extract rules from, or the id of the rule to refine
    created_at: int = 0
    is_private: bool = False  # never sent to a provider
    state: State = "pending"
    attempts: int = 0
    due_at: int = 0  # when it may be tried again, when its claim ends, or when it was finished
    actor: str | None = None  # who claimed or finished it
    error: str | None = None


_COLUMNS = ", ".join(Task.__struct_fields__)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Task]:
    """Return the tasks that meet an SQL condition, oldest first. For use in the store.

    A task whose claim has run out is returned as pending.
    """
    query = f"SELECT {_COLUMNS} FROM tasks WHERE {condition} ORDER BY created_at, pk"
    found = [Task(*row) for row in store.run(query, *values)]
    now = times.now()
    return [
        replace(task, state="pending") if task.state == "claimed" and task.due_at <= now else task
        for task in found
    ]


def select_pending(store: Store, condition: str = "TRUE", *values: object) -> list[Task]:
    """Return the pending tasks that meet an SQL condition, the most pressing first."""
    found = select(store, f"{OPEN} AND {condition}", *values)
    pending = (task for task in found if task.state == "pending")
    return sorted(pending, key=lambda task: (KINDS.index(task.kind), task.attempts))


def exists(store: Store, task_id: str) -> bool:
    """Return whether a task with this id is stored, finished or not."""
    return bool(select(store, "id = ?", task_id))


def list_all(store: Store) -> list[Task]:
    """Return every task, finished or not, oldest first."""
    return select(store)


def list_open(store: Store) -> list[Task]:
    """Return the pending and the claimed tasks, oldest first."""
    return select(store, OPEN)


def list_finished(store: Store) -> list[Task]:
    """Return the done and the expired tasks, oldest first."""
    return select(store, f"NOT {OPEN}")


def list_attempted_by_prefix(store: Store, prefix: str) -> list[Task]:
    """Return the tasks whose id starts with `prefix` and that have been claimed at least once."""
    return select(store, "id BETWEEN ?1 AND ?1 || '~' AND attempts", prefix)


def list_pending(store: Store) -> list[Task]:
    """Return the tasks that anyone may claim, the most pressing first."""
    return select_pending(store)


def list_pending_extractions(store: Store, project: str | None = None) -> list[Task]:
    """Return the pending tasks that extract rules from a prompt, of one project or of all."""
    if project is None:
        return select_pending(store, "kind = ?", EXTRACT)
    return select_pending(store, "project = ? AND kind = ?", project, EXTRACT)


def list_extractions(store: Store, session: str) -> list[Task]:
    """Return the tasks, finished or not, that extract rules from a session's prompts."""
    return select(store, "session = ? AND kind = ?", session, EXTRACT)


def list_due(store: Store, now: int, *, all_kinds: bool) -> list[Task]:
    """Return the pending tasks whose retry time has come: all kinds, or only extractions."""
    return select_pending(store, "due_at <= ? AND (? OR kind = ?)", now, all_kinds, EXTRACT)


def list_pending_created_before(store: Store, before: int) -> list[Task]:
    """Return the pending tasks that were queued before a time."""
    return select_pending(store, "created_at < ?", before)


def get_if_pending(store: Store, task_id: str) -> Task | None:
    """Return the task as it is stored now, or None if it is claimed, finished or gone."""
    return next(iter(select_pending(store, "id = ?", task_id)), None)


def add(store: Store, task: Task) -> None:
    """Queue a task, unless its id is already stored. Adding it again as private makes it private."""
    row = astuple(task)
    store.run(
        f"""INSERT INTO tasks ({_COLUMNS}) VALUES ({placeholders(row)})
        ON CONFLICT (id) DO UPDATE SET is_private = TRUE WHERE excluded.is_private""",
        *row,
    )


def claim(store: Store, task: Task, actor: str, duration: int) -> Task | None:
    """Claim a task for `duration` milliseconds, count one more attempt, and return it. Return None
    if another actor was first.
    """
    until = times.now() + duration
    attempts = task.attempts + 1
    updated = store.run(
        f"""UPDATE tasks SET state = 'claimed', attempts = ?, due_at = ?, actor = ?
        WHERE id = ? AND attempts = ? AND {OPEN}""",
        attempts,
        until,
        actor,
        task.id,
        task.attempts,
    )
    claimed = replace(task, state="claimed", attempts=attempts, due_at=until, actor=actor)
    return claimed if updated.rowcount else None


def release(store: Store, claimed: Task, error: str, wait: int) -> None:
    """Make a claimed task pending again after a failure, to be retried in `wait` milliseconds.

    Nothing happens if the claim ran out and another actor has the task by now.
    """
    store.run(
        """UPDATE tasks SET state = 'pending', due_at = ?, error = ?
        WHERE id = ? AND attempts = ? AND state = 'claimed'""",
        times.now() + wait,
        error,
        claimed.id,
        claimed.attempts,
    )


def finish(store: Store, task: Task, actor: str | None, state: State = "done") -> bool:
    """Set an open task's state to "done" or "expired", and clear its text. Return False if it was
    already finished.

    Call this in the transaction that applies the task's result.
    """
    finished = store.run(
        f"""UPDATE tasks SET state = ?, actor = ?, due_at = ?, subject = '', cwd = '', error = NULL
        WHERE id = ? AND {OPEN}""",
        state,
        actor,
        times.now(),
        task.id,
    )
    return bool(finished.rowcount)


def delete_extractions(store: Store, session: str, at: int) -> None:
    """Delete the tasks, finished or not, of the prompt that was typed in a session at a time."""
    query = "DELETE FROM tasks WHERE session = ? AND kind = ? AND created_at = ?"
    store.run(query, session, EXTRACT, at)


def delete_finished_before(store: Store, before: int) -> None:
    """Delete the tasks that were finished before a time."""
    store.run(f"DELETE FROM tasks WHERE NOT {OPEN} AND due_at < ?", before)


def has_provider(config: Config) -> bool:
    """Return whether a provider is chosen and the background process may send tasks to it."""
    return config.dispatcher_enabled and config.maintenance_provider != "none"


def filter_permitted(store: Store, config: Config, found: list[Task]) -> list[Task]:
    """Return the tasks that may be worked on: none during a pause, and none of an excluded folder."""
    allowed = policy.load(store, config)
    if allowed.paused or not found:
        return []
    if not allowed.has_lists:
        return found
    allowed = redaction.load(store, config).extend_policy(allowed)
    return [task for task in found if all(map(allowed.allows_folder, _list_folders(store, task)))]


def may_send(store: Store, config: Config, task: Task) -> bool:
    """Return whether a task may go to a model provider.

    It may not if it is private, if it is an extraction and `llm.capture_disabled` is set, or if its
    project is unknown. Nor may it if its project, or that of any folder its session had open, is
    local-only.
    """
    if task.is_private or (task.kind == EXTRACT and config.llm_capture_disabled):
        return False
    project = projects.get(store, get_project(store, task))
    # The folders of a workspace are known before its session is stored.
    opened = workspaces.load_folders(task.session) if task.session else []
    others = (visibility.project_for_path(store, config, folder) for folder in opened)
    return bool(project) and not any(each and each.local_only for each in (project, *others))


def get_project(store: Store, task: Task) -> str:
    """Return the present project of a task, whose session may have moved since it was queued."""
    session = sessions.get_own(store, task.session) if task.session else None
    return session.project if session else task.project


def _list_folders(store: Store, task: Task) -> list[str]:
    """Return the folders from which a task's text may come.

    Those are its session's workspace or, for a task about rules, every folder of its project.
    """
    if task.session:
        return [task.cwd, *workspaces.load_folders(task.session)]
    own = f"SELECT DISTINCT cwd FROM sessions WHERE project = ? AND {sessions.IS_OWN}"
    used = store.column(own, task.project)
    project = projects.get(store, task.project)
    return used + (projects.local_folders(store, project) if project else [])
