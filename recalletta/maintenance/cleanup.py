"""The maintenance that needs no model: duplicates, old candidates, old sessions and stale tasks."""

from dataclasses import dataclass

from recalletta import times
from recalletta.config import Config
from recalletta.maintenance import retention, task_planner
from recalletta.model import Session
from recalletta.rules import cleanup, lookup
from recalletta.store import maintenance_journal, meta, rules, tasks, token_usage
from recalletta.store.database import Store
from recalletta.store.retention import optimize_database
from recalletta.store.rules import RuleRow
from recalletta.store.tasks import Task

ACTOR = "cleanup"

_MAX_TASK_AGE = 14 * times.DAY
_MAX_RECORD_AGE = 30 * times.DAY  # long enough that a finished task is not queued again
_MAX_USAGE_AGE = 400 * times.DAY
# The rules' fingerprint when they were last compared, and the day of the last tidying.
_COMPARED = meta.Key[list[float] | None]("rules_compared", None)
_TIDIED = meta.Key[str | None]("tidied_on", None)


@dataclass
class CleanupReport:
    """The rules, sessions and tasks that a cleanup merges, removes or expires."""

    duplicates: list[tuple[RuleRow, RuleRow]]  # to keep, to drop
    aged: list[RuleRow]
    sessions: list[Session]
    tasks: list[Task]


def preview(store: Store, config: Config) -> CleanupReport:
    """Return what a cleanup would do, without changing anything."""
    duplicates = _find_duplicates(store)
    aged = _list_aged(store, duplicates)
    return CleanupReport(
        duplicates, aged, retention.list_overdue(store, config), _list_stale_tasks(store)
    )


def run(store: Store, config: Config, *, is_routine: bool = False) -> CleanupReport:
    """Merge duplicate rules, remove old candidates and sessions, expire stale tasks, and report it.

    Also delete old records, queue needed tasks and optimize the database. With `is_routine`, those
    steps and the removal of candidates happen once a day, and rules are compared only if one has
    changed.
    """
    state = rules.get_fingerprint(store)
    compares = not is_routine or _COMPARED.get(store) != state
    tidies = not is_routine or _TIDIED.get(store) != times.format_day(times.now())
    duplicates = _find_duplicates(store) if compares else []
    aged = _list_aged(store, duplicates) if tidies else []
    _merge_and_age_out(store, duplicates, aged)
    if compares:
        _COMPARED.set(store, state)
    stale = _list_stale_tasks(store)
    for task in stale:
        tasks.finish(store, task, None, "expired")
    removed = retention.remove_overdue(store, config)
    if tidies:
        _tidy_store(store)
    return CleanupReport(duplicates, aged, removed, stale)


def _find_duplicates(store: Store) -> list[tuple[RuleRow, RuleRow]]:
    """Return the pairs of duplicate rules, except those whose merge the user has undone."""
    return [
        pair
        for pair in cleanup.find_duplicates(store)
        if not maintenance_journal.was_merge_undone(store, *pair)
    ]


def _list_aged(store: Store, duplicates: list[tuple[RuleRow, RuleRow]]) -> list[RuleRow]:
    """Return the candidates that are old enough to remove, except those about to be merged."""
    merged = {rule.id for pair in duplicates for rule in pair}
    return [rule for rule in cleanup.list_aged(store) if rule.id not in merged]


def _merge_and_age_out(
    store: Store, duplicates: list[tuple[RuleRow, RuleRow]], aged: list[RuleRow]
) -> None:
    """Merge the duplicates and remove the aged candidates, each as a change that can be undone."""
    for keep, drop in duplicates:
        with store.transaction():
            current = rules.list_by_ids(store, (keep.id, drop.id))
            related = [other.id for r in current for other in lookup.list_related(store, r.text)]
            with maintenance_journal.record_change(
                store, maintenance_journal.MERGED, ACTOR, among=related
            ):
                cleanup.merge(store, keep, drop)
    for rule in aged:
        with maintenance_journal.record_change(store, "aged out", ACTOR, among=[rule.id]):
            cleanup.age_out(store, rule)


def _list_stale_tasks(store: Store) -> list[Task]:
    """Return the pending tasks that have waited for more than 14 days."""
    return tasks.list_pending_created_before(store, times.now() - _MAX_TASK_AGE)


def _tidy_store(store: Store) -> None:
    """Delete old task, usage and journal records, queue needed tasks, record today as tidied, and
    optimize the database.
    """
    now = times.now()
    with store.transaction():
        tasks.delete_finished_before(store, now - _MAX_RECORD_AGE)
        token_usage.delete_before(store, now - _MAX_USAGE_AGE)
        maintenance_journal.delete_before(store, now - _MAX_RECORD_AGE)
        task_planner.queue_needed_tasks(store)
        _TIDIED.set(store, times.format_day(now))
    optimize_database(store)
