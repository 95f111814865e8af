"""Finds the commits by which a repository is recognised after it has been moved or cloned."""

import re
from contextlib import suppress
from functools import lru_cache

from recalletta import files
from recalletta.git.checkout import Checkout
from recalletta.git.commands import run_or_raise
from recalletta.git.head import head_version
from recalletta.git.layout import UnreadableRepository

_WALK_SECONDS = 20.0
_MAX_ROOTS = 20
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def identifying_commits(checkout: Checkout) -> list[str]:
    """Return the hashes of a repository's latest commit and root commits; empty if git cannot tell.

    The latest one is for shallow clones, and for a history too long to walk.
    """
    try:
        return (
            []
            if checkout.problem
            else _read_identifying_commits(checkout.root, head_version(checkout))
        )
    except UnreadableRepository:
        return []


@lru_cache(maxsize=64)
def _read_identifying_commits(root: str, _version: object) -> list[str]:
    """Run git for the latest commit and the root commits. Cached until `_version` changes."""
    tips = ["--ignore-missing", "HEAD", "--branches", "--"]
    found = run_or_raise(root, ["rev-list", "-1", *tips]).decode().split()
    with suppress(UnreadableRepository):
        roots = run_or_raise(root, ["rev-list", "--max-parents=0", *tips], _WALK_SECONDS)
        found += roots.decode().split()[-_MAX_ROOTS:]
    return list(dict.fromkeys(found))


def has_commit(checkout: Checkout, commit: str | None) -> bool:
    """Return whether a repository has the commit with this full hash; False if git cannot tell."""
    if not (commit and _HASH.fullmatch(commit)):
        return False
    try:
        return bool(commits_present(checkout, frozenset([commit])))
    except UnreadableRepository:
        return False


def commits_present(checkout: Checkout, commits: frozenset[str]) -> frozenset[str]:
    """Return those of the commits that a repository has. It walks no history, so it is quick.

    Raise `UnreadableRepository` if git cannot tell.
    """
    if checkout.problem:
        raise UnreadableRepository(checkout.problem)
    if not commits:
        return commits
    return _read_commits_present(
        checkout.root, commits, (head_version(checkout), files.file_stamp(checkout.git_dir))
    )


@lru_cache(maxsize=256)
def _read_commits_present(root: str, commits: frozenset[str], _version: object) -> frozenset[str]:
    """Run git to see which of the commits exist. The result is cached until `_version` changes."""
    command = ["rev-list", "--no-walk", "--ignore-missing", *sorted(commits), "--"]
    return commits.intersection(run_or_raise(root, command).decode().split())
