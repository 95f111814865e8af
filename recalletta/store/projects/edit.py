"""The user's corrections to what a project is called, and to what belongs to it."""

import os

from msgspec.structs import replace

from recalletta import files, git
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Project, stable_id
from recalletta.store import outbox, projects
from recalletta.store.database import Store
from recalletta.text import one_line, storable

_LONGEST_NAME = 100


def rename(store: Store, project: Project, name: str) -> Project:
    """The name must be one that `-r` and the tools take for no folder, remote or other project."""
    name = storable(name).strip()
    is_plain = (
        name and name == one_line(name, _LONGEST_NAME) and not name.startswith((".", "~", "-"))
    )
    if not is_plain or name.lower() == "all" or git.normalise_remote(name) or os.path.isabs(name):
        raise UsageError(
            f"{one_line(name, 60)!r} cannot name a project. Nothing was changed.",
            fix=f"use up to {_LONGEST_NAME} characters, like shop or acme/shop",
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
    store: Store, config: Config, project: Project, spelling: str
) -> tuple[str, Project | None]:
    """Tie a folder or a remote to a project. Returns its one spelling, and whose it was before."""
    with store.transaction():
        if files.is_folder(spelling):
            where = projects.place(config, spelling)
            place, alias = where.folder, projects.link_alias(store, where.folder)
            before = projects.at(store, where)
            guarding = before or projects.enclosing(store, where)
        else:
            place = _remote(spelling)
            alias = projects.REMOTE + place
            guarding = before = projects.by_alias(store, [alias])
        fix = "if they are one project, use `recalletta project merge`"
        # Other machines keep a remote where it was, and would take the two projects for one.
        is_fixed = alias.startswith(projects.REMOTE) and outbox.is_open(store)
        is_origin = before and before.id == stable_id("project", alias)
        if before and before.id != project.id and (is_fixed or is_origin):
            raise RecallettaError(
                f"{place} is the project {before.name}. Nothing was changed.", fix=fix
            )
        if guarding and (
            guarding.local_only > project.local_only or guarding.isolated > project.isolated
        ):
            raise RecallettaError(
                f"{place} belongs to {guarding.name}, which is kept more private than "
                f"{project.name}. Nothing was changed.",
                fix=fix,
            )
        projects.save(store, replace(project, aliases=[*project.aliases, alias]))
    return place, before


def _remote(spelling: str) -> str:
    """As git spells it, or as `project show` does: `host/owner/repo`."""
    host, slash, _ = spelling.partition("/")
    is_bare = slash and "." in host.strip(".") and ":" not in host
    remote = git.normalise_remote(storable(f"https://{spelling}" if is_bare else spelling))
    if not remote or os.path.isabs(spelling):
        raise UsageError(
            f"{one_line(spelling, 100)!r} is neither a folder nor a remote. Nothing was changed.",
            fix="give a folder that exists, or a remote like github.com/acme/shop",
        )
    return remote
