"""The step of `import` and `init` that proposes rules from past sessions."""

from typing import NamedTuple

from recalletta import config
from recalletta.store import message_ranges, meta, rules
from recalletta.store.database import Store

_EXAMINED = meta.Key[int]("examined_for_rules", 0)  # the sequence of the last block that was read


class Proposals(NamedTuple):
    """How many candidates an import has added, and how many wait in all."""

    proposed: int
    waiting: int


def propose_rules() -> Proposals:
    """Propose candidates from the prompts that were stored since the last call, and count them.

    With no such prompts, nothing is loaded or read.
    """
    proposed = 0
    with Store() as store:
        cursor, latest = _EXAMINED.get(store), message_ranges.get_latest_sequence(store)
        if latest > cursor:
            from recalletta.rules import from_history  # slow to load

            proposed = from_history.propose(store, config.load(), cursor)
            with store.transaction():
                _EXAMINED.set(store, latest)
        return Proposals(proposed, rules.count_candidates(store))
