"""Finds the repository that a session belongs to when its worktree has been removed.

A name is enough to keep a session private. To join a project takes a branch or a commit.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import PurePath

from recalletta import files, git, mounts
from recalletta.agents.parser import SessionFacts
from recalletta.git import ancestry, branches
from recalletta.path_resolution import is_macos_protected

_TRUNKS = ("main", "master")  # the main checkout has these, so a worktree cannot
# Unrelated repositories have these too, so they are no evidence.
_COMMON_BRANCHES = (
    *_TRUNKS,
    "HEAD",
    "trunk",
    "dev",
    "develop",
    "development",
    "staging",
    "gh-pages",
)
_NESTED_WORKTREE = re.compile(r".*?[/\\]\.?worktrees[/\\][^/\\]+")
_MAX_NEIGHBOURS = 500


def is_checkout_gone(facts: SessionFacts) -> bool:
    """Return whether a session ran in a git checkout that no longer exists."""
    if not (os.path.isabs(facts.cwd) and (facts.branch or facts.remote)):
        return False
    return not (files.is_folder(facts.cwd) or git.find_checkout(files.canonical(facts.cwd)))


def is_untraceable(facts: SessionFacts) -> bool:
    """Return whether a session seems to come from a removed worktree, and names no remote."""
    return not facts.remote and facts.branch not in _TRUNKS and is_checkout_gone(facts)


def match_repositories(facts: SessionFacts, repositories: Iterable[str]) -> list[str]:
    """Return the repositories that a removed checkout came from, by its remote or else by its name."""
    found = filter(None, map(git.find_checkout, sorted(repositories)))
    if facts.remote:
        return [checkout.root for checkout in found if checkout.remote == facts.remote]
    return [checkout.root for checkout in found if _is_named_after(facts.cwd, checkout.root)]


def is_removed(folder: str) -> bool:
    """Return whether a canonical folder is known to be gone, and not just out of reach."""
    if not os.path.isabs(folder) or is_macos_protected(folder) or mounts.find_dead_mount(folder):
        return False
    return not os.path.lexists(folder)


def find_nested_root(folder: str, root: str) -> str | None:
    """Return the root of the removed worktree that a folder was in, if that lay in a `worktrees`
    folder of the repository at `root`; else None.
    """
    found = _NESTED_WORKTREE.match(folder.removeprefix(root))
    return root + found[0] if found and is_removed(root + found[0]) else None


def find_repository(
    folder: str, branch: str | None, commit: str | None, known: Iterable[str]
) -> git.Checkout | None:
    """Return the one repository that has the commit or branch of a removed folder, or None.

    If the folder's path mentions repositories that are near it or among the `known` folders, only
    those are asked. Otherwise those beside it are, and a branch of one plain word is not enough.
    """
    if branch in _COMMON_BRANCHES:
        branch = None
    if not (branch or commit):
        return None
    above = next((f for f in files.folder_and_parents(folder) if not is_removed(f)), folder)
    beside = _list_children(above)
    near = {*beside, *_list_children(os.path.dirname(above)), *known}
    named = _find_checkouts(root for root in near if mentions_repository(folder, root))
    candidates = named or _find_checkouts(beside)
    if commit:
        found = [checkout for checkout in candidates if ancestry.has_commit(checkout, commit)]
    elif branch and named:
        found = [
            c for c in named if branches.has_branch(c, branch) or branches.has_merged(c, branch)
        ]
    elif branch and not branch.isalpha():
        found = [checkout for checkout in candidates if branches.has_branch(checkout, branch)]
    else:
        found = []
    return found[0] if len({checkout.remote or checkout.main for checkout in found}) == 1 else None


def mentions_repository(folder: str, root: str) -> bool:
    """Return whether a folder is named like a worktree of the repository at `root`, or lies
    anywhere below a folder of that repository's name.
    """
    return _is_named_after(folder, root) or PurePath(root).name in PurePath(folder).parent.parts


def _find_checkouts(roots: Iterable[str]) -> list[git.Checkout]:
    """Return the checkouts whose roots are among these folders."""
    return [c for root in sorted(roots) if (c := git.find_checkout(root)) and c.root == root]


def _list_children(folder: str) -> list[str]:
    """Return the paths in a folder, up to a limit; none if it is protected or on a dead mount."""
    if is_macos_protected(folder) or mounts.find_dead_mount(folder):
        return []
    return _read_children(folder, files.file_stamp(folder))


@lru_cache(maxsize=64)
def _read_children(folder: str, _version: object) -> list[str]:
    """List the folders in a folder, without links. The result is cached until `_version` changes."""
    with suppress(OSError), os.scandir(folder) as entries:
        children = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
        return list(islice(children, _MAX_NEIGHBOURS))
    return []


def _is_named_after(folder: str, root: str) -> bool:
    """Return whether a folder is named like a worktree of the repository at `root`.

    For `shop`, that is `shop-fix` or `shop.worktrees/fix` beside it, or `worktrees/shop/fix`
    anywhere.
    """
    name = re.escape(os.path.basename(root))
    beside = re.escape(os.path.join(os.path.dirname(root), ""))
    return bool(re.search(rf"^{beside}{name}[-_.]|worktrees/(?:[^/]+/)?{name}(?:/|$)", folder))
