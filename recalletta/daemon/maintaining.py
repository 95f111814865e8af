"""Learning from prompts and upkeep in one thread; waiting for a provider in another."""

from collections import deque

from recalletta import config
from recalletta.config import Config
from recalletta.daemon.worker import Worker
from recalletta.knowledge.maintenance import noticing
from recalletta.store.database import Store

_IDLE_SECONDS = 30.0
_PROMPTS_OWED = 100  # any beyond these are found in their transcripts


class Maintainer:
    def __init__(self) -> None:
        self.learner = Worker("maintain", self._learn)
        self.workers = [self.learner]
        self._prompts: deque[tuple[Config, noticing.Prompt]] = deque(maxlen=_PROMPTS_OWED)

    def notice(self, settings: Config, prompt: noticing.Prompt) -> None:
        """Called on a hook's path, so it only hands the prompt over."""
        self._prompts.append((settings, prompt))
        self.learner.wake()

    def _learn(self, store: Store) -> float:
        while self._prompts:
            noticing.note(store, *self._prompts.popleft())
        noticing.catch_up(store, config.load())
        return _IDLE_SECONDS
