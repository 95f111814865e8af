"""Queries for a project's rules, entries and pins, and their erasure when the project is forgotten."""

from collections.abc import Collection, Iterable

from recalletta import protocol
from recalletta.store import erasure, kb, rules
from recalletta.store.database import Store


def rules_that_outlive(
    store: Store, project: str, sessions: Collection[str]
) -> list[rules.RuleRow]:
    """Return the project's rules that remain if these sessions are forgotten: confirmed ones, and
    those stated in others.
    """
    found = []
    for rule in rules.select(store, "project = ?", project):
        stated_in = {evidence.session for evidence in rules.list_evidence(store, rule.id)} or {
            rule.session or ""
        }
        if rule.confirmed_at is not None or not all(s in sessions for s in stated_in):
            found.append(rule)
    return found


def list_entries(store: Store, project: str) -> list[kb.EntryRow]:
    """Return a project's entries, including teammates', ordered by path."""
    return sorted(kb.select(store, "project = ?", project), key=lambda entry: entry.path)


def list_ids(store: Store, project: str) -> set[str]:
    """Return the ids of a project's sessions, rules and entries."""
    query = """SELECT id FROM sessions WHERE project = ?1 UNION SELECT id FROM rules
        WHERE project = ?1 UNION SELECT id FROM entries WHERE project = ?1"""
    return set(store.column(query, project))


def may_be_on_service(store: Store, project: str) -> bool:
    """Return whether the service may have data of a project: it has been synced, or is not
    local-only.
    """
    query = "SELECT is_synced OR NOT local_only FROM projects WHERE id = ?"
    return bool(store.value(query, project))


def any_pinned(store: Store, targets: Iterable[str]) -> bool:
    """Return whether any of these sessions or entries is pinned."""
    return not set(store.column("SELECT id FROM pins WHERE pinned")).isdisjoint(targets)


def erase(
    store: Store, project: str, rule_ids: Iterable[str], entry_ids: Iterable[str], until: int
) -> None:
    """Erase these rules and entries and the project's maintenance tasks, leaving tombstones.

    Also queue a tombstone that has the service erase the memories that linked assistants saved for
    the project up to `until`. The rules and entries need not be stored here. `erasure.purge` must
    follow.
    """
    with store.transaction():
        for rule in rule_ids:
            rules.delete(store, rule)
        for entry in entry_ids:
            kb.delete(store, entry)
        store.run("DELETE FROM tasks WHERE project = ?", project)
        erasure.add_tombstone(store, "entry", protocol.memory_erasure_id(project, until))
        erasure.schedule_purge(store, was_indexed=False)
