"""Sending tasks to the chosen provider. Whatever fails, the task stays for another try."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recalletta import config as settings
from recalletta import times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.maintenance import provider_settings, task_planner, token_budget
from recalletta.rules import from_prompts
from recalletta.store import tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task

if TYPE_CHECKING:  # an idle daemon does not load httpx
    from recalletta.llm.client import Provider

_LONGEST_REST = times.HOUR
_LONGEST_TASK_WAIT = 2 * times.DAY


@dataclass
class Report:
    done: list[Task] = field(default_factory=list)
    failed: list[tuple[Task, str]] = field(default_factory=list)  # and why
    stopped_by: RecallettaError | None = None


def sendable(store: Store, config: Config, found: list[Task]) -> list[Task]:
    permitted = tasks.permitted(store, config, found)
    return [task for task in permitted if tasks.may_send(store, config, task)]


def is_ready(store: Store, config: Config) -> bool:
    """Whether there is a provider to send to unasked, and it has not asked for a rest."""
    return tasks.has_provider(config) and not token_budget.is_resting(store, config)


def run(store: Store, config: Config, chosen: list[Task]) -> Report:
    """Work through sendable tasks, until one fails in a way that the rest would too."""
    report = Report()
    if not chosen:
        return report
    from recalletta.llm.client import Provider, ProviderError
    from recalletta.sync import privacy_choices

    try:
        provider = Provider(provider_settings.chosen(config), config.maintenance_timeout_seconds)
        with closing(provider):
            for task in chosen:
                now = settings.load()  # a run may take minutes, in which the user may think again
                if now.maintenance_provider != config.maintenance_provider:
                    break
                privacy_choices.refresh(store)  # or may have done so on another machine
                if sendable(store, now, tasks.waiting(store, "id = ?", task.id)):
                    _send(store, now, provider, task, report)
    except RecallettaError as error:
        report.stopped_by = error
        asked = error.retry_after if isinstance(error, ProviderError) else 0
        before = token_budget.setback(store, config)
        failures = before.failures + 1 if before else 1
        rest = max(round(asked * times.SECOND), _backoff(failures, _LONGEST_REST))
        _note(store, config, error, rest, failures)
    return report


def run_on_request(
    store: Store, config: Config, max_tasks: int, *, sends: bool
) -> tuple[Report, int]:
    """Queue new tasks and do them now, whatever the schedule says, because the user asked.

    Only with `sends` does any task go to the provider. Return the provider's report, and the number
    of tasks that the built-in extractor did.
    """
    from_prompts.screen_stored(store, config)
    task_planner.plan(store)
    chosen = sendable(store, config, tasks.list_pending(store))[:max_tasks]
    report = run(store, config, chosen if sends else [])
    expects_provider = sends and not report.stopped_by
    return report, from_prompts.extract_english(store, config, expects_provider=expects_provider)


def _send(store: Store, config: Config, provider: "Provider", task: Task, report: Report) -> None:
    from recalletta.llm import client
    from recalletta.maintenance import prompts

    name = config.maintenance_provider
    if not (brief := prompts.brief(store, config, task)):
        tasks.finish(store, task, None, "expired")
        return
    seconds = client.TRIES * (config.maintenance_timeout_seconds + client.LONGEST_WAIT_SECONDS)
    with store.transaction():
        if not (claimed := tasks.claim(store, task, name, round(seconds * times.SECOND))):
            return
        sent = len("".join(brief).encode()) // 2  # more than any language's tokens
        booking = token_budget.reserve(store, config, task.kind, sent, client.MOST_OUTPUT_TOKENS)
    wait = _backoff(claimed.attempts, _LONGEST_TASK_WAIT)
    try:
        reply = provider.ask(brief)
        if reply.tokens:
            token_budget.settle(store, booking, *reply.tokens)
        if reply.flaw:
            raise prompts.BadAnswer(reply.flaw)
        if prompts.complete(store, config, claimed, name, reply.text) is not None:
            report.done.append(claimed)
        token_budget.set_setback(store, None)
    except prompts.BadAnswer as error:
        tasks.release(store, claimed, str(error), wait)
        report.failed.append((claimed, str(error)))
        error.fix = f"if this goes on, choose a stronger model of {name}"
        _note(store, config, error)
    except client.ProviderError as error:
        if not error.is_billed:
            token_budget.cancel(store, booking)
        tasks.release(
            store, claimed, str(error), wait if error.is_of_task or error.is_billed else 0
        )
        report.failed.append((claimed, f"{error} {error.detail}".strip()))
        if not error.is_of_task:
            raise
        _note(store, config, error)


def _backoff(failures: int, longest: int) -> int:
    return min(30 * times.SECOND << 2 * min(failures - 1, 10), longest)


def _note(
    store: Store, config: Config, error: RecallettaError, rest: int = 0, failures: int = 0
) -> None:
    facts = config.maintenance_provider, str(error), error.fix, times.now() + rest, failures
    token_budget.set_setback(store, token_budget.Setback(*facts))
