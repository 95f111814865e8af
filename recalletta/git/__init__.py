"""Everything that touches git. All of it is read-only and limited in time.

`history` (commits and blame) and `ancestry` (root commits) are loaded only by those who need them.
"""

from recalletta.git.checkout import Checkout, locate, why_unreadable
from recalletta.git.commands import STATE_SECONDS, run
from recalletta.git.head import branch, head_at, head_version
from recalletta.git.linked_worktrees import (
    equivalents,
    seen_from_worktrees,
    why_untraceable,
    worktrees,
)
from recalletta.git.remote_url import normalise_remote
from recalletta.git.status import State, state

__all__ = [
    "STATE_SECONDS",
    "Checkout",
    "State",
    "branch",
    "equivalents",
    "head_at",
    "head_version",
    "locate",
    "normalise_remote",
    "run",
    "seen_from_worktrees",
    "state",
    "why_unreadable",
    "why_untraceable",
    "worktrees",
]
