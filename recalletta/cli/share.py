"""The service: `login`, `logout`, `sync` and `queue`."""

import getpass
import re
import sys
from typing import Annotated

import typer
from msgspec.structs import replace

from recalletta import config
from recalletta.cli import output
from recalletta.cli.options import AsJson, Yes
from recalletta.daemon import control
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID, Project
from recalletta.store import outbox, policy, projects, sessions
from recalletta.store.database import Store
from recalletta.store.endpoints import is_loopback
from recalletta.sync import account, remote, uploader
from recalletta.text import one_line, plural

_KEY = re.compile(r"rcl_[A-Za-z0-9_-]{8,200}")

app = typer.Typer()
queue = typer.Typer(help="See and retry what waits for upload.", no_args_is_help=True)
app.add_typer(queue, name="queue")


# The parser's own complaint about a stray argument would print it, and it is likely the key.
@app.command(context_settings={"allow_extra_args": True})
def login(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="Such as http://127.0.0.1:4800.")],
    key: Annotated[
        str | None, typer.Option(envvar="RECALLETTA_KEY", help="Else it is read from stdin.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Upload to a service from now on, history included."""
    if context.args:
        raise UsageError(
            "Give one address. Nothing was changed.", fix="recalletta login URL --key KEY"
        )
    url, key, settings = remote.parse_url(url), _key(key), config.load()
    if url.startswith("http:") and not is_loopback(url):
        output.note("This address is plain HTTP: the key and your sessions travel unencrypted.")
    try:
        with remote.Remote(url, key) as service:
            identity = service.whoami()
    except remote.ServiceError as error:
        fix = (
            "get a key with `recalletta-service keys create NAME`"
            if error.status == 401
            else error.fix
        )
        raise RecallettaError(f"{error} Nothing was changed.", fix=fix) from None
    with Store() as store:
        rules = policy.current(store, settings)
        offered = [
            p for p in projects.select(store, "NOT local_only") if _uploadable(store, p, rules)
        ]
        if offered and output.is_interactive() and not yes:
            offered = _choose(store, offered)
        account.log_in(
            store, account.Account(url, identity.user, identity.epoch, account.mask(key)), key
        )
        outbox.hold_excluded(store, rules)
        counts = outbox.counts(store)
        kept = [project.name for project in projects.select(store, "local_only")]
    control.wake()
    names = [project.name for project in offered]
    lines = [f"Logged in to {url} as {identity.user}, with the key {account.mask(key)}."]
    lines.append(
        f"To be uploaded: {', '.join(names)}, and new projects."
        if names
        else "New sessions will be uploaded."
    )
    lines += [f"Kept on this machine: {', '.join(kept)}."] * bool(kept)
    lines += ["`recalletta sync` uploads now."] * bool(counts["pending"] and not control.pid())
    shown = {
        "url": url,
        "user": identity.user,
        "key": account.mask(key),
        "projects": names,
        "queue": counts,
    }
    output.result(as_json, shown, *lines)


def _key(given: str | None) -> str:
    if given is None and output.is_interactive():
        given = getpass.getpass("Key (not shown): ")
    elif given is None:
        given = next(filter(None, (line.strip("\ufeff\r\n\t ") for line in sys.stdin or ())), "")
    if _KEY.fullmatch(key := given.strip().lstrip("\ufeff")):
        return key
    raise RecallettaError(
        "That is not a key: one starts with rcl_. Nothing was changed.",
        fix="get a key with `recalletta-service keys create NAME`",
    )


def _uploadable(store: Store, project: Project, rules: policy.Policy) -> bool:
    folders = store.column("SELECT DISTINCT cwd FROM sessions WHERE project = ?", project.id)
    return any(map(rules.allows_folder, folders))


def _choose(store: Store, offered: list[Project]) -> list[Project]:
    """Ask which projects to keep back, and make those local-only."""
    output.note("These projects will be uploaded, with their history:")
    for number, project in enumerate(offered, 1):
        size = plural(sessions.count(store, sessions.Scope(project.id)), "session")
        output.note(f"{number:4}  {project.name}  ({size})")
    answer = output.ask("Numbers of those to keep on this machine (`all`, or Enter for none):")
    numbered = {str(number): project for number, project in enumerate(offered, 1)}
    words = list(numbered) if answer.lower() == "all" else answer.replace(",", " ").split()
    if not set(words) <= numbered.keys():
        raise UsageError(f"Those are not numbers from 1 to {len(offered)}. Nothing was changed.")
    for word in words:
        projects.save(store, replace(numbered[word], local_only=True))
    return [project for number, project in numbered.items() if number not in words]


@app.command()
def logout(as_json: AsJson = False) -> None:
    """Delete the key from this machine. The service keeps what it has."""
    with Store() as store:
        known, waiting = account.current(store), outbox.counts(store)["pending"]
        account.log_out(store)
    if waiting:
        output.note(
            f"{plural(waiting, 'change')} had not been uploaded; the next login queues all again."
        )
    said = f"Logged out of {known.url}." if known else "You were not logged in."
    output.result(as_json, {"logged_out": known is not None}, said)


@app.command()
def sync(as_json: AsJson = False) -> None:
    """Upload the whole queue now. Fails if anything is left pending."""
    with Store() as store:
        if not account.current(store):
            said = "You are not logged in, so there is nothing to upload."
            return output.result(as_json, {"sent": 0, **outbox.counts(store), "error": None}, said)
        return _push(store, as_json)


def _push(store: Store, as_json: bool) -> None:
    with output.progress("Uploading"):
        report = uploader.push(store, config.load())
    counts = outbox.counts(store)
    shown = {"sent": report.sent, **counts, "error": report.error and str(report.error)}
    output.result(as_json, shown, f"Uploaded {plural(report.sent, 'change')}.")
    if counts["parked"]:
        output.note(
            f"The service refused {plural(counts['parked'], 'change')}: see `recalletta queue list`."
        )
    waiting = f"The queue is kept, with {plural(counts['pending'], 'change')} pending."
    if report.error and counts["pending"]:
        raise RecallettaError(f"{report.error} {waiting}", fix=report.error.fix)
    if counts["pending"]:
        is_paused = policy.paused_until(store) is not None
        raise RecallettaError(waiting, fix="recalletta unpause" if is_paused else "recalletta sync")


@queue.command("list")
def list_queue(as_json: AsJson = False) -> None:
    """List what is pending, parked (refused) or held (excluded)."""
    with Store() as store:
        rows = outbox.summary(store)
    if as_json:
        output.as_json(rows)
    elif not rows:
        output.note("The queue is empty.")
    else:
        output.table(
            [
                (
                    row["state"],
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
    """Put parked changes back in the queue, and upload now."""
    with Store() as store:
        outbox.retry_parked(store)
    sync(as_json)
