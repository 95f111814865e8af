"""Sends tasks to the chosen provider. After any failure, the task stays queued for another try."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recalletta import config as settings
from recalletta import times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.maintenance import provider_settings, task_planner, token_budget
from recalletta.rules import from_prompts
from recalletta.store import tasks, token_usage
from recalletta.store.database import Store
from recalletta.store.tasks import Task

if TYPE_CHECKING:  # an idle daemon does not load httpx
    from recalletta.llm.client import ProviderClient

_MAX_PROVIDER_BACKOFF = times.HOUR
_MAX_TASK_BACKOFF = 2 * times.DAY


@dataclass
class DispatchReport:
    """The tasks that a run did or failed at, and the error that ended it early, if any."""

    done: list[Task] = field(default_factory=list)
    failed: list[tuple[Task, str]] = field(default_factory=list)  # each with the reason
    stopped_by: RecallettaError | None = None


def filter_sendable(store: Store, config: Config, found: list[Task]) -> list[Task]:
    """Return the tasks that the user's privacy settings allow to be sent to a provider."""
    permitted = tasks.filter_permitted(store, config, found)
    return [task for task in permitted if tasks.may_send(store, config, task)]


def is_ready(store: Store, config: Config) -> bool:
    """Return whether tasks may be sent in the background: a provider is chosen and not in backoff."""
    return tasks.has_provider(config) and not token_budget.is_backing_off(store, config)


def run(store: Store, config: Config, chosen: list[Task]) -> DispatchReport:
    """Send the chosen tasks to the provider, apply its answers, and report which were done or
    failed.

    Before each task, reload the settings and refresh the account's privacy settings: skip a task
    that is no longer pending or allowed, and stop if the provider was changed. A failure that the
    other tasks would share is not raised: it ends the run, goes into the report, and starts a
    backoff for the provider.
    """
    report = DispatchReport()
    if not chosen:
        return report
    from recalletta.llm.client import ProviderClient, ProviderError
    from recalletta.sync import privacy_choices

    try:
        provider = ProviderClient(
            provider_settings.load_chosen(config), config.maintenance_timeout_seconds
        )
        with closing(provider):
            for task in chosen:
                # A run may take minutes, in which the user may change a setting or a privacy choice.
                current = settings.load()
                if current.maintenance_provider != config.maintenance_provider:
                    break
                privacy_choices.refresh(store)  # the user may have changed them on another machine
                pending = tasks.get_if_pending(store, task.id)
                if pending and filter_sendable(store, current, [pending]):
                    _send_task(store, current, provider, task, report)
    except RecallettaError as error:
        report.stopped_by = error
        retry_after = error.retry_after if isinstance(error, ProviderError) else 0
        before = token_budget.get_failure(store, config)
        failures = before.failures + 1 if before else 1
        delay = max(
            round(retry_after * times.SECOND), _compute_backoff(failures, _MAX_PROVIDER_BACKOFF)
        )
        _record_failure(store, config, error, delay, failures)
    return report


def run_on_request(
    store: Store, config: Config, max_tasks: int, *, sends: bool
) -> tuple[DispatchReport, int]:
    """Queue new tasks and do them now, whatever the schedule says, because the user asked.

    With `sends`, up to `max_tasks` go to the provider. The built-in extractor then does the English
    extraction tasks that are not left for the provider. Return the provider's report, and the
    number of tasks that the extractor did.
    """
    from_prompts.queue_stored_prompts(store, config)
    task_planner.queue_needed_tasks(store)
    chosen = filter_sendable(store, config, tasks.list_pending(store))[:max_tasks]
    report = run(store, config, chosen if sends else [])
    expects_provider = sends and not report.stopped_by
    return report, from_prompts.extract_english(store, config, expects_provider=expects_provider)


def _send_task(
    store: Store, config: Config, provider: "ProviderClient", task: Task, report: DispatchReport
) -> None:
    """Claim one task, reserve its tokens, ask the provider, apply the answer, and add the outcome
    to `report`.

    A task with nothing to work on is expired, and one that cannot be claimed is skipped. A failed
    task is released for a later try. Its error is stored as the provider's latest failure, which a
    success clears; but an error that other tasks would share, such as the token cap, is raised.
    """
    from recalletta.llm import client
    from recalletta.maintenance import prompts

    name = config.maintenance_provider
    if not (prompt := prompts.build_prompt(store, config, task)):
        tasks.finish(store, task, None, "expired")
        return
    seconds = client.MAX_ATTEMPTS * (config.maintenance_timeout_seconds + client.MAX_WAIT_SECONDS)
    with store.transaction():
        if not (claimed := tasks.claim(store, task, name, round(seconds * times.SECOND))):
            return
        # An upper bound on the tokens, in any language.
        input_tokens = len("".join(prompt).encode()) // 2
        reservation = token_budget.reserve(
            store, config, task.kind, input_tokens, client.MAX_OUTPUT_TOKENS
        )
    wait = _compute_backoff(claimed.attempts, _MAX_TASK_BACKOFF)
    try:
        reply = provider.ask(prompt)
        if reply.tokens:
            token_usage.set_actual(store, reservation, *reply.tokens)
        if reply.flaw:
            raise prompts.BadAnswer(reply.flaw)
        if prompts.complete_task(store, config, claimed, name, reply.text) is not None:
            report.done.append(claimed)
        token_budget.set_failure(store, None)
    except prompts.BadAnswer as error:
        tasks.release(store, claimed, str(error), wait)
        report.failed.append((claimed, str(error)))
        error.fix = f"if this goes on, choose a stronger model of {name}"
        _record_failure(store, config, error)
    except client.ProviderError as error:
        if not error.is_billed:
            token_usage.delete(store, reservation)
        tasks.release(
            store, claimed, str(error), wait if error.is_task_specific or error.is_billed else 0
        )
        report.failed.append((claimed, f"{error} {error.detail}".strip()))
        if not error.is_task_specific:
            raise
        _record_failure(store, config, error)


def _compute_backoff(failures: int, maximum: int) -> int:
    """Return the milliseconds to wait: 30 seconds, times four for each further failure, up to
    `maximum`.
    """
    return min(30 * times.SECOND << 2 * min(failures - 1, 10), maximum)


def _record_failure(
    store: Store, config: Config, error: RecallettaError, delay: int = 0, failures: int = 0
) -> None:
    """Store an error as the provider's latest failure, with no retry for `delay` milliseconds.

    `failures` is the number of failed runs in a row.
    """
    provider = config.maintenance_provider
    failure = token_budget.ProviderFailure(
        provider, str(error), error.fix, times.now() + delay, failures
    )
    token_budget.set_failure(store, failure)
