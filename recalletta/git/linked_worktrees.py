"""Maps a folder in a linked worktree to its place in the main checkout, and lists worktrees.

Privacy choices name the main checkout, and must cover its worktrees too.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from recalletta import files, mounts
from recalletta.git import layout
from recalletta.git.checkout import Checkout, find_checkout, main_from_name
from recalletta.text import to_storable

_MAX_EQUIVALENTS = 16


def equivalent_folders(folder: str) -> list[str]:
    """Return a canonical folder and, if it is in a worktree, the same place in the main checkout.

    Submodules and nested repositories are followed outwards, since any level may be a worktree.
    """
    found = [folder]
    for place in found:
        for checkout in _enclosing_checkouts(place):
            other = checkout.main + place.removeprefix(checkout.root)
            if other not in found and len(found) < _MAX_EQUIVALENTS:
                found.append(other)
    return found


def path_seen_from_worktrees(folder: str) -> str | None:
    """Return a folder's counterpart under its repository's separate git folder, or None without
    one.

    A repository made with `--separate-git-dir` does not record its main checkout, so
    `equivalent_folders` leads from its worktrees only to that path.
    """
    checkout = find_checkout(folder)
    if not checkout or checkout.git_dir != checkout.common_dir:
        return None
    main = main_from_name(checkout.common_dir)
    if files.is_within(checkout.root, main):
        return None
    return main + folder.removeprefix(checkout.root)


def why_untraceable(folder: str) -> str | None:
    """Return why a canonical folder's repository cannot be determined, or None if it can.

    The reason is a dead mount or an unreadable checkout, past which `equivalent_folders` cannot
    see.
    """
    for place in equivalent_folders(folder):
        if mount := mounts.find_dead_mount(place):
            return f"the mount {mount} does not answer"
        for checkout in _enclosing_checkouts(place):
            if not checkout.is_main_known:
                return f"git cannot read {to_storable(checkout.root)} ({checkout.problem})"
    return None


def list_worktrees(checkout: Checkout) -> list[str]:
    """Return the root folders of the repository's linked worktrees."""
    if not checkout.is_main_known:
        return []
    roots = []
    for pointer in checkout.common_dir.glob("worktrees/*/gitdir"):
        with suppress(layout.UnreadableRepository):
            marker = pointer.parent / os.fsdecode(layout.read_file(pointer)).strip()
            roots.append(files.canonical(marker.parent))
    return roots


def _enclosing_checkouts(folder: str) -> Iterator[Checkout]:
    """Yield the checkout that contains a folder, then each checkout that this one is nested in."""
    checkout = find_checkout(folder)
    while checkout:
        yield checkout
        parent = os.path.dirname(checkout.root)
        checkout = find_checkout(parent) if parent != checkout.root else None
