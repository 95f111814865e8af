"""From a prompt to a task, and for English from there to a candidate rule.

A hook is the quick way here, and the stored transcript the sure one. Both make the same task.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.errors import UnknownFolder
from recalletta.model import stable_id
from recalletta.rules import unattended
from recalletta.store import erasure, messages, projects, redaction, sessions, tasks
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.tasks import Task
from recalletta.text import (
    storable,
    without_noise,
)

EXTRACTOR = "extractor"

_RECENT = times.DAY
_SCREENED = "screened"  # the last block of messages that has been looked at


@dataclass(frozen=True)
class Prompt:
    session: str
    cwd: str
    text: str
    at: int
    is_attended: bool = True  # a person is known to have typed it


def typed_at(store: Store, config: Config, agent: Agent, call: HookCall) -> Prompt | None:
    """The user's prompt, if this hook call has one that may be learned from."""
    if call.kind != "prompt" or call.in_subagent or not (call.prompt and call.session_id):
        return None
    if not config.capture_unattended:  # a hook cannot tell a scripted run; its transcript can
        return None
    cwd = storable(call.cwd)
    if not (os.path.isabs(cwd) and policy.current(store, config).allows(*call.workspace)):
        return None
    session = stable_id(agent.name, call.session_id)
    return Prompt(session, cwd, call.prompt, times.now(), unattended.is_attended(store, session))


def note(store: Store, config: Config, prompt: Prompt) -> bool:
    """Queue a prompt that a hook saw. False if it can hold no rule."""
    text = storable(without_noise(prompt.text))
    if not _is_rule_shaped(text):
        return False
    redact = redaction.current(store, config).text
    cwd, text, place = redact(prompt.cwd), redact(text), projects.place(config, prompt.cwd)
    with suppress(UnknownFolder), store.transaction():  # its transcript will bring it up again
        if not erasure.is_erased(store, prompt.session):
            project = projects.register(store, place).id
            _queue(store, config, project, replace(prompt, cwd=cwd, text=text))
    return True


def screen_stored(store: Store, config: Config) -> None:
    """Queue the recent prompts that were read from this machine's transcripts since last time."""
    reached, since = store.get(_SCREENED, 0), times.now() - _RECENT
    if (latest := store.value("SELECT max(sequence) FROM blocks") or 0) <= reached:
        return
    keys = store.column(
        """SELECT messages.pk FROM blocks
        CROSS JOIN sessions ON sessions.pk = blocks.session
        CROSS JOIN messages ON messages.session = blocks.session
            AND messages.number BETWEEN blocks.number * ?1 AND blocks.number * ?1 + ?1 - 1
        WHERE sequence > ?2 AND updated_at >= ?3 AND relation IS NOT 'subagent'
            AND type = 'prompt' AND at >= ?3 AND source IS NOT NULL AND NOT retracted""",
        *(messages.BLOCK, reached, since),
    )
    found = (messages.by_key(store, key) for key in keys)
    shaped = [message for message in found if message and _is_rule_shaped(message.text)]
    redact = redaction.current(store, config).text if shaped else str
    with store.transaction():
        for message in shaped:
            if session := sessions.get(store, message.session):
                text, is_attended = redact(message.text), unattended.is_attended(store, session.id)
                prompt = Prompt(session.id, session.cwd, text, message.at, is_attended)
                _queue(store, config, session.project, prompt)
        store.set(_SCREENED, latest)


def extract_english(store: Store, config: Config, *, expects_provider: bool = False) -> int:
    """Do the English tasks that no provider is about to do, or has failed at. Returns how many."""
    found = tasks.permitted(store, config, tasks.waiting(store, "kind = ?", tasks.EXTRACT))
    if expects_provider:
        found = [task for task in found if task.attempts or not tasks.may_send(store, config, task)]
    return sum(_extract(store, config, task) for task in found)


def reconcile(store: Store, config: Config) -> None:
    """Compare the rules that have come from other machines with those that were here."""
    if store.value("SELECT 1 FROM unsettled"):
        from recalletta.rules import cleanup, lifecycle  # slow to load, and seldom needed

        lifecycle.reconcile(store)
        # The service keeps candidates that have expired. Upkeep may be a day off.
        withholding = store.column("SELECT winner FROM rule_overrides")
        for rule in cleanup.aged(store) if config.maintenance_enabled else ():
            if rule.id in withholding:
                cleanup.age_out(store, rule)


def catch_up(store: Store, config: Config) -> None:
    """Do the daemon's part, where there is no daemon."""
    with store.if_writable():  # what is passed over is still there the next time
        screen_stored(store, config)
        extract_english(store, config)


def is_english(task: Task) -> bool:
    """Return whether the built-in extractor can read the task's prompt."""
    from recalletta.rules.nlp import prefilter  # most callers have no task

    return prefilter.is_english(task.subject)


def _is_rule_shaped(text: str) -> bool:
    from recalletta.rules.nlp import prefilter  # most callers have no new prompt

    return prefilter.is_rule_shaped(text)


def _queue(store: Store, config: Config, project: str, redacted: Prompt) -> None:
    from recalletta.rules.nlp import strip_pasted

    if words := strip_pasted.own_words(redacted.text):
        key = stable_id(tasks.EXTRACT, redacted.session, *words.split())
        if not (redacted.is_attended or tasks.select(store, "id = ?", key)):
            key = stable_id(key, "unattended")  # so that it is read again if a person turns up
        about = redacted.session, redacted.cwd, words, redacted.at
        tasks.add(store, Task(key, tasks.EXTRACT, project, *about, config.llm_capture_disabled))


def _extract(store: Store, config: Config, task: Task) -> bool:
    from recalletta.rules import candidates
    from recalletta.rules.nlp import extract

    if not is_english(task):
        return False
    statements = extract.rules_in(task.subject)
    with store.transaction():
        if not tasks.finish(store, task, EXTRACTOR):
            return False
        candidates.learn(store, config, task, EXTRACTOR, statements)
        candidates.retract(store, config, task, EXTRACTOR)
    return True
