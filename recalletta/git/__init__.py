"""Everything that touches git. All of it is read-only and limited in time.

`history` (commits and blame), `ancestry` (root commits) and `branches` are loaded only by those who
need them.
"""

from recalletta.git.checkout import Checkout, find_checkout, why_unreadable
from recalletta.git.commands import TIMEOUT_SECONDS, run
from recalletta.git.head import current_branch, head_at, head_version
from recalletta.git.linked_worktrees import (
    equivalent_folders,
    list_worktrees,
    path_seen_from_worktrees,
    why_untraceable,
)
from recalletta.git.remote_url import is_possible_remote, normalise_remote
from recalletta.git.status import CheckoutStatus, read_status

__all__ = [
    "TIMEOUT_SECONDS",
    "Checkout",
    "CheckoutStatus",
    "current_branch",
    "equivalent_folders",
    "find_checkout",
    "head_at",
    "head_version",
    "is_possible_remote",
    "list_worktrees",
    "normalise_remote",
    "path_seen_from_worktrees",
    "read_status",
    "run",
    "why_unreadable",
    "why_untraceable",
]
