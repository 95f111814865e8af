"""Queues prompts that may state a rule as tasks, and extracts the rules from the English ones.

A prompt arrives quickly through a hook, and surely through the stored transcript. Both ways make
the same task.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookCall
from recalletta.config import Config
from recalletta.errors import UnknownFolderPrivacy
from recalletta.model import stable_id
from recalletta.rules import answers, unattended
from recalletta.store import (
    erasure,
    message_ranges,
    meta,
    projects,
    redaction,
    rule_overrides,
    sessions,
    tasks,
)
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.tasks import Task
from recalletta.text import strip_noise, to_storable

EXTRACTOR = "extractor"

_RECENT = times.DAY
_SCREENED = meta.Key[int]("screened", 0)  # the sequence of the last block checked for prompts


@dataclass(frozen=True)
class UserPrompt:
    """A prompt from which rules may be learned."""

    session: str
    cwd: str
    text: str
    at: int
    is_attended: bool = True  # a person is known to have typed it


def get_hook_prompt(
    store: Store, config: Config, agent: Agent, call: HookCall
) -> UserPrompt | None:
    """Return the user's prompt from a prompt hook's call, or None if it may not be learned from."""
    if call.in_subagent or not (call.prompt and call.session_id):
        return None
    if not config.capture_unattended:  # a hook cannot tell a scripted run; its transcript can
        return None
    cwd = to_storable(call.cwd)
    if not (os.path.isabs(cwd) and policy.load(store, config).allows(*call.workspace)):
        return None
    session = stable_id(agent.name, call.session_id)
    return UserPrompt(
        session, cwd, call.prompt, times.now(), unattended.is_attended(store, session)
    )


def queue_hook_prompt(store: Store, config: Config, prompt: UserPrompt) -> bool:
    """Redact a hook's prompt, register its project, and queue the prompt for rule extraction.

    Return whether the prompt may hold a rule; if not, do nothing. Nothing is queued either for a
    forgotten session or a folder of unknown privacy.
    """
    text = to_storable(strip_noise(prompt.text))
    if not _may_hold_rule(text):
        return False
    redact = redaction.load(store, config).text
    redacted = replace(prompt, cwd=redact(prompt.cwd), text=redact(text))
    place = projects.inspect_folder(config, prompt.cwd)
    with suppress(UnknownFolderPrivacy), store.transaction():  # the transcript is the fallback
        if not erasure.is_erased(store, prompt.session):
            project = projects.register_folder(store, place).id
            _queue_extraction(store, config, project, redacted)
    return True


def queue_stored_prompts(store: Store, config: Config) -> None:
    """Queue for extraction the newly captured prompts that may hold a rule and are under a day old.

    First, what was learned from newly undone or retracted prompts is taken back. A stored cursor is
    advanced, so that each prompt is checked once.
    """
    cursor = _SCREENED.get(store)
    latest = message_ranges.get_latest_sequence(store)
    if latest <= cursor:
        return
    found = message_ranges.iter_captured_prompts(store, cursor, times.now() - _RECENT)
    promising = [message for message in found if _may_hold_rule(message.text)]
    redact = redaction.load(store, config).text if promising else str
    with store.transaction():
        for session_id in message_ranges.list_sessions_with_withdrawn_prompts(store, cursor):
            from recalletta.rules import undone_prompts  # slow to load, and seldom needed

            undone_prompts.withdraw(store, session_id)
        for message in promising:
            if session := sessions.get(store, message.session):
                text = redact(
                    answers.remove_picked_options(store, session.id, message.id, message.text)
                )
                is_attended = unattended.is_attended(store, session.id)
                prompt = UserPrompt(session.id, session.cwd, text, message.at, is_attended)
                _queue_extraction(store, config, session.project, prompt)
        _SCREENED.set(store, latest)


def extract_english(store: Store, config: Config, *, expects_provider: bool = False) -> int:
    """Do the pending English extraction tasks without a model, and return how many were done.

    The rules and retractions that are found are proposed. With `expects_provider`, leave the tasks
    that a provider may be sent and has not yet tried.
    """
    found = tasks.filter_permitted(store, config, tasks.list_pending_extractions(store))
    if expects_provider:
        found = [task for task in found if task.attempts or not tasks.may_send(store, config, task)]
    return sum(_run_extractor(store, config, task) for task in found)


def reconcile_pulled_rules(store: Store, config: Config) -> None:
    """Resolve the conflicts between newly pulled rules and the local ones, if any were pulled.

    In that case, if maintenance is enabled, also remove the expired candidates that override
    another rule.
    """
    if not rule_overrides.list_unreconciled_ids(store):
        return
    from recalletta.rules import cleanup, conflicts  # slow to load, and seldom needed

    conflicts.reconcile_pulled(store)
    if config.maintenance_enabled:
        # The service still sends expired candidates, and the next cleanup may be a day away.
        overriding = rule_overrides.list_overriding_ids(store)
        for rule in cleanup.list_aged(store):
            if rule.id in overriding:
                cleanup.age_out(store, rule)


def learn_without_daemon(store: Store, config: Config) -> None:
    """Queue new prompts and extract their rules in this process, if the store is free for writing."""
    with store.optional_write():  # if the store is busy, the next call does the work
        queue_stored_prompts(store, config)
        extract_english(store, config)


def is_english(task: Task) -> bool:
    """Return whether the built-in extractor can read the task's prompt."""
    from recalletta.rules.nlp import prefilter  # most callers have no task

    return prefilter.is_english(task.subject)


def _may_hold_rule(text: str) -> bool:
    """Return whether a prompt may state a rule. The grammar is imported only now."""
    from recalletta.rules.nlp import prefilter  # most callers have no new prompt

    return prefilter.may_hold_rule(text)


def _queue_extraction(store: Store, config: Config, project: str, redacted: UserPrompt) -> None:
    """Add a task that extracts rules from the user's own words in a prompt, if there are any."""
    from recalletta.rules.nlp import strip_pasted

    if words := strip_pasted.extract_own_words(redacted.text):
        key = stable_id(tasks.EXTRACT, redacted.session, *words.split())
        if not (redacted.is_attended or tasks.exists(store, key)):
            key = stable_id(key, "unattended")  # so that it is read again if a person turns up
        task = Task(
            key,
            tasks.EXTRACT,
            project,
            session=redacted.session,
            cwd=redacted.cwd,
            subject=words,
            created_at=redacted.at,
            is_private=config.llm_capture_disabled,
        )
        tasks.add(store, task)


def _run_extractor(store: Store, config: Config, task: Task) -> bool:
    """Finish a task by proposing the rules and retractions that the built-in extractor finds, and
    return True.

    Return False, and change nothing, if the prompt is not English or the task was already done.
    """
    from recalletta.rules import candidates
    from recalletta.rules.nlp import extract

    if not is_english(task):
        return False
    statements = extract.extract_rules(task.subject)
    with store.transaction():
        if not tasks.finish(store, task, EXTRACTOR):
            return False
        candidates.propose_statements(store, config, task, EXTRACTOR, statements)
        candidates.propose_retractions(store, config, task, EXTRACTOR)
    return True
