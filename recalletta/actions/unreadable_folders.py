"""The repositories and mounts that cannot be read, for `status` and `doctor`."""

import os
from contextlib import suppress

from recalletta import config, files, git, mounts
from recalletta.errors import RecallettaError
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.projects import folder_aliases
from recalletta.text import storable

_RECENT_FOLDERS = 10


def problems(store: Store) -> list[str]:
    """Return a sentence for each mount that does not answer and each repository that git cannot
    read.

    The folders checked are the working folder, the latest sessions', and the private and excluded
    ones.
    """
    folders = [os.curdir, *folder_aliases.recent_folders(store, _RECENT_FOLDERS)]
    for project in projects.list_private(store):
        folders += projects.folders_here(store, project)
    with suppress(RecallettaError):  # broken settings have a warning of their own
        folders += config.load().capture_exclude
    real = sorted({files.canonical(folder) for folder in folders})
    dead = sorted({*filter(None, map(mounts.dead_above, real))})
    found = [f"The mount {mount} does not answer." for mount in dead]
    for checkout in dict.fromkeys(filter(None, map(git.locate, real))):
        if reason := git.why_unreadable(checkout):
            found.append(f"git cannot read {checkout.root}: {reason}.")
    return list(map(storable, found))
