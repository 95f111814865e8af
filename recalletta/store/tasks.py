"""Maintenance tasks. A claim only spares a second effort: it is `finish` that happens once."""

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
    id: str
    kind: str
    project: str
    session: str | None = None
    cwd: str = ""
    subject: str = ""
    created_at: int = 0
    is_private: bool = False
    state: State = "pending"
    attempts: int = 0
    due_at: int = 0
    actor: str | None = None
    error: str | None = None


_COLUMNS = ", ".join(Task.__struct_fields__)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Task]:
    """Oldest first. A task whose claim has run out is pending again."""
    query = f"SELECT {_COLUMNS} FROM tasks WHERE {condition} ORDER BY created_at, pk"
    found, now = [Task(*row) for row in store.run(query, *values)], times.now()
    return [
        replace(task, state="pending") if task.state == "claimed" and task.due_at <= now else task
        for task in found
    ]


def waiting(store: Store, condition: str = "TRUE", *values: object) -> list[Task]:
    """The tasks that anyone may claim, in the order in which they should be done."""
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
    return waiting(store)


def list_pending_extractions(store: Store, project: str | None = None) -> list[Task]:
    """Return the pending tasks that extract rules from a prompt, of one project or of all."""
    if project is None:
        return waiting(store, "kind = ?", EXTRACT)
    return waiting(store, "project = ? AND kind = ?", project, EXTRACT)


def list_due(store: Store, now: int, *, all_kinds: bool) -> list[Task]:
    """Return the pending tasks whose retry time has come: all kinds, or only extractions."""
    return waiting(store, "due_at <= ? AND (? OR kind = ?)", now, all_kinds, EXTRACT)


def list_pending_created_before(store: Store, before: int) -> list[Task]:
    """Return the pending tasks that were queued before a time."""
    return waiting(store, "created_at < ?", before)


def get_if_pending(store: Store, task_id: str) -> Task | None:
    """Return the task as it is stored now, or None if it is claimed, finished or gone."""
    return next(iter(waiting(store, "id = ?", task_id)), None)


def add(store: Store, task: Task) -> None:
    """Queue a task, unless it has been before. Whoever adds it as private makes it so."""
    row = astuple(task)
    store.run(
        f"""INSERT INTO tasks ({_COLUMNS}) VALUES ({placeholders(row)})
        ON CONFLICT (id) DO UPDATE SET is_private = TRUE WHERE excluded.is_private""",
        *row,
    )


def claim(store: Store, task: Task, actor: str, duration: int) -> Task | None:
    """None if someone else has claimed it since it was read."""
    until, attempts = times.now() + duration, task.attempts + 1
    taken = store.run(
        f"""UPDATE tasks SET state = 'claimed', attempts = ?, due_at = ?, actor = ?
        WHERE id = ? AND attempts = ? AND {OPEN}""",
        *(attempts, until, actor, task.id, task.attempts),
    )
    claimed = replace(task, state="claimed", attempts=attempts, due_at=until, actor=actor)
    return claimed if taken.rowcount else None


def release(store: Store, claimed: Task, error: str, wait: int) -> None:
    """Give a task back, unless the claim ran out and it is another's by now."""
    store.run(
        """UPDATE tasks SET state = 'pending', due_at = ?, error = ?
        WHERE id = ? AND attempts = ? AND state = 'claimed'""",
        *(times.now() + wait, error, claimed.id, claimed.attempts),
    )


def finish(store: Store, task: Task, actor: str | None, state: State = "done") -> bool:
    """Call it in the transaction that applies the result. False if it was finished before."""
    finished = store.run(
        f"""UPDATE tasks SET state = ?, actor = ?, due_at = ?, subject = '', cwd = '', error = NULL
        WHERE id = ? AND {OPEN}""",
        *(state, actor, times.now(), task.id),
    )
    return bool(finished.rowcount)


def delete_finished_before(store: Store, before: int) -> None:
    """Delete the tasks that were finished before a time."""
    store.run(f"DELETE FROM tasks WHERE NOT {OPEN} AND due_at < ?", before)


def has_provider(config: Config) -> bool:
    """Whether the background process is to send tasks to a provider."""
    return config.dispatcher_enabled and config.maintenance_provider != "none"


def permitted(store: Store, config: Config, found: list[Task]) -> list[Task]:
    """None while memory is paused, and none of a folder that is excluded by now."""
    allowed = policy.current(store, config)
    if allowed.paused or not found:
        return []
    if not allowed.has_lists:
        return found
    allowed = redaction.current(store, config).policy(allowed)
    return [task for task in found if all(map(allowed.allows_folder, _folders(store, task)))]


def may_send(store: Store, config: Config, task: Task) -> bool:
    """Whether a permitted task may go to a provider."""
    if task.is_private or (task.kind == EXTRACT and config.llm_capture_disabled):
        return False
    project = projects.get(store, project_of(store, task))
    opened = workspaces.of(task.session) if task.session else []  # before its session is stored
    others = (visibility.project_around(store, config, folder) for folder in opened)
    return bool(project) and not any(each and each.local_only for each in (project, *others))


def project_of(store: Store, task: Task) -> str:
    """A session may have moved to another project since its task was queued."""
    session = sessions.own(store, task.session) if task.session else None
    return session.project if session else task.project


def _folders(store: Store, task: Task) -> list[str]:
    """A rule may have been learned in any folder of its project."""
    if task.session:
        return [task.cwd, *workspaces.of(task.session)]
    own = f"SELECT DISTINCT cwd FROM sessions WHERE project = ? AND {sessions.OWN}"
    used = store.column(own, task.project)
    project = projects.get(store, task.project)
    return used + (projects.folders_here(store, project) if project else [])
