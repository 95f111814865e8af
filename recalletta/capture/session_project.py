"""Chooses a session's project, also when its worktree is gone or its remote was mistyped.

Evidence can bring a session to its repository's project, but never to a less private one.
"""

from dataclasses import replace

from msgspec import structs

from recalletta import git
from recalletta.agents.parser import SessionFacts
from recalletta.capture import removed_worktrees
from recalletta.capture.tool_paths import PathLookups
from recalletta.config import Config
from recalletta.git import ancestry
from recalletta.model import LocalOnly, Project, Session, stable_id
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import WorkingFolder, inheritance, local_only_hashes, strays
from recalletta.text import to_storable


def locate(lookups: PathLookups, facts: SessionFacts) -> WorkingFolder:
    """Return the folder in which a session began, with the root that its file names are relative to.

    A removed worktree inside a repository is its own root, and has no checkout to ask for a commit.
    """
    where = lookups.inspect_folder(to_storable(facts.cwd), facts.remote)
    if where.checkout and (root := removed_worktrees.find_nested_root(where.folder, where.root)):
        return replace(where, root=root, checkout=None)
    return where


def register(
    store: Store, config: Config, lookups: PathLookups, facts: SessionFacts, has_other_folders: bool
) -> Project:
    """Return the project of a new session, creating it if needed.

    A new project is local-only if the folder may be a removed worktree of a private or excluded
    one, unless the session `has_other_folders` by which its privacy is judged. A repository's first
    session also merges the projects of its removed worktrees into its own.
    """
    where = lookups.inspect_folder(to_storable(facts.cwd), facts.remote)
    is_guarded = _is_guarded(store, config)
    if not (is_guarded and has_other_folders):
        if project := _join_repository(store, config, where, facts.branch, facts.commit):
            return project
        if is_guarded and removed_worktrees.is_untraceable(facts):
            return _register_untraceable(store, where)
    project = _correct_remote(store, where, facts.commit) or projects.register_folder(store, where)
    if where.checkout and not strays.has_sessions(store, project):
        _adopt_removed_worktrees(store, config, where.checkout)
    return project


def reconsider(store: Store, config: Config, session: Session, facts: SessionFacts) -> str:
    """Move a stored session out of a stray project if it belongs elsewhere. Return its project's id.

    This is for a transcript that is read again. A project that the user has named, linked, merged
    or shared is no stray, so its sessions stay.
    """
    current = projects.get(store, session.project)
    if not (current and facts.cwd) or sessions.is_pulled(store, session.id):
        return session.project
    where = projects.inspect_folder(config, to_storable(facts.cwd), facts.remote)
    commit = facts.commit or session.commit
    if strays.get_removed_folder(store, current) == where.root:
        return (_join_repository(store, config, where, facts.branch, commit) or current).id
    checkout = where.checkout
    remote = checkout and strays.get_former_remote(store, current, checkout)
    if remote and (target := _correct_remote(store, replace(where, remote=remote), commit)):
        strays.move_session(store, session, current, target)
        return target.id
    return session.project


def _is_guarded(store: Store, config: Config) -> bool:
    """Return whether any folder is excluded or any project is private."""
    return bool(config.capture_exclude) or inheritance.any_private(store)


def _register_untraceable(store: Store, where: WorkingFolder) -> Project:
    """Return the project of a removed worktree of unknown origin, which is local-only if it is new."""
    if projects.find_for_folder(store, where):
        return projects.register_folder(store, where)
    project = projects.register_folder(store, where)
    return projects.save(store, structs.replace(project, local_only=True))


def _correct_remote(store: Store, where: WorkingFolder, commit: str | None) -> Project | None:
    """Register and return the project of a folder's present remote, if the session's differs only
    by mistake; else None.

    That is so if the repository has the session's commit or the remote can name no repository, and
    no other clone, choice of privacy or act of the user's makes that remote a project of its own.
    """
    checkout, remote = where.checkout, where.remote
    if not (checkout and checkout.remote and remote) or remote == checkout.remote:
        return None
    if git.is_possible_remote(remote) and not ancestry.has_commit(checkout, commit):
        return None
    alias = projects.REMOTE_PREFIX + remote
    recorded = projects.get_by_alias(store, [alias]) or projects.find_expected(store, where)
    if recorded and not strays.get_former_remote(store, recorded, checkout):
        return None
    would_be = Project(id=stable_id("project", alias), name=where.project_name, aliases=[alias])
    choices = account_choices.list_active(store, LocalOnly)
    if local_only_hashes.matching_choices(store, would_be, choices):
        return None
    target = projects.register_folder(store, replace(where, remote=checkout.remote))
    return target if strays.keeps_privacy(store, recorded, target) else None


def _join_repository(
    store: Store, config: Config, where: WorkingFolder, branch: str | None, commit: str | None
) -> Project | None:
    """Make a removed folder part of the repository that has its branch or commit, and return that
    project. Return None if there is no such repository, or the folder must stay apart.

    A stray project of that folder is merged. While anything is excluded or private, such a folder
    is local-only by default, so it only joins a local-only project.
    """
    if where.checkout or where.remote or not removed_worktrees.is_removed(where.root):
        return None
    own = projects.find_for_folder(store, where)
    if own and not strays.get_removed_folder(store, own):
        return None
    known = projects.all_local_folders(store)
    if not (checkout := removed_worktrees.find_repository(where.root, branch, commit, known)):
        return None
    origin = projects.inspect_folder(config, checkout.main)
    target = projects.find_for_folder(store, origin)
    if _is_guarded(store, config) and not (target and target.local_only):
        return None
    target = projects.register_folder(store, origin)
    protectors = own, projects.find_enclosing(store, where)
    if not all(strays.keeps_privacy(store, protector, target) for protector in protectors):
        return None
    if own:
        return projects.merge(store, own, target)
    return strays.add_removed_folder(store, target, where.root)


def _adopt_removed_worktrees(store: Store, config: Config, checkout: git.Checkout) -> None:
    """Merge the stray projects of a repository's removed worktrees that were read before it was known."""
    for project in projects.select(store):
        folder = strays.get_removed_folder(store, project)
        if folder and removed_worktrees.mentions_repository(folder, checkout.main):
            where = projects.inspect_folder(config, folder)
            for session in strays.list_sessions(store, project):
                if _join_repository(store, config, where, session.branch, session.commit):
                    break
