"""Maintenance tasks. A claim only spares a second effort: it is `finish` that happens once."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from recalletta import times
from recalletta.store.database import Store, placeholders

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
