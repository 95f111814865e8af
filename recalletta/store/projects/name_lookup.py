"""Lookup of the project that the user means by a name, a remote, an id or a folder."""

import os
import re
from collections.abc import Collection

from recalletta import files, git
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Project, stable_id
from recalletta.store.database import Store
from recalletta.store.projects.folder_lookup import find_for_folder, inspect_folder
from recalletta.store.projects.project_table import get_by_alias, save, select, share_only_ids
from recalletta.store.projects.remote_aliases import EXPECTED_PREFIX, list_remotes
from recalletta.text import to_storable

_OWNER_AND_REPO = re.compile(r"\w[\w.-]{0,99}(/[\w.-]{1,100}){1,5}")


def resolve(store: Store, config: Config, argument: str, hidden: Collection[str] = ()) -> Project:
    """Return the project that a `-r` argument names: `owner/repo`, a remote, a name, an id or a
    folder.

    Raise an error if none or several match. A `hidden` project is refused in the same words as one
    that does not exist.
    """
    argument = to_storable(argument)
    wanted = (git.normalise_remote(argument) or argument).lower()
    known = [p for p in select(store) if p.id not in hidden]
    share_only = share_only_ids(store)
    # A teammate chooses their project's name and remote, which must hide none of the user's.
    matches = _match_name([p for p in known if p.id not in share_only], wanted) or _match_name(
        known, wanted
    )
    is_folder = os.path.isabs(argument) or files.is_folder(argument)
    project = (
        find_for_folder(store, inspect_folder(config, argument))
        if len(matches) != 1 and is_folder
        else None
    )
    if project and project.id not in hidden:
        return project
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(project.name for project in (matches or known)[:20]) or "none yet"
    problem = "names more than one project" if matches else "names no project. The projects are"
    raise RecallettaError(f"{argument!r} {problem}: {choices}.")


def create_expected(store: Store, argument: str) -> Project | None:
    """Create and return a project for an `owner/repo` or a remote that has not been cloned. Its
    first clone joins it.

    If such a project was created before under another name, return that. Return None if the
    argument is no repository's name, or matches the name of a project.
    """
    argument = to_storable(argument)
    remote = git.normalise_remote(argument)
    name = remote or argument.lower().removesuffix(".git")
    if not _OWNER_AND_REPO.fullmatch(name) or _match_name(select(store), name):
        return None
    shown = name.partition("/")[2] if remote else name
    alias = EXPECTED_PREFIX + name
    new = Project(id=stable_id("project", alias), name=shown, aliases=[alias])
    return get_by_alias(store, [alias, EXPECTED_PREFIX + shown]) or save(store, new)


def _match_name(known: list[Project], wanted: str) -> list[Project]:
    """Return the projects with this id or name, or else those whose name or remote ends with it."""

    def ends_with_name(project: Project) -> bool:
        """Return whether a project's name or one of its remotes ends with the wanted path
        components.
        """
        known_as = (project.name.lower(), *list_remotes(project))
        return any(f"/{name}".endswith(f"/{wanted}") for name in known_as)

    return [p for p in known if wanted in (p.id, p.name.lower())] or [
        *filter(ends_with_name, known)
    ]
