"""Finds the ids under which a transcript's sessions are stored."""

from functools import lru_cache

from recalletta.agents.base import Agent
from recalletta.agents.parser import SessionFacts
from recalletta.model import stable_id
from recalletta.store import (
    erasure,
    meta,
    sessions,
)
from recalletta.store.database import Store
from recalletta.store.redaction import Redaction
from recalletta.text import to_storable

_make_id = lru_cache(maxsize=64)(stable_id)  # cached, because every message needs it

# By session id, for agents whose ids are unique only in one project: the hashes of the folder and
# start time of the first session that used the id.
_FIRST_USE = meta.KeyFamily[list[str] | None]("first:", None)


class SessionIds:
    """The ids of one transcript's session, and of those that it copied messages from."""

    def __init__(
        self, store: Store, redaction: Redaction, agent: Agent, facts: SessionFacts
    ) -> None:
        """Keep the arguments. The `facts` are read at each call, since the parser adds to them."""
        self._store, self._redaction, self._agent, self._facts = store, redaction, agent, facts

    def get_plain(self, owner: str | None = None) -> str:
        """Return our id of this session, or of the session that the agent calls `owner`."""
        return _make_id(self._agent.name, owner or self._facts.session_id)

    def resolve(self, owner: str | None = None) -> str:
        """Return the id under which the session is stored, which is usually `get_plain`.

        Some agents' ids are unique only in one project. If another folder has used the id, the
        result also depends on this session's folder.
        """
        store, plain = self._store, self.get_plain(owner)
        if not self._agent.transcripts.root_in_projects:
            return plain
        per_folder = stable_id(plain, to_storable(self._facts.cwd))
        if sessions.get_own(store, per_folder) or erasure.is_erased(store, per_folder):
            return per_folder
        if first := sessions.get_own(store, plain):
            redact = self._redaction.text
            is_same = redact(first.cwd) == redact(to_storable(self._facts.cwd))
            return plain if is_same else per_folder
        # The first session may be forgotten, and a moved or copied log must not bring it back.
        first_use = _FIRST_USE[plain].get(store)
        return (
            per_folder
            if first_use and not set(first_use) & set(self._hash_folder_and_start())
            else plain
        )

    def record_first_use(self, session: str) -> None:
        """Store which session has a plain id, if the agent's ids are unique only in one project."""
        if self._agent.transcripts.root_in_projects:
            _FIRST_USE[session].set(self._store, self._hash_folder_and_start())

    def _hash_folder_and_start(self) -> list[str]:
        """Return short hashes of the session's folder and start time, to know it after it is erased."""
        facts = to_storable(self._facts.cwd), str(self._facts.started_at)
        return [stable_id(self.get_plain(), fact)[:16] for fact in facts]
