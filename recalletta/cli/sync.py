"""The commands `sync`, `queue list` and `queue retry`."""

import typer

from recalletta.actions.sync import SyncResult, list_queue, requeue_failed, sync_now
from recalletta.cli import invoker, output
from recalletta.cli.open_store import open_current_store
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.store import redaction_patterns
from recalletta.store.database import Store
from recalletta.sync import puller
from recalletta.text import one_line, plural

app = typer.Typer()
queue = typer.Typer(help="See and retry what has not been synced.", no_args_is_help=True)
app.add_typer(queue, name="queue")


@app.command()
def sync(as_json: AsJson = False) -> None:
    """Upload the whole queue and pull, now. Fails if either is left unfinished."""
    with open_current_store() as store:
        result = sync_now(store, output.show_progress)
    if result.has_unsent_patterns:
        output.print_stderr(
            f"{redaction_patterns.UNANNOUNCED} To do so, {redaction_patterns.UNANNOUNCED_FIX}."
        )
    data = {
        "sent": result.uploaded.sent,
        **result.queue,
        "error": result.error and str(result.error),
        "restored": result.was_restored,
        "pull": pull_to_json(result.pulled) | {"set_aside": result.failed},
    }
    if not result.is_logged_in:
        output.print_result(as_json, data, "You are not logged in, so there is nothing to sync.")
        return
    if result.was_restored:
        output.print_stderr(
            "The service had been restored from a backup, so it is sent everything again."
        )
    summary = f"Uploaded {plural(result.uploaded.sent, 'change')}. {describe_pull(result.pulled)}"
    output.print_result(as_json, data, summary)
    if rejected := result.queue["parked"]:
        output.print_stderr(
            f"The service refused {plural(rejected, 'change')}: see `recalletta queue list`."
        )
    if result.failed:
        output.print_stderr(
            f"{plural(result.failed, 'change')} could not be applied: see `recalletta queue list`."
        )
    _raise_if_unfinished(result)


def _raise_if_unfinished(result: SyncResult) -> None:
    """Raise RecallettaError if changes are still pending or the pull did not reach the feed's end."""
    problems = []
    if pending := result.queue["pending"]:
        problems.append(f"The queue is kept, with {plural(pending, 'change')} pending.")
    if not result.pulled.is_complete:
        problems.append("The pull is not complete.")
    if not problems:
        return
    if result.error:
        raise RecallettaError(" ".join([str(result.error), *problems]), fix=result.error.fix)
    fix = "recalletta unpause" if result.is_paused else "recalletta sync"
    raise RecallettaError(" ".join(problems), fix=fix)


def pull_to_json(report: puller.PullReport) -> Json:
    """Return a pull's report as `sync --json` and `login --json` print it."""
    return {
        "received": report.received,
        "sessions": len(report.sessions),
        "complete": report.is_complete,
        "error": report.error and str(report.error),
    }


def describe_pull(report: puller.PullReport) -> str:
    """Return a sentence that counts the pulled changes, and the sessions that gained messages."""
    text = f"Pulled {plural(report.received, 'change')}"
    if report.sessions:
        text += f", with new messages of {plural(len(report.sessions), 'session')}"
    return f"{text}."


@queue.command("list")
def show_queue(as_json: AsJson = False) -> None:
    """List what is pending, parked (refused), held (excluded) or set aside (not applied)."""
    with Store() as store:
        # An agent gets no titles: that of a blocked session is text from an excluded folder.
        rows = list_queue(store, with_titles=not invoker.detect_agent())
    if as_json:
        output.print_json(rows)
    elif not rows:
        output.print_stderr("The queue is empty.")
    else:
        output.print_table(
            [
                (
                    row["state"].replace("_", " "),
                    (row["session"] or "")[:SHORT_ID_LENGTH] or row["kind"],
                    plural(row["changes"], "change"),
                    row["error"] or one_line(row["title"] or "", 60),
                )
                for row in rows
            ],
            ("cyan", "yellow", "dim"),
        )


@queue.command()
def retry(as_json: AsJson = False) -> None:
    """Put what was parked or set aside back in the queue, and run `sync`."""
    with Store() as store:
        requeue_failed(store)
    sync(as_json)
