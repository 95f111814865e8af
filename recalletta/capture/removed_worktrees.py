"""Telling which private repository a folder that is gone may have been a worktree of."""

import os
import re
from collections.abc import Iterable

from recalletta import files, git
from recalletta.agents.parser import Facts

_TRUNKS = ("main", "master")  # the main checkout has these, so a worktree cannot


def is_gone(facts: Facts) -> bool:
    """Whether a session ran in a checkout of which nothing is left."""
    if not (os.path.isabs(facts.cwd) and (facts.branch or facts.remote)):
        return False
    return not (files.is_folder(facts.cwd) or git.locate(files.canonical(facts.cwd)))


def is_untraceable(facts: Facts) -> bool:
    """Whether a session looks like a removed worktree's, and nothing says whose that was."""
    return not facts.remote and facts.branch not in _TRUNKS and is_gone(facts)


def origins(facts: Facts, repositories: Iterable[str]) -> list[str]:
    """Those repositories that a gone checkout points to, by its remote or else by its name."""
    found = filter(None, map(git.locate, sorted(repositories)))
    if facts.remote:
        return [checkout.root for checkout in found if checkout.remote == facts.remote]
    return [checkout.root for checkout in found if _is_named_after(facts.cwd, checkout.root)]


def _is_named_after(folder: str, root: str) -> bool:
    """As `shop-fix` and `shop.worktrees/fix` beside `shop` are, and `worktrees/shop/fix` anywhere."""
    name = re.escape(os.path.basename(root))
    beside = re.escape(os.path.join(os.path.dirname(root), ""))
    return bool(re.search(rf"^{beside}{name}[-_.]|worktrees/(?:[^/]+/)?{name}(?:/|$)", folder))
