"""The upkeep that needs no model."""

from dataclasses import dataclass

from recalletta import times
from recalletta.config import Config
from recalletta.maintenance import retention, task_planner
from recalletta.model import Session
from recalletta.rules import cleanup
from recalletta.store import maintenance_journal, tasks
from recalletta.store.database import Store
from recalletta.store.rules import Rule
from recalletta.store.tasks import Task

ACTOR = "cleanup"

_TASK_LIFE = 14 * times.DAY
_RECORDS_KEPT = 30 * times.DAY  # longer than anything takes to be queued again
_USAGE_KEPT = 400 * times.DAY
_COMPARED, _TIDIED = "rules_compared", "tidied_on"


@dataclass
class Chores:
    duplicates: list[tuple[Rule, Rule]]  # to keep, to drop
    aged: list[Rule]
    sessions: list[Session]
    tasks: list[Task]


def preview(store: Store, config: Config) -> Chores:
    duplicates = _duplicates(store)
    aged = _aged(store, duplicates)
    return Chores(duplicates, aged, retention.overdue(store, config), _stale_tasks(store))


def run(store: Store, config: Config, *, is_routine: bool = False) -> Chores:
    """A routine round compares rules only if one has changed, and ages and tidies once a day."""
    state = list(store.rows("SELECT count(*), total(revision) FROM rules")[0])
    compares = not is_routine or store.get(_COMPARED) != state
    tidies = not is_routine or store.get(_TIDIED) != times.day(times.now())
    duplicates = _duplicates(store) if compares else []
    aged = _aged(store, duplicates) if tidies else []
    _mend_rules(store, duplicates, aged)
    if compares:
        store.set(_COMPARED, state)
    for task in (stale := _stale_tasks(store)):
        tasks.finish(store, task, None, "expired")
    removed = retention.apply(store, config)
    if tidies:
        _tidy(store)
    return Chores(duplicates, aged, removed, stale)


def _duplicates(store: Store) -> list[tuple[Rule, Rule]]:
    return [
        pair
        for pair in cleanup.duplicates(store)
        if not maintenance_journal.were_parted(store, *pair)
    ]


def _aged(store: Store, duplicates: list[tuple[Rule, Rule]]) -> list[Rule]:
    merged = {rule.id for pair in duplicates for rule in pair}
    return [rule for rule in cleanup.aged(store) if rule.id not in merged]


def _mend_rules(store: Store, duplicates: list[tuple[Rule, Rule]], aged: list[Rule]) -> None:
    for kept, dropped in duplicates:
        with maintenance_journal.recording(store, maintenance_journal.MERGED, ACTOR):
            cleanup.merge(store, kept, dropped)
    for rule in aged:
        with maintenance_journal.recording(store, "aged out", ACTOR):
            cleanup.age_out(store, rule)


def _stale_tasks(store: Store) -> list[Task]:
    return tasks.waiting(store, "created_at < ?", times.now() - _TASK_LIFE)


def _tidy(store: Store) -> None:
    now = times.now()
    with store.transaction():
        store.run(f"DELETE FROM tasks WHERE NOT {tasks.OPEN} AND due_at < ?", now - _RECORDS_KEPT)
        store.run("DELETE FROM usage WHERE at < ?", now - _USAGE_KEPT)
        maintenance_journal.drop_older(store, now - _RECORDS_KEPT)
        task_planner.plan(store)
        store.set(_TIDIED, times.day(now))
    store.rows("PRAGMA optimize")
    store.rows("PRAGMA wal_checkpoint(PASSIVE)")  # the kind that waits for nobody
