"""Guesses which private repository a session belongs to when its worktree has been removed."""

import os
import re
from collections.abc import Iterable

from recalletta import files, git
from recalletta.agents.parser import SessionFacts

_TRUNKS = ("main", "master")  # the main checkout has these, so a worktree cannot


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


def _is_named_after(folder: str, root: str) -> bool:
    """Return whether a folder is named like a worktree of the repository at `root`.

    For `shop`, that is `shop-fix` or `shop.worktrees/fix` beside it, or `worktrees/shop/fix`
    anywhere.
    """
    name = re.escape(os.path.basename(root))
    beside = re.escape(os.path.join(os.path.dirname(root), ""))
    return bool(re.search(rf"^{beside}{name}[-_.]|worktrees/(?:[^/]+/)?{name}(?:/|$)", folder))
