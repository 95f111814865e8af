"""Lookup of the project that a working folder belongs to, and registration of new folders."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from recalletta import excluded_folders, files, git
from recalletta.config import Config
from recalletta.errors import UnknownFolderPrivacy
from recalletta.git.layout import UnreadableRepository
from recalletta.model import LocalOnly, Project, stable_id
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import folder_aliases, inheritance, renamed_folders
from recalletta.store.projects.folder_aliases import FolderIndex, local_folders
from recalletta.store.projects.merge_projects import merge
from recalletta.store.projects.project_table import get_by_alias, save, select
from recalletta.store.projects.remote_aliases import EXPECTED_PREFIX, REMOTE_PREFIX, list_remotes
from recalletta.text import to_storable


@dataclass(frozen=True)
class WorkingFolder:
    """A working folder with its root, remote and checkout, as far as the disk and the transcript
    tell.
    """

    folder: str
    root: str  # what file names are relative to
    remote: str | None
    checkout: git.Checkout | None

    @property
    def project_name(self) -> str:
        """Return the default name for this folder's project: `owner/repo`, or else the folder's
        name.
        """
        if self.remote:
            host, _, path = self.remote.partition("/")
            return path if host else PurePath(path).name
        return to_storable(
            PurePath(self.checkout.main if self.checkout else self.root).name or "unknown"
        )

    def name_file(self, path: str, cwd: str) -> str:
        """Return a file's whole path as it is stored: relative to the root, if it is inside.

        `cwd` is this folder as the agent spells it, which may lead through a symlink.
        """
        full = os.path.normpath(path)
        if cwd and full.startswith(cwd + os.sep):
            full = self.folder + full.removeprefix(cwd)
        if self.root and full.startswith(self.root + os.sep):
            full = full.removeprefix(self.root + os.sep).replace(os.sep, "/")
        return to_storable(full)


def inspect_folder(config: Config, cwd: str, remote: str | None = None) -> WorkingFolder:
    """Return a folder's root, remote and checkout, from git and the `project_roots` setting.

    `remote` is the one that the transcript recorded, which may be all that is left of a deleted
    folder.
    """
    folder = files.canonical(cwd) if cwd else ""
    checkout = git.find_checkout(folder) if folder else None
    roots = [r for r in map(files.canonical, config.project_roots) if files.is_within(folder, r)]
    root = max(roots, key=len, default="")
    if root and not (checkout and len(checkout.root) >= len(root)):
        return WorkingFolder(folder, root, None, None)
    if checkout:
        return WorkingFolder(folder, checkout.root, remote or checkout.remote, checkout)
    return WorkingFolder(folder, folder, remote, None)


def _path_aliases(store: Store, where: WorkingFolder) -> list[str]:
    """Return the aliases for a folder's root, or for its repository and all the worktrees.

    A `repo:` alias also covers the folders below it, which matters once they are deleted.
    """
    if not where.checkout:
        return [folder_aliases.make_alias(store, "folder", where.root)]
    roots = [where.checkout.main, where.checkout.root, *git.list_worktrees(where.checkout)]
    return [folder_aliases.make_alias(store, "repo", root) for root in dict.fromkeys(roots)]


def _find_by_path(store: Store, where: WorkingFolder) -> Project | None:
    """Return the project that has an alias for a folder's root, or for the repository above a
    deleted root, or None.
    """
    exact = [where.checkout.main, where.root] if where.checkout else [where.root]
    wanted = [(kind, path) for kind in folder_aliases.FOLDER_ALIAS_KINDS for path in exact]
    if where.root and not files.is_folder(where.root):
        wanted += [("repo", str(parent)) for parent in PurePath(where.root).parents]
    return FolderIndex(store).find(wanted)


def _find_by_link(store: Store, where: WorkingFolder) -> Project | None:
    """Return the project that the user linked this folder, or one above it, to. Return None if
    there is no link.

    A link does not cover a repository or another project below it.
    """
    if not (where.folder and store.value("SELECT 1 FROM aliases WHERE alias GLOB 'link:*'")):
        return None
    above = list(files.folder_and_parents(where.folder))
    if where.checkout or where.remote or _find_by_path(store, where):
        above = [folder for folder in above if files.is_within(folder, where.root)]
    if where.checkout:  # a linked worktree follows its repository
        above += [where.checkout.main + folder.removeprefix(where.root) for folder in above]
    return FolderIndex(store).find([("link", folder) for folder in above])


def link_alias(store: Store, folder: str) -> str:
    """Return the alias that records the user's link of a folder to a project."""
    return folder_aliases.make_alias(store, "link", folder)


