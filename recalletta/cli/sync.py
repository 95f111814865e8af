"""`sync` and `queue`."""

import math
import time

import typer

from recalletta import config
from recalletta.actions import daemon_control
from recalletta.capture import refresh_derived
from recalletta.cli import invoker, output
from recalletta.cli.open_store import opened
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError
from recalletta.mail import delivery, ipc
from recalletta.model import SHORT_ID, Json
from recalletta.rules import from_prompts
from recalletta.search.index import Index
from recalletta.store import mail, outbox, redaction_patterns, sync_state
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.sync import account, puller, uploader
from recalletta.text import one_line, plural

_PATIENCE_SECONDS = 65.0  # with a service that says when to come back
_INDEX_WAIT = 30.0
_ROUNDS = 3  # a pull may queue more: a restore everything, a scrub its revisions

app = typer.Typer()
queue = typer.Typer(help="See and retry what has not been synced.", no_args_is_help=True)
app.add_typer(queue, name="queue")


@app.command()
def sync(as_json: AsJson = False) -> None:
    """Upload the whole queue and pull, now. Fails if either is left unfinished."""
    pushed, pulled = uploader.Report(), puller.Report()
    with opened() as store:
        if is_logged_in := bool(account.current(store)):
            _exchange(store, pushed, pulled)
            if redaction_patterns.unannounced(store, config.load()):
                output.note(
                    f"{redaction_patterns.UNANNOUNCED} To do so, {redaction_patterns.UNANNOUNCED_FIX}."
                )
        counts, aside = outbox.counts(store), len(sync_state.list_failed(store))
        is_paused = policy.paused_until(store) is not None
    error, is_restored = pushed.error or pulled.error, pushed.restored or pulled.restored
    shown = {
        "sent": pushed.sent,
        **counts,
        "error": error and str(error),
        "restored": is_restored,
        "pull": pull_json(pulled) | {"set_aside": aside},
    }
    if not is_logged_in:
        return output.result(as_json, shown, "You are not logged in, so there is nothing to sync.")
    if is_restored:
        output.note("The service had been restored from a backup, so it is sent everything again.")
    said = f"Uploaded {plural(pushed.sent, 'change')}. {pull_words(pulled)}"
    output.result(as_json, shown, said)
    if refused := counts["parked"]:
        output.note(
            f"The service refused {plural(refused, 'change')}: see `recalletta queue list`."
        )
    if aside:
        output.note(f"{plural(aside, 'change')} could not be applied: see `recalletta queue list`.")
    left = [f"The queue is kept, with {plural(counts['pending'], 'change')} pending."]
    left = left * bool(counts["pending"]) + ["The pull is not complete."] * (not pulled.is_complete)
    if left and error:
        raise RecallettaError(" ".join([str(error), *left]), fix=error.fix)
    if left:
        raise RecallettaError(
            " ".join(left), fix=f"recalletta {'unpause' if is_paused else 'sync'}"
        )
    return None


def _exchange(store: Store, pushed: uploader.Report, pulled: puller.Report) -> None:
    """Adds to the reports. Deletions are pulled also when the upload is refused."""
    for _ in range(_ROUNDS):
        delivery.settle(store)
        with output.progress("Uploading"):
            up = uploader.push(store, max_wait=_PATIENCE_SECONDS)
        pushed.sent, pushed.error = pushed.sent + up.sent, up.error
        pushed.restored |= up.restored
        if up.error and up.error.status is None:
            break  # nothing answers
        down = pull(store)
        pulled.received += down.received
        pulled.sessions |= down.sessions
        pulled.restored |= down.restored
        pulled.is_complete, pulled.error = down.is_complete, down.error
        settle(store)
        if up.error or down.error or not outbox.pending(store, 1):
            break
    daemon_control.wake()


def pull(store: Store, deadline: float = math.inf) -> puller.Report:
    with output.progress("Pulling"):
        report = puller.pull(
            store, max_wait=_PATIENCE_SECONDS, should_continue=lambda _: time.monotonic() < deadline
        )
    from_prompts.reconcile(store, config.load())
    return report


def settle(store: Store) -> None:
    """Do with what has arrived as the daemon would: wake its readers, purge and index."""
    for session in mail.expecting(store):
        ipc.ring(session)
    with output.progress("Indexing") as progress:
        refresh_derived.settle(store, config.load(), Index(), _INDEX_WAIT, progress)


def pull_json(report: puller.Report) -> Json:
    return {
        "received": report.received,
        "sessions": len(report.sessions),
        "complete": report.is_complete,
        "error": report.error and str(report.error),
    }


def pull_words(report: puller.Report) -> str:
    news = f", with new messages of {plural(len(report.sessions), 'session')}"
    return f"Pulled {plural(report.received, 'change')}{news * bool(report.sessions)}."


@queue.command("list")
def list_queue(as_json: AsJson = False) -> None:
    """List what is pending, parked (refused), held (excluded) or set aside (not applied)."""
    with Store() as store:
        aside: Json = {"state": "set_aside", "session": None, "title": None, "changes": 1}
        rows = [aside | change for change in sync_state.list_failed(store)]
        rows += ({"id": None} | row for row in outbox.summary(store))
    if invoker.agent():  # a held session's title is excluded text
        rows = [row | {"title": None} for row in rows]
    if as_json:
        output.as_json(rows)
    elif not rows:
        output.note("The queue is empty.")
    else:
        output.table(
            [
                (
                    row["state"].replace("_", " "),
                    (row["session"] or "")[:SHORT_ID] or row["kind"],
                    plural(row["changes"], "change"),
                    row["error"] or one_line(row["title"] or "", 60),
                )
                for row in rows
            ],
            ("cyan", "yellow", "dim"),
        )


@queue.command()
def retry(as_json: AsJson = False) -> None:
    """Try what was parked or set aside again, now."""
    with Store() as store:
        outbox.retry_parked(store)
        if sync_state.list_failed(store):
            account.rewind(store)
    sync(as_json)
