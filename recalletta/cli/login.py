"""The commands `login` and `logout`."""

import shlex
from functools import partial
from typing import Annotated

import typer

from recalletta import config
from recalletta.actions.login import (
    KEY_VARIABLE,
    LoginResult,
    log_in,
    log_out,
    parse_key,
    start_background_sync,
    verify_key,
)
from recalletta.cli import config_patterns, invoker, key_input, output
from recalletta.cli.options import AsJson, Yes
from recalletta.cli.sync import describe_pull, pull_to_json
from recalletta.errors import UsageError
from recalletta.http_client import is_loopback
from recalletta.model import Project
from recalletta.store import sessions
from recalletta.store.database import Store
from recalletta.sync import service_client
from recalletta.text import plural

_DATA_STAYS = "The service keeps what it has, and your own data stays here, pulled or not."
_FOREIGN_DATA_STAYS = (
    "What was pulled from another account stays on this machine; `login --with-pulled` uploads it."
)

app = typer.Typer()


# The parser's own complaint about a stray argument would print it, and it is likely the key.
@app.command(context_settings={"allow_extra_args": True})
def login(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="Such as http://127.0.0.1:4800.")],
    key: Annotated[
        str | None, typer.Option(envvar=KEY_VARIABLE, help="Else it is read from stdin.")
    ] = None,
    with_pulled: Annotated[
        bool, typer.Option("--with-pulled", help="Also upload what came from another account.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Sync with a service from now on: fetch what it has, and upload the history.

    It checks and stores the key, asks on a terminal which projects stay on this machine, and starts
    the daemon. Only you, not an agent, may log in.
    """
    if context.args:
        raise UsageError(
            "Give one address. Nothing was changed.", fix="recalletta login URL --key KEY"
        )
    url = service_client.parse_url(url)
    command = ["recalletta", "login", url]  # for an agent's refusal to quote, so without the key
    if with_pulled:
        command.append("--with-pulled")
    invoker.require_user("log in to a service", shlex.join(command))
    key = parse_key(key_input.read("Key (not shown): ") if key is None else key)
    settings = config.load()
    if url.startswith("http:") and not is_loopback(url):
        output.print_stderr(
            "This address is plain HTTP: the key and your sessions travel unencrypted."
        )
        if output.is_interactive():
            output.confirm("Send the key all the same?", yes)
    verified = verify_key(url, key)
    with Store() as store:
        config_patterns.confirm_sending_patterns(store, settings, yes)
        should_ask = output.is_interactive() and not yes
        result = log_in(
            store,
            settings,
            verified,
            with_pulled=with_pulled,
            choose_local_only=partial(_ask_which_stay_local, store) if should_ask else None,
            progress=output.show_progress,
        )
    why_no_daemon = start_background_sync()
    data = {
        "url": url,
        "user": result.account.user,
        "key": result.account.key,
        "projects": result.uploading,
        "queue": result.queue,
        "pull": pull_to_json(result.pulled),
    }
    output.print_result(as_json, data, *_describe_login(result, why_no_daemon))


def _describe_login(result: LoginResult, why_no_daemon: str | None) -> list[str]:
    """Return the lines that say what a login uploads, keeps back and pulled, and how sync goes on."""
    account = result.account
    lines = [f"Logged in to {account.url} as {account.user}, with the key {account.key}."]
    if result.uploading:
        lines.append(f"To be uploaded: {', '.join(result.uploading)}, and new projects.")
    else:
        lines.append("New sessions will be uploaded.")
    if result.local_only:
        lines.append(f"Kept on this machine: {', '.join(result.local_only)}.")
    if result.has_foreign_data:
        lines.append(_FOREIGN_DATA_STAYS)
    if result.pulled.received:
        lines.append(describe_pull(result.pulled))
    if result.pulled.error:
        lines.append(f"The pull stopped. {result.pulled.error}")
    if why_no_daemon:
        lines.append(f"{why_no_daemon} `recalletta sync` uploads and pulls.")
    elif not result.pulled.is_complete:
        lines.append("The rest arrives in the background; `recalletta status` shows how far.")
    else:
        lines.append("This machine now syncs in the background.")
    return lines


def _ask_which_stay_local(store: Store, projects: list[Project]) -> list[Project]:
    """List these projects on stderr, ask which to keep on this machine, and return those.

    Raise UsageError for an answer that is not `all`, empty or a list of their numbers.
    """
    output.print_stderr("These projects will be uploaded, with their history:")
    for number, project in enumerate(projects, 1):
        size = plural(sessions.count(store, sessions.Scope(project.id, own_only=True)), "session")
        output.print_stderr(f"{number:4}  {project.name}  ({size})")
    answer = output.ask("Numbers of those to keep on this machine (`all`, or Enter for none):")
    if answer.lower() == "all":
        return projects
    by_number = {str(number): project for number, project in enumerate(projects, 1)}
    numbers = answer.replace(",", " ").split()
    if not set(numbers) <= by_number.keys():
        raise UsageError(f"Those are not numbers from 1 to {len(projects)}. Nothing was changed.")
    return [by_number[number] for number in numbers]


@app.command()
def logout(as_json: AsJson = False) -> None:
    """Delete the key from this machine. Your own data stays, here and on the service.

    The upload queue is emptied, and what teammates shared is erased here. Only you, not an agent,
    may log out.
    """
    invoker.require_user("log out")
    result = log_out(output.show_progress)
    if result.erased_shares:
        output.print_stderr(
            "What teammates shared with you is erased here; a login brings it back."
        )
    if result.discarded:
        changes = plural(result.discarded, "change")
        output.print_stderr(f"{changes} had not been uploaded; the next login queues all again.")
    summary = "You were not logged in."
    if result.account:
        summary = f"Logged out of {result.account.url}. {_DATA_STAYS}"
    output.print_result(as_json, {"logged_out": result.account is not None}, summary)