def find_enclosing(store: Store, where: WorkingFolder) -> Project | None:
    """Return the most private other project that a folder lies in, or was renamed or cloned from,
    or None. Of equally private ones, the enclosing project wins.
    """
    own = _find_by_path(store, where)
    found = []
    if where.root:
        found += FolderIndex(store).enclosing_projects(where.root, own.id if own else None)
        found += renamed_folders.find_projects(store, where.root)
    if where.checkout and inheritance.any_private(store):
        with suppress(UnreadableRepository):  # `require_known_privacy` reports that
            found += inheritance.find_private_originals(store, where.checkout)
    return max(found, key=lambda project: project.privacy_rank, default=None)


def require_known_privacy(store: Store, where: WorkingFolder) -> None:
    """Raise `UnknownFolderPrivacy` if a folder of no known project may belong to a private one, and
    git or the disk cannot tell.
    """
    if not (where.folder and _any_project_is_private(store)):
        return
    if _find_by_link(store, where) or _find_by_remote_or_path(store, where):
        return
    if reason := git.why_untraceable(where.folder):
        raise UnknownFolderPrivacy(where.folder, reason)
    if where.checkout and (reason := _why_incomparable(store, where.checkout)):
        raise UnknownFolderPrivacy(where.folder, f"git cannot read it ({reason})")


def _why_incomparable(store: Store, checkout: git.Checkout) -> str | None:
    """Return why a checkout cannot be compared with the private repositories, or None if it can."""
    try:
        inheritance.find_private_originals(store, checkout)
    except UnreadableRepository as error:
        return str(error)
    has_remote_commits = any(
        choice.commits for choice in account_choices.list_active(store, LocalOnly)
    )
    needs_git = has_remote_commits or inheritance.lacks_commits(store)
    return git.why_unreadable(checkout) if needs_git else None


def _any_project_is_private(store: Store) -> bool:
    """Return whether any project is private, here or on another machine of the account."""
    return inheritance.any_private(store) or bool(account_choices.list_active(store, LocalOnly))


def all_local_folders(store: Store) -> set[str]:
    """Return the folders of all projects on this machine."""
    known = folder_aliases.parse_aliases(store.column("SELECT alias FROM aliases"))
    return {path for _, machine, path in known if machine == store.machine}


def uploadable_nested(store: Store, project: Project) -> list[Project]:
    """Return the projects inside this project's folders that are not local-only."""
    roots = local_folders(store, project)
    return [
        other
        for other in select(store, "NOT local_only AND id != ?", project.id)
        if any(files.is_within(path, r) for path in local_folders(store, other) for r in roots)
    ]


def with_local_aliases(store: Store, project: Project) -> Project:
    """Return a copy of a project from an export, with this machine's aliases added for those of its
    folders that exist here and have no remote.
    """
    here = [
        f"{kind}:{store.machine}:{path}"
        for kind, _, path in folder_aliases.parse_aliases(project.aliases)
        if files.is_folder(path) and not ((checkout := git.find_checkout(path)) and checkout.remote)
    ]
    return replace(project, aliases=list(dict.fromkeys([*project.aliases, *here])))


def _has_folder_name(project: Project) -> bool:
    """Return whether a project is still named after a folder, not by the user."""
    name = project.name.removesuffix(f"-{project.id[:6]}")
    return name in (
        "unknown",
        *(PurePath(path).name for _, _, path in folder_aliases.parse_aliases(project.aliases)),
    )


