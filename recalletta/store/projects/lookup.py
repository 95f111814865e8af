"""Which project the user means by a name."""

import os
import re
from collections.abc import Collection

from recalletta import files, git
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Project, stable_id
from recalletta.store.database import Store
from recalletta.store.projects.places import at, place
from recalletta.store.projects.rows import EXPECTED, borrowed, by_alias, remotes, save, select
from recalletta.text import storable

_OWNER_AND_REPO = re.compile(r"\w[\w.-]{0,99}(/[\w.-]{1,100}){1,5}")


def find(store: Store, config: Config, spelling: str, hidden: Collection[str] = ()) -> Project:
    """The project that `-r` names: `owner/repo`, a remote, a slug, an id or a folder.

    A `hidden` project is refused in the same words as one that does not exist.
    """
    spelling = storable(spelling)
    wanted = (git.normalise_remote(spelling) or spelling).lower()
    known, theirs = [p for p in select(store) if p.id not in hidden], borrowed(store)
    # A teammate chooses their project's name and remote, which must hide none of the user's.
    matches = _named([p for p in known if p.id not in theirs], wanted) or _named(known, wanted)
    is_folder = os.path.isabs(spelling) or files.is_folder(spelling)
    project = at(store, place(config, spelling)) if len(matches) != 1 and is_folder else None
    if project and project.id not in hidden:
        return project
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(project.name for project in (matches or known)[:20]) or "none yet"
    problem = "names more than one project" if matches else "names no project. The projects are"
    raise RecallettaError(f"{spelling!r} {problem}: {choices}.")


def expect(store: Store, spelling: str) -> Project | None:
    """A new project for an `owner/repo` or a remote that names none. Its first clone joins it."""
    remote = git.normalise_remote(spelling := storable(spelling))
    name = remote or spelling.lower().removesuffix(".git")
    if not _OWNER_AND_REPO.fullmatch(name) or _named(select(store), name):
        return None
    shown, alias = name.partition("/")[2] if remote else name, EXPECTED + name
    new = Project(id=stable_id("project", alias), name=shown, aliases=[alias])
    return by_alias(store, [alias, EXPECTED + shown]) or save(store, new)


def _named(known: list[Project], wanted: str) -> list[Project]:
    def ends_alike(project: Project) -> bool:
        known_as = (project.name.lower(), *remotes(project))
        return any(f"/{name}".endswith(f"/{wanted}") for name in known_as)

    return [p for p in known if wanted in (p.id, p.name.lower())] or [*filter(ends_alike, known)]
