"""The service: `login` and `logout`."""

import math
import os
import re
import shlex
import time
from typing import Annotated

import typer

from recalletta import config, daemon_client
from recalletta.actions import daemon_control
from recalletta.cli import config_patterns, invoker, key_input, output, sync
from recalletta.cli.options import AsJson, Yes
from recalletta.errors import RecallettaError, UsageError
from recalletta.http_client import is_loopback
from recalletta.model import LocalOnly, Project
from recalletta.store import outbox, projects, sessions, sharing
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.projects import hashes, inheritance, local_only
from recalletta.store.replication import provenance
from recalletta.sync import account, privacy_choices, puller, service_client
from recalletta.text import plural

_KEY = re.compile(r"rcl_[A-Za-z0-9_-]{8,200}")
_KEY_VARIABLE = "RECALLETTA_KEY"
_FIRST_PULL_SECONDS = 5.0
_STAYS = "The service keeps what it has, and your own data stays here, pulled or not."
_WITHHELD = (
    "What was pulled from another account stays on this machine; `login --with-pulled` uploads it."
)

app = typer.Typer()


# The parser's own complaint about a stray argument would print it, and it is likely the key.
@app.command(context_settings={"allow_extra_args": True})
def login(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="Such as http://127.0.0.1:4800.")],
    key: Annotated[
        str | None, typer.Option(envvar=_KEY_VARIABLE, help="Else it is read from stdin.")
    ] = None,
    with_pulled: Annotated[
        bool, typer.Option("--with-pulled", help="Also upload what came from another account.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Sync with a service from now on: fetch what it has, and upload the history."""
    if context.args:
        raise UsageError(
            "Give one address. Nothing was changed.", fix="recalletta login URL --key KEY"
        )
    url = service_client.parse_url(url)
    again = ["recalletta", "login", url, *(["--with-pulled"] if with_pulled else [])]
    invoker.require_user("log in to a service", shlex.join(again))  # without the key
    key, settings = _key(key), config.load()
    if url.startswith("http:") and not is_loopback(url):
        output.note("This address is plain HTTP: the key and your sessions travel unencrypted.")
        if output.is_interactive():
            output.confirm("Send the key all the same?", yes)
    try:
        with service_client.Remote(url, key) as service:
            identity, chosen = service.whoami(), privacy_choices.fetch(service)
    except service_client.ServiceError as error:
        fix = (
            "get a key with `recalletta-service keys create NAME`"
            if error.status == 401
            else error.fix
        )
        raise RecallettaError(f"{error} Nothing was changed.", fix=fix) from None
    with Store() as store:
        rules = policy.current(store, settings)
        config_patterns.before_login(store, settings, yes)
        kept_elsewhere = [choice for choice in chosen if isinstance(choice, LocalOnly)]
        offered = [
            p
            for p in projects.select(store, "NOT local_only")
            if _uploadable(store, p, rules, with_pulled)
            and not hashes.covering(store, p, kept_elsewhere)
        ]
        if offered and output.is_interactive() and not yes:
            offered = _choose(store, offered)
        given = account.Account(url, identity.user, identity.epoch, account.mask(key))
        known = account.log_in(store, given, key, with_pulled=with_pulled)
        privacy_choices.take(store, known, chosen)
        privacy_choices.publish(store, known)
        outbox.hold_excluded(store, rules)
        pulled = _first_pull(store)
        counts, is_withheld = outbox.counts(store), bool(provenance.foreign(store, known.id))
        kept = [project.name for project in projects.select(store, "local_only")]
    names = [project.name for project in offered if project.name not in kept]
    lines = [f"Logged in to {url} as {identity.user}, with the key {account.mask(key)}."]
    lines.append(
        f"To be uploaded: {', '.join(names)}, and new projects."
        if names
        else "New sessions will be uploaded."
    )
    lines += [f"Kept on this machine: {', '.join(kept)}."] * bool(kept)
    lines += [_WITHHELD] * is_withheld
    lines += _outlook(pulled, _start_syncing())
    shown = {
        "url": url,
        "user": identity.user,
        "key": account.mask(key),
        "projects": names,
        "queue": counts,
        "pull": sync.pull_json(pulled),
    }
    output.result(as_json, shown, *lines)


def _first_pull(store: Store) -> puller.Report:
    """Rules and deletions come first. The rest is left to the daemon, if there may be one."""
    deadline = math.inf if daemon_client.is_disabled() else time.monotonic() + _FIRST_PULL_SECONDS
    report = sync.pull(store, deadline)
    if report.is_complete:
        sync.settle(store)
    return report


def _start_syncing() -> str | None:
    """Returns why no daemon runs. One that has no agent to watch captures nothing."""
    if daemon_client.is_disabled():
        daemon_control.wake()
        return None if daemon_control.pid() else "RECALLETTA_NO_DAEMON is set."
    try:
        # With the command's settings, since an exclusion may be among them.
        daemon_control.start(
            {name: value for name, value in os.environ.items() if name != _KEY_VARIABLE}
        )
    except (RecallettaError, OSError):
        return "The daemon did not start: see `recalletta doctor`."
    return None


def _outlook(pulled: puller.Report, obstacle: str | None) -> list[str]:
    lines = [sync.pull_words(pulled)] * bool(pulled.received)
    if pulled.error:
        lines.append(f"The pull stopped. {pulled.error}")
    if obstacle:
        return [*lines, f"{obstacle} `recalletta sync` uploads and pulls."]
    if not pulled.is_complete:
        return [*lines, "The rest arrives in the background; `recalletta status` shows how far."]
    return [*lines, "This machine now syncs in the background."]


def _key(given: str | None) -> str:
    given = key_input.read("Key (not shown): ") if given is None else given
    if _KEY.fullmatch(key := given.strip().lstrip("\ufeff")):
        return key
    raise RecallettaError(
        "That is not a key: one starts with rcl_. Nothing was changed.",
        fix="get a key with `recalletta-service keys create NAME`",
    )


def _uploadable(store: Store, project: Project, rules: policy.Policy, with_pulled: bool) -> bool:
    folders = store.column(
        f"""SELECT DISTINCT cwd FROM sessions WHERE project = ? AND {sessions.OWN}
        AND (? OR id NOT IN ({provenance.PULLED_SESSIONS}))""",
        *(project.id, with_pulled),
    )
    return any(map(rules.allows_folder, folders))


def _choose(store: Store, offered: list[Project]) -> list[Project]:
    """Ask which projects to keep back, and make those local-only."""
    output.note("These projects will be uploaded, with their history:")
    for number, project in enumerate(offered, 1):
        size = plural(sessions.count(store, sessions.Scope(project.id, own=True)), "session")
        output.note(f"{number:4}  {project.name}  ({size})")
    answer = output.ask("Numbers of those to keep on this machine (`all`, or Enter for none):")
    numbered = {str(number): project for number, project in enumerate(offered, 1)}
    words = list(numbered) if answer.lower() == "all" else answer.replace(",", " ").split()
    if not set(words) <= numbered.keys():
        raise UsageError(f"Those are not numbers from 1 to {len(offered)}. Nothing was changed.")
    for word in words:
        local_only.choose(store, numbered[word])
    inheritance.catch_up(store)
    return [project for number, project in numbered.items() if number not in words]


@app.command()
def logout(as_json: AsJson = False) -> None:
    """Delete the key from this machine. Your own data stays, here and on the service."""
    invoker.require_user("log out")
    with Store() as store:
        known, waiting = account.current(store), outbox.counts(store)["pending"]
        had_shares = bool(sharing.homes(store))
        account.log_out(store)
        if had_shares:
            sync.settle(store)
            output.note("What teammates shared with you is erased here; a login brings it back.")
    daemon_control.wake()
    if waiting:
        output.note(
            f"{plural(waiting, 'change')} had not been uploaded; the next login queues all again."
        )
    said = f"Logged out of {known.url}. {_STAYS}" if known else "You were not logged in."
    output.result(as_json, {"logged_out": known is not None}, said)