def find_for_folder(store: Store, where: WorkingFolder) -> Project | None:
    """Return the known project of a working folder, or None. This writes nothing."""
    return (
        _find_by_link(store, where)
        or _find_by_remote_or_path(store, where)
        or find_expected(store, where)
    )


def find_expected(store: Store, where: WorkingFolder) -> Project | None:
    """Return the project that the user named for this folder's remote before it was cloned, or
    None.
    """
    names = (
        [EXPECTED_PREFIX + where.remote, EXPECTED_PREFIX + where.project_name]
        if where.remote
        else []
    )
    return get_by_alias(store, names) if names else None


def _find_by_remote_or_path(store: Store, where: WorkingFolder) -> Project | None:
    """Return the project that has a folder's remote, or else its path, unless that project has a
    different remote.
    """
    if where.remote and (project := get_by_alias(store, [REMOTE_PREFIX + where.remote])):
        return project
    project = _find_by_path(store, where)
    return None if project and where.remote and list_remotes(project) else project


def register_folder(store: Store, where: WorkingFolder) -> Project:
    """Return the project of a working folder, and create it, merge it or add aliases as needed.

    A project named after its folder is renamed once it gets a remote. The project inherits the
    privacy flags of any project that it lies in or was copied from. Raise `UnknownFolderPrivacy` if
    git or the disk cannot tell whether the folder is private.
    """
    aliases = _path_aliases(store, where)
    if where.remote:
        aliases.insert(0, REMOTE_PREFIX + where.remote)
    require_known_privacy(store, where)
    with store.transaction():
        if linked := _find_by_link(store, where):
            return linked
        project = _find_by_remote_or_path(store, where)
        here_before = _find_by_path(store, where)
        privacy_sources = _privacy_sources(store, where, project, here_before)
        if (
            project
            and here_before
            and here_before.id != project.id
            and not list_remotes(here_before)
        ):
            project = merge(store, here_before, project)
        elif project is None:
            # The id comes from the remote where there is one, so that all clones agree on it.
            project = Project(id=stable_id("project", aliases[0]), name=where.project_name)
        if (expected := find_expected(store, where)) and expected.id != project.id:
            project = merge(store, expected, project)
        if not set(aliases) <= set(project.aliases):
            is_new = where.remote and not list_remotes(project) and _has_folder_name(project)
            name = where.project_name if is_new else project.name
            project = save(store, replace(project, name=name, aliases=[*project.aliases, *aliases]))
            excluded_folders.record_and_list_homes()  # records the present home, in case it moves
        return inheritance.inherit_flags(store, project, privacy_sources)


def _privacy_sources(
    store: Store, where: WorkingFolder, project: Project | None, here_before: Project | None
) -> list[Project]:
    """Return the projects whose privacy flags pass to `project`, the project of a working folder.

    They are those that the folder lies in or was renamed or cloned from, and `here_before`, which
    had this path until now. For an unknown folder, they are all private projects on this machine.
    """
    if not inheritance.any_private(store):
        return []
    if not where.root:
        return inheritance.local_private_projects(store)
    found = FolderIndex(store).enclosing_projects(where.root, project.id if project else None)
    found += renamed_folders.find_projects(store, where.root)
    if here_before:  # the remote changed, which must not make the folder less private
        found.append(here_before)
    is_new = not (project and local_folders(store, project))  # or was only pulled so far
    # A known project may be the upstream of a private fork, so it needs more than shared history.
    if where.checkout and (is_new or not where.remote):
        with suppress(UnreadableRepository):
            found += inheritance.find_private_originals(
                store, where.checkout, moved_only=not is_new
            )
    return found


def main_folder(store: Store, project: str) -> str | None:
    """Return an existing folder of a project, preferring the main checkout to its worktrees, or
    None.
    """
    known = folder_aliases.parse_aliases(
        store.column("SELECT alias FROM aliases WHERE project = ?", project)
    )
    here = [
        path for _, machine, path in known if machine == store.machine and files.is_folder(path)
    ]
    return min(here, key=lambda path: not os.path.isdir(os.path.join(path, ".git")), default=None)
