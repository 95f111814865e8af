"""The user's edits to a project: renaming it, and linking a folder or a remote to it."""

import os

from msgspec.structs import replace

from recalletta import files, git
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Project, stable_id
from recalletta.store import outbox, projects
from recalletta.store.database import Store
from recalletta.text import one_line, to_storable

_MAX_NAME_LENGTH = 100


def rename(store: Store, project: Project, name: str) -> Project:
    """Rename a project, queue that for upload, and return the project.

    Raise an error if another project has the name, or if it is empty, too long, or could be
    mistaken for a folder, a remote, an option or "all".
    """
    name = to_storable(name).strip()
    is_plain = (
        name and name == one_line(name, _MAX_NAME_LENGTH) and not name.startswith((".", "~", "-"))
    )
    if not is_plain or name.lower() == "all" or git.normalise_remote(name) or os.path.isabs(name):
        raise UsageError(
            f"{one_line(name, 60)!r} cannot name a project. Nothing was changed.",
            fix=f"use up to {_MAX_NAME_LENGTH} characters, like shop or acme/shop",
        )
    with store.transaction():
        if any(
            p.name.lower() == name.lower() for p in projects.select(store, "id != ?", project.id)
        ):
            raise RecallettaError(
                f"Another project is called {name}. Nothing was changed.",
                fix="if they are one, use `recalletta project merge`",
            )
        return projects.save(store, replace(project, name=name))


def link(
    store: Store, config: Config, project: Project, argument: str
) -> tuple[str, Project | None]:
    """Link the folder or git remote `argument` to a project. Return its normalised form, and the
    project that had it before, if any.

    Raise an error if it is neither, if the link would make it less private, or if it would take
    away a remote that another project is known by.
    """
    with store.transaction():
        if files.is_folder(argument):
            where = projects.inspect_folder(config, argument)
            place = where.folder
            alias = projects.link_alias(store, where.folder)
            before = projects.find_for_folder(store, where)
            protector = before or projects.find_enclosing(store, where)
        else:
            place = _parse_remote(argument)
            alias = projects.REMOTE_PREFIX + place
            protector = before = projects.get_by_alias(store, [alias])
        fix = "if they are one project, use `recalletta project merge`"
        # Other machines leave a remote with its old project, and would merge the two projects.
        is_fixed = alias.startswith(projects.REMOTE_PREFIX) and outbox.is_logged_in(store)
        is_origin = before and before.id == stable_id("project", alias)
        if before and before.id != project.id and (is_fixed or is_origin):
            raise RecallettaError(
                f"{place} is the project {before.name}. Nothing was changed.", fix=fix
            )
        if protector and (
            protector.local_only > project.local_only or protector.isolated > project.isolated
        ):
            raise RecallettaError(
                f"{place} belongs to {protector.name}, which is kept more private than "
                f"{project.name}. Nothing was changed.",
                fix=fix,
            )
        projects.save(store, replace(project, aliases=[*project.aliases, alias]))
    return place, before


def _parse_remote(argument: str) -> str:
    """Return a git URL, or a `host/owner/repo`, as a normalised remote. Raise a usage error for
    anything else.
    """
    host, slash, _ = argument.partition("/")
    is_bare = slash and "." in host.strip(".") and ":" not in host
    remote = git.normalise_remote(to_storable(f"https://{argument}" if is_bare else argument))
    if not remote or os.path.isabs(argument):
        raise UsageError(
            f"{one_line(argument, 100)!r} is neither a folder nor a remote. Nothing was changed.",
            fix="give a folder that exists, or a remote like github.com/acme/shop",
        )
    return remote
