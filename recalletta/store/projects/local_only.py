"""The `local_only` flag of projects, and the account's choices that set it on every machine."""

from collections.abc import Collection

from msgspec.structs import replace

from recalletta.model import LocalOnly, Project, new_id
from recalletta.store import merged_projects, meta, outbox
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import inheritance, local_only_hashes, project_table
from recalletta.store.projects.folder_aliases import local_folders
from recalletta.store.projects.remote_aliases import list_remotes

# By project id: the user has cleared that project's `local_only` flag.
_RELEASED = meta.KeyFamily[bool]("released:", False)


def enable(store: Store, project: Project) -> None:
    """Make a project local-only, remove its queued uploads, and queue a choice that tells the
    account's other machines.

    The choice is always a new one, so that it outlasts a withdrawal that another machine makes
    meanwhile.
    """
    with store.transaction():
        _add_choice(
            store, project_table.save(store, replace(_reload(store, project), local_only=True))
        )


def withdraw(store: Store, project: Project) -> None:
    """End `local_only` for a project on all the account's machines, by withdrawing each synced
    choice that names it.

    Its contents, and those of other projects that only these choices kept local, are queued for
    upload. Changes that were declined are pulled again.
    """
    with store.transaction():
        project = _reload(store, project)
        found = local_only_hashes.matching_choices(
            store, project, account_choices.list_active(store, LocalOnly)
        )
        account_choices.withdraw(store, found)
        _clear_flag(store, project)
        _clear_withdrawn_flags(store, found)


def apply_remote_choices(store: Store, received: list[LocalOnly]) -> None:
    """Store local-only choices that were pulled from the service, and set or clear projects' flags
    to match.

    First queue a choice for each local-only project here that lacks one.
    """
    with outbox.muted(store, False):
        # First, or a flag that was set here would seem to come from the received choices.
        publish_choices(store)
    before = account_choices.list_active(store, LocalOnly)
    for choice in received:
        account_choices.save(store, choice)
    after = {choice.id for choice in account_choices.list_active(store, LocalOnly)}
    with outbox.muted(store, False):
        _clear_withdrawn_flags(store, [choice for choice in before if choice.id not in after])
        flag_chosen(store)


def flag_chosen(store: Store, condition: str = "TRUE", *values: object) -> None:
    """Set `local_only` on each project that matches an SQL condition and that one of the account's
    local-only choices names.

    Its queued uploads are removed, and nested projects inherit the flag.
    """
    if not (in_force := account_choices.list_active(store, LocalOnly)):
        return
    for project in project_table.select(store, f"NOT local_only AND {condition}", *values):
        if local_only_hashes.matching_choices(store, project, in_force):
            _set_flag(store, project)


def flag_copies(store: Store) -> None:
    """Set `local_only` on the projects that share a commit with another machine's local-only
    repository that has no remote.

    Projects whose flag the user cleared, and synced ones with a remote, are left alone. A flagged
    project later gets a choice of its own, since unrelated repositories may share a commit. This
    runs git.
    """
    in_force = [
        choice for choice in account_choices.list_active(store, LocalOnly) if choice.commits
    ]
    if not in_force:
        return
    for project in project_table.select(store, "local_only"):
        if local_folders(store, project):  # `inheritance` handles its copies
            own = local_only_hashes.matching_choices(store, project, in_force)
            in_force = [choice for choice in in_force if choice not in own]
    if not (wanted := {commit for choice in in_force for commit in choice.commits}):
        return
    for project in project_table.select(store, "NOT local_only"):
        # A project that is uploaded and has a remote may be the upstream of a private fork.
        is_synced = store.value("SELECT is_synced FROM projects WHERE id = ?", project.id)
        if (is_synced and list_remotes(project)) or _RELEASED[project.id].get(store):
            continue
        if wanted & local_only_hashes.hash_commits(inheritance.find_commits(store, project)):
            _set_flag(store, project)


def publish_choices(store: Store, foreign: Collection[str] = ()) -> None:
    """Store and queue, for each local-only project, a choice with all the hashes by which other
    machines recognise the project.

    A flag without a choice may date from 0.1.0, an import or an enclosing project. `foreign` has
    the ids of other accounts' choices, which are not uploaded and do not count.
    """

    def is_published(project: Project) -> bool:
        """Return whether a local-only choice names the project, and each that does has all the
        hashes that identify it.
        """
        found = local_only_hashes.matching_choices(store, project, own)
        return bool(found) and all(_with_hashes(store, project, c) == c for c in found)

    def in_force() -> list[LocalOnly]:
        """Return this account's local-only choices that are not withdrawn."""
        found = account_choices.list_active(store, LocalOnly)
        return [choice for choice in found if choice.id not in foreign]

    own = in_force()
    if all(map(is_published, project_table.select(store, "local_only"))):
        return
    with store.transaction():
        for project in project_table.select(store, "local_only"):
            if not (found := local_only_hashes.matching_choices(store, project, in_force())):
                _add_choice(store, project)
            for choice in found:
                account_choices.save(store, _with_hashes(store, project, choice))


def _reload(store: Store, project: Project) -> Project:
    """Return the stored form of a project, or of its survivor if it was merged, else the project as
    given.
    """
    return project_table.get(store, merged_projects.survivor_id(store, project.id)) or project


def _add_choice(store: Store, project: Project) -> None:
    """Store and queue a new local-only choice for a project."""
    account_choices.save(store, _with_hashes(store, project, LocalOnly(id=new_id())))


def _with_hashes(store: Store, project: Project, choice: LocalOnly) -> LocalOnly:
    """Return a copy of a local-only choice with the hashes that identify a project added: of its
    ids and remotes, and of its commits if it has no remote.
    """
    commits = [] if list_remotes(project) else inheritance.load_commits(store, project)
    return replace(
        choice,
        projects=sorted({*choice.projects, *local_only_hashes.hash_project(store, project)}),
        commits=sorted({*choice.commits, *local_only_hashes.hash_commits(commits)}),
    )


def _set_flag(store: Store, project: Project) -> None:
    """Make a project local-only here, remove its queued uploads, and pass the flag to nested
    projects.
    """
    with store.transaction():
        store.run("UPDATE projects SET local_only = 1 WHERE id = ?", project.id)
        outbox.remove_project(store, project.id)
        inheritance.flag_nested(store)


def _clear_withdrawn_flags(store: Store, withdrawn: list[LocalOnly]) -> None:
    """Clear `local_only` on the projects that only these withdrawn choices kept local."""
    in_force = account_choices.list_active(store, LocalOnly)
    for project in project_table.select(store, "local_only"):
        was_chosen = local_only_hashes.matching_choices(store, project, withdrawn)
        if was_chosen and not local_only_hashes.matching_choices(store, project, in_force):
            _clear_flag(store, project)


def _clear_flag(store: Store, project: Project) -> None:
    """Clear a project's `local_only` if it is set, and record that the user released it.

    Queue its contents for upload, and have the changes that were declined pulled again.
    """
    update = "UPDATE projects SET local_only = 0 WHERE id = ? AND local_only"
    if store.run(update, project.id).rowcount:
        _RELEASED[project.id].set(store, True)
        outbox.add_project_contents(store, project.id)
        outbox.pull_declined_again(store)
