"""Maps a folder in a linked worktree to its place in the main checkout, and lists worktrees.

Privacy choices name the main checkout, and must cover its worktrees too.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from recalletta import files, mounts
from recalletta.git import layout
from recalletta.git.checkout import Checkout, locate, main_from_name
from recalletta.text import storable

_MAX_EQUIVALENTS = 16


def equivalents(folder: str) -> list[str]:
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


def seen_from_worktrees(folder: str) -> str | None:
    """Return the path that a folder's worktrees map back to, or None if that is the folder itself.

    A repository made with `--separate-git-dir` does not record its main checkout, so
    `equivalent_folders` leads from its worktrees only to its git folder.
    """
    checkout = locate(folder)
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
    for place in equivalents(folder):
        if mount := mounts.dead_above(place):
            return f"the mount {mount} does not answer"
        for checkout in _enclosing_checkouts(place):
            if not checkout.is_main_known:
                return f"git cannot read {storable(checkout.root)} ({checkout.problem})"
    return None


def worktrees(checkout: Checkout) -> list[str]:
    """Return the root folders of the repository's linked worktrees."""
    if not checkout.is_main_known:
        return []
    roots = []
    for pointer in checkout.common_dir.glob("worktrees/*/gitdir"):
        with suppress(layout.Unreadable):
            marker = pointer.parent / os.fsdecode(layout.read(pointer)).strip()
            roots.append(files.canonical(marker.parent))
    return roots


def _enclosing_checkouts(folder: str) -> Iterator[Checkout]:
    """Yield the checkout that contains a folder, then each checkout that this one is nested in."""
    checkout = locate(folder)
    while checkout:
        yield checkout
        parent = os.path.dirname(checkout.root)
        checkout = locate(parent) if parent != checkout.root else None
