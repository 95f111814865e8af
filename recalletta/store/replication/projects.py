"""Projects from other machines and from exports, and which of them are ours by another id."""

from msgspec.structs import replace

from recalletta import merge
from recalletta.model import Project, stable_id
from recalletta.store import erasure, outbox
from recalletta.store.database import Store
from recalletta.store.projects import local_only, merges, rows
from recalletta.store.projects.rows import EXPECTED, REMOTE


def take(store: Store, theirs: Project, *, is_pulled: bool) -> set[str]:
    """Merge a redacted change into the store. Returns the ids that may now have a project."""
    aliases = [alias for alias in theirs.aliases if "[REDACTED:" not in alias]  # these name nothing
    wish = theirs.local_only and not is_pulled  # the service has choices for that
    theirs = replace(theirs, aliases=aliases, local_only=False)
    ours = rows.travelling(store, theirs.id)
    result = merge.merged(ours and replace(ours, local_only=False), theirs)
    if is_pulled and ours and ours.local_only and result.merged_into == ours.merged_into:
        outbox.decline(store, ours.id)
        return set()
    _record(store, result)
    if ours and merge.erases(ours, result):
        erasure.schedule_purge(store, was_indexed=False)
    targets = {p.merged_into for p in (ours, theirs) if p and p.merged_into}
    for target in targets:
        if not rows.travelling(store, target):  # until it comes, which outranks this
            rows.put(store, Project(id=target, name=result.name))
    rows.follow_merges(store)
    for target in targets:  # two machines merged it into different projects, so these are one too
        _unite(store, target, theirs.id, None)
    for alias in aliases:
        _add_alias(store, theirs.id, alias, by_path=not (is_pulled or ours))
    _meet_expected(store)
    root = merges.survivor(store, theirs.id)
    if is_pulled:
        store.run("UPDATE projects SET is_synced = 1 WHERE id = ?", root)
    if wish and (project := rows.get(store, root)):
        rows.save(store, replace(project, local_only=True))
    local_only.enforce(store, "id = ?", root)
    rows.settle_names(store)
    if not ours or replace(ours, local_only=False) != result:
        outbox.add_project(store, root, merged_too=True)
    return {theirs.id, *targets}


def _record(store: Store, project: Project) -> None:
    if project.merged_into:
        merges.put(store, project)
    if (here := rows.get(store, project.id)) or not project.merged_into:
        rows.put(store, replace(project, aliases=[], local_only=bool(here and here.local_only)))


def _add_alias(store: Store, project: str, alias: str, *, by_path: bool) -> None:
    """A folder may have changed hands, so only in a backup does a path show two to be one."""
    root = merges.survivor(store, project)
    holder = store.value("SELECT project FROM aliases WHERE alias = ?", alias)
    if holder is None:
        if root == project or not alias.startswith(EXPECTED):
            store.run("INSERT INTO aliases VALUES (?, ?)", alias, root)
    elif alias.startswith(REMOTE):
        _unite(store, root, holder, stable_id("project", alias))
    elif by_path:
        _unite(store, root, holder, holder)


def _meet_expected(store: Store) -> None:
    """A repository that was taught on one machine has been cloned on another."""
    for alias, project in store.rows("SELECT * FROM aliases WHERE alias GLOB ?", f"{EXPECTED}*"):
        name = alias.removeprefix(EXPECTED)
        for remote, holder in store.rows("SELECT * FROM aliases WHERE alias GLOB ?", f"{REMOTE}*"):
            fits = name in (remote.removeprefix(REMOTE), remote.partition("/")[2])
            if fits and not rows.is_borrowed(store, holder):
                _unite(store, project, holder, holder)
                break


def _unite(store: Store, one: str, other: str, preferred: str | None) -> None:
    """Every machine that notices picks the same survivor, and tells those that cannot notice."""
    ids = sorted(
        {merges.survivor(store, p) for p in (one, other)}, key=lambda p: (p != preferred, p)
    )
    if len(ids) > 1:
        with outbox.muted(store, False):
            rows.join(store, ids[1], ids[0])
