"""Data that teammates share with the user: storing it apart from the user's own, and purging it."""

from recalletta.store.sharing.intake import ShareReceiver, mark_arrived
from recalletta.store.sharing.shares import (
    GIVEN_SHARES,
    UNACCEPTED_COUNT,
    is_session_forgotten,
    local_session_id,
    projects_by_share,
    purge,
    purge_all,
    reconcile,
    remove_items,
)

__all__ = [
    "GIVEN_SHARES",
    "UNACCEPTED_COUNT",
    "ShareReceiver",
    "is_session_forgotten",
    "local_session_id",
    "mark_arrived",
    "projects_by_share",
    "purge",
    "purge_all",
    "reconcile",
    "remove_items",
]
