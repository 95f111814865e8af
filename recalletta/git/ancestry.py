"""The commits by which a repository is recognised after it has been moved or cloned."""

from contextlib import suppress
from functools import lru_cache

from recalletta import files
from recalletta.git.checkout import Checkout
from recalletta.git.commands import ask
from recalletta.git.head import head_version
from recalletta.git.layout import Unreadable

_WALK_SECONDS = 20.0
_MAX_ROOTS = 20


def landmarks(checkout: Checkout) -> list[str]:
    """Return a repository's root commits and its latest one; none if git cannot tell.

    The latest one is for shallow clones, and for a history too long to walk.
    """
    try:
        return [] if checkout.problem else _landmarks(checkout.root, head_version(checkout))
    except Unreadable:
        return []


@lru_cache(maxsize=64)
def _landmarks(root: str, _version: object) -> list[str]:
    tips = ["--ignore-missing", "HEAD", "--branches", "--"]
    found = ask(root, ["rev-list", "-1", *tips]).decode().split()
    with suppress(Unreadable):
        roots = ask(root, ["rev-list", "--max-parents=0", *tips], _WALK_SECONDS)
        found += roots.decode().split()[-_MAX_ROOTS:]
    return list(dict.fromkeys(found))


def held(checkout: Checkout, commits: frozenset[str]) -> frozenset[str]:
    """Return those of the commits that a repository has. It walks no history, so it is quick.

    Raises `Unreadable` if git cannot tell.
    """
    if checkout.problem:
        raise Unreadable(checkout.problem)
    if not commits:
        return commits
    return _held(checkout.root, commits, (head_version(checkout), files.stamp(checkout.git_dir)))


@lru_cache(maxsize=256)
def _held(root: str, commits: frozenset[str], _version: object) -> frozenset[str]:
    command = ["rev-list", "--no-walk", "--ignore-missing", *sorted(commits), "--"]
    return commits.intersection(ask(root, command).decode().split())
