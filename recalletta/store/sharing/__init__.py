"""Data that teammates share with the user: storing it apart from the user's own, and purging it."""

from recalletta.store.sharing.intake import Intake, mark_arrived
from recalletta.store.sharing.shares import (
    GIVEN,
    WAITING,
    homes,
    is_forgotten,
    keep,
    local_id,
    purge,
    purge_all,
    withdraw,
)

__all__ = [
    "GIVEN",
    "WAITING",
    "Intake",
    "homes",
    "is_forgotten",
    "keep",
    "local_id",
    "mark_arrived",
    "purge",
    "purge_all",
    "withdraw",
]
