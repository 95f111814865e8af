"""The `maintenance` commands: dispatch, cleanup, usage, stats, list, changes and undo."""

from collections import Counter
from typing import Annotated

import typer

from recalletta import config, times
from recalletta.cli import invoker, maintenance_credentials, options, output
from recalletta.cli.open_store import open_current_store
from recalletta.cli.options import AsJson, Limit
from recalletta.errors import RecallettaError
from recalletta.maintenance import cleanup, dispatcher, task_planner, token_budget
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.store import maintenance_journal, projects, tasks
from recalletta.store.database import Store
from recalletta.store.tasks import Task
from recalletta.text import one_line, plural

_INDEX_WAIT = 30.0

app = typer.Typer()
group = typer.Typer(help="Keep memory in order, with or without a model.", no_args_is_help=True)
app.add_typer(group, name="maintenance")
group.add_typer(maintenance_credentials.app, name="credentials")


@group.command()
def dispatch(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list what would be sent.")
    ] = False,
    most: Annotated[int | None, typer.Option("--max", min=1, help="Most tasks to send.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send the waiting tasks of all projects to the model provider now.

    The answers are applied, and tasks that need no model are done even without a provider. It fails
    if a task does, or the provider cannot be used.
    """
    settings = config.load()
    has_provider = settings.maintenance_provider != "none"
    most = most or settings.dispatcher_max_tasks_per_run
    with Store() as store:
        if dry_run:
            found = [*tasks.list_pending(store), *task_planner.list_needed_tasks(store)]
            chosen = dispatcher.filter_sendable(store, settings, found)
            listed = _tasks_to_json(store, chosen)[:most]
            if as_json:
                output.print_json({"dry_run": True, "tasks": listed})
            else:
                _print_tasks(listed, "Nothing would be sent.")
            return
        report, done_without_model = dispatcher.run_on_request(
            store, settings, most, sends=has_provider
        )
        waiting = len(tasks.list_open(store))
    data = {
        "dry_run": False,
        "done": [task.id for task in report.done],
        "failed": [{"id": task.id, "error": why} for task, why in report.failed],
        "without_model": done_without_model,
        "waiting": waiting,
    }
    lines = [f"{task.id[:SHORT_ID_LENGTH]} {task.kind}: done" for task in report.done]
    lines += (f"{task.id[:SHORT_ID_LENGTH]} {task.kind}: {why}" for task, why in report.failed)
    if done_without_model:
        lines.append(f"Done without a model: {plural(done_without_model, 'task')}.")
    output.print_result(as_json, data, *lines, f"Waiting: {plural(waiting, 'task')}.")
    if error := report.stopped_by:
        raise RecallettaError(f"{error} No task was lost.", fix=error.fix)
    if report.failed:
        raise RecallettaError(f"{plural(len(report.failed), 'task')} failed. No task was lost.")
    if waiting and not has_provider:
        output.print_stderr(
            "No provider is chosen. Ask your agent to do the memory backlog, or run"
        )
        output.print_stderr("`recalletta maintenance credentials set PROVIDER`.")


@group.command("cleanup")
def clean_up(
    apply: Annotated[bool, typer.Option("--apply", help="Do it; else this is a preview.")] = False,
    as_json: AsJson = False,
) -> None:
    """Merge duplicate rules, age out candidates, apply the retention period and tidy the store.

    It covers all projects. Without --apply, it only shows what it would do.
    """
    settings = config.load()
    with open_current_store() as store:
        hidden = options.list_hidden_projects(store, settings)
        chores = (cleanup.run if apply else cleanup.preview)(store, settings)
        if apply:
            from recalletta.capture import refresh_derived
            from recalletta.search.index import Index

            refresh_derived.refresh(store, settings, Index(), _INDEX_WAIT)
    data = {
        "dry_run": not apply,
        "duplicates": [
            {"keep": survivor.id, "drop": other.id} for survivor, other in chores.duplicates
        ],
        "aged_rules": [rule.id for rule in chores.aged],
        "old_sessions": [session.id for session in chores.sessions],
        "expired_tasks": [task.id for task in chores.tasks],
    }
    lines = [
        f"Duplicate of {a.id[:SHORT_ID_LENGTH]}: {b.id[:SHORT_ID_LENGTH]} {b.text}"
        for a, b in chores.duplicates
        if b.project not in hidden
    ]
    aged = (rule for rule in chores.aged if rule.project not in hidden)
    lines += (f"Aged candidate: {rule.id[:SHORT_ID_LENGTH]} {rule.text}" for rule in aged)
    counted = (
        ("Past the retention period", chores.sessions, "session"),
        ("Expired", chores.tasks, "task"),
    )
    lines += (f"{label}: {plural(len(found), noun)}" for label, found, noun in counted if found)
    ending = "Cleaned up." if apply else "Nothing was changed. Add --apply to clean these up."
    output.print_result(as_json, data, *lines, ending if lines else "There is nothing to clean up.")


@group.command()
def usage(
    since: Annotated[str | None, typer.Option(help="Such as 2026-03-14, March or 7d.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the tokens spent, by provider and kind of task."""
    with Store() as store:
        rows = token_budget.summarize_usage(
            store, 0 if since is None else times.parse_span(since)[0]
        )
        today = token_budget.count_tokens_today(store)
        cap = config.load().maintenance_daily_tokens
    if rows and not as_json:
        heading = ["Provider", "Task", "Requests", "Tokens in", "Tokens out", "Estimated requests"]
        output.print_table([heading, *([str(cell) for cell in row.values()] for row in rows)])
    data = {"usage": rows, "today": today, "daily_tokens": cap}
    output.print_result(as_json, data, f"Today: {today:,} of {cap:,} tokens.")


@group.command()
def stats(as_json: AsJson = False) -> None:
    """Count the maintenance tasks by kind and state, and show the provider and its last failure."""
    settings = config.load()
    with open_current_store() as store:
        counts = sorted(Counter((task.kind, task.state) for task in tasks.list_all(store)).items())
        failure = token_budget.get_failure(store, settings)
    if not as_json:
        output.print_table([(kind, state, str(count)) for (kind, state), count in counts])
    data = {
        "tasks": [{"kind": kind, "state": state, "count": n} for (kind, state), n in counts],
        "provider": settings.maintenance_provider,
        "error": failure and failure.problem,
    }
    lines = [] if counts else ["There are no tasks."]
    lines.append(f"Provider: {settings.maintenance_provider}")
    if failure:
        lines.append(RecallettaError(failure.problem, fix=failure.fix).explain())
    output.print_result(as_json, data, *lines)


@group.command("list")
def list_tasks(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the maintenance tasks of all projects, unfinished ones first."""
    with open_current_store() as store:
        finished = reversed(tasks.list_finished(store))
        listed = _tasks_to_json(store, [*tasks.list_open(store), *finished])[:limit]
    if as_json:
        output.print_json(listed)
    else:
        _print_tasks(listed, "There are no tasks.")


def _tasks_to_json(store: Store, found: list[Task]) -> list[Json]:
    """Return tasks as JSON, without those of projects that are hidden from the caller."""
    names = projects.names_by_id(store)
    hidden = options.list_hidden_projects(store, config.load())
    return [
        {
            "id": task.id,
            "kind": task.kind,
            "state": task.state,
            "project": names.get(task.project, ""),
            "project_id": task.project,
            "session": task.session,
            "created_at": times.to_iso(task.created_at),
            "attempts": task.attempts,
            "by": task.actor,
            "error": task.error,
        }
        for task in found
        if task.project not in hidden
    ]


def _print_tasks(listed: list[Json], if_none: str) -> None:
    """Print a table of tasks, or the message `if_none` if there are none."""
    if not listed:
        output.print_line(if_none)
        return
    rows = [
        (
            t["id"][:SHORT_ID_LENGTH],
            t["kind"],
            t["state"],
            one_line(t["project"], 40),
            t["error"] or t["by"] or "",
        )
        for t in listed
    ]
    output.print_table(rows, ("yellow",))


@group.command()
def changes(limit: Limit = 20, as_json: AsJson = False) -> None:
    """List what maintenance has changed in the last 30 days."""
    with open_current_store() as store:
        readable = options.get_readable_scope(store, config.load())
        if (
            readable.hidden_projects or readable.hidden_sessions
        ):  # a change does not say whose text it holds
            invoker.require_user("list these changes, since some may be private")
        found = maintenance_journal.list_changes(store, limit)
    lines = [line for change in found for line in _describe_change(change)]
    output.print_result(as_json, found, *lines or ["Maintenance has changed nothing."])


@group.command()
def undo(
    change: Annotated[str, typer.Argument(metavar="ID", help="From `maintenance changes`.")],
    as_json: AsJson = False,
) -> None:
    """Take back a change that maintenance made. An agent may not undo a change to rules."""
    with Store() as store:
        if maintenance_journal.find(store, change)["rules"]:
            invoker.require_user("undo a change to rules")
        undone = maintenance_journal.undo(store, change)
    output.print_result(as_json, undone, *_describe_change(undone))


def _describe_change(change: Json) -> list[str]:
    """Return the lines that show one change by maintenance: its heading, rules and summary."""
    day = times.format_day(times.from_iso(change["at"]) or 0)
    head = f"{change['id'][:SHORT_ID_LENGTH]}  {day}  {change['action']} by {change['by']}"
    lines = [f"{head} (undone)" if change["undone"] else head]
    for rule in change["rules"]:
        wordings = " -> ".join(filter(None, (rule["earlier_text"], rule["text"])))
        lines.append(f"  rule {rule['id'][:SHORT_ID_LENGTH]}  {wordings}".rstrip())
    if change["summary"]:
        lines.append(f"  {one_line(change['summary'], 200)}")
    return lines
