"""The repositories and mounts that cannot be read, for `status` and `doctor`."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from recalletta import config, files, git, mounts
from recalletta.errors import RecallettaError
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.projects import folder_aliases
from recalletta.text import to_storable

_RECENT_FOLDERS = 10


def list_problems(store: Store) -> list[str]:
    """Return a sentence for each mount that does not answer and each repository that git cannot
    read.

    It checks the working folder, the latest sessions' folders, and the private and excluded ones.
    """
    folders = [os.curdir, *folder_aliases.recent_folders(store, _RECENT_FOLDERS)]
    for project in projects.list_private(store):
        folders += projects.local_folders(store, project)
    with suppress(RecallettaError):  # broken settings have a warning of their own
        folders += config.load().capture_exclude
    real = sorted({files.canonical(folder) for folder in folders})
    dead = sorted({*filter(None, map(mounts.find_dead_mount, real))})
    found = [f"The mount {mount} does not answer." for mount in dead]
    checkouts = list(dict.fromkeys(filter(None, map(git.find_checkout, real))))
    with ThreadPoolExecutor() as pool:  # each check waits for git
        for checkout, reason in zip(
            checkouts, pool.map(git.why_unreadable, checkouts), strict=True
        ):
            if reason:
                found.append(f"git cannot read {checkout.root}: {reason}.")
    return list(map(to_storable, found))
