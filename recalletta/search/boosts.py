"""Ranking boosts for sessions that are recent, or share the user's present branch or files."""

from dataclasses import dataclass, field

from recalletta import times
from recalletta.model import Session
from recalletta.store import sessions
from recalletta.store.database import Store

_HALF_LIFE = times.DAY
_SAME_BRANCH = 0.3
_SAME_FILES = 0.3


@dataclass(frozen=True)
class WorkContext:
    """What the user is working on now: the time, the branch and the changed files."""

    now: int | None = field(default_factory=times.now)  # None: age does not count
    branch: str | None = None
    files: frozenset[str] = frozenset()  # relative to the repository

    def recency(self, session: Session) -> float:
        """Return 1 for a session that is active now, 0.5 for one a day old, and so on towards 0.

        It is always 0 if `now` is None.
        """
        if self.now is None:
            return 0.0
        return 1 / (1 + max(0, self.now - session.updated_at) / _HALF_LIFE)

    def overlap_boost(self, store: Store, session: Session) -> float:
        """Return a boost from 0 to 0.6 for a session on the same feature branch or the same files."""
        boost = 0.0
        if self.branch and session.feature_branch == self.branch:
            boost += _SAME_BRANCH
        if self.files and (edited := sessions.touched_files(store, session.id, edited_only=True)):
            shared = len(self.files.intersection(edited))
            boost += _SAME_FILES * shared / (len(self.files) * len(edited)) ** 0.5
        return float(boost)
