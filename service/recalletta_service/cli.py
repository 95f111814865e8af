"""The `recalletta-service` program: run the service, manage keys, and back up or move the database."""

import atexit
import gc
import io
import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from recalletta import __version__, times
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Json
from recalletta_service.http import api_keys
from recalletta_service.storage import open_database
from recalletta_service.storage.backup import RowCounts, back_up, move_database, restore_backup
from recalletta_service.storage.model import ApiKey

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,  # they can print local variables, which may hold keys
)
keys_app = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)
app.add_typer(keys_app, name="keys")

DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        "--database",
        metavar="URL",
        envvar="RECALLETTA_SERVICE_DATABASE",
        help="postgresql://..., sqlite:///relative, sqlite:////absolute or a path. "
        "By default, service/service.db in recalletta's data folder.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _print_version(wanted: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if wanted:
        print(f"recalletta-service {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """The remote store that recalletta uploads to."""


@app.command()
def run(
    host: Annotated[
        str, typer.Option(envvar="RECALLETTA_SERVICE_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            envvar="RECALLETTA_SERVICE_PORT", min=0, max=65535, help="0 picks a free one."
        ),
    ] = 4800,
    url: DatabaseUrl = None,
    requests_per_minute: Annotated[
        int,
        typer.Option(
            envvar="RECALLETTA_SERVICE_REQUESTS_PER_MINUTE",
            min=0,
            max=10**9,
            help="For each key; 0 is no limit.",
        ),
    ] = 12_000,
    mib_per_minute: Annotated[
        int,
        typer.Option(
            envvar="RECALLETTA_SERVICE_MIB_PER_MINUTE",
            min=0,
            max=10**9,
            help="For each key, sent and received together; 0 is no limit.",
        ),
    ] = 2048,
) -> None:
    """Serve until interrupted."""
    from recalletta_service.http.rate_limits import RateLimits
    from recalletta_service.http.server import serve

    with closing(open_database(url)) as database:
        serve(database, host, port, RateLimits(requests_per_minute, mib_per_minute))


@keys_app.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="The user. Keys of one user share their data.")],
    url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    with closing(open_database(url)) as database:
        key, secret = api_keys.create(database, name)
    print(json.dumps(_key_to_json(key) | {"key": secret}) if as_json else secret)
    print(f"Created {key.id} for {name}. The key cannot be shown again.", file=sys.stderr)


@keys_app.command("list")
def list_keys(url: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """List the keys, oldest first."""
    with closing(open_database(url, must_exist=bool(url))) as database:
        found = database.list_keys()
    _print_keys(found, as_json)
    if not found and not as_json:
        print("No keys yet.\nNext: recalletta-service keys create NAME", file=sys.stderr)


@keys_app.command("revoke")
def revoke_keys(
    key: Annotated[
        str, typer.Argument(help="A key, its id or last four characters, or a user for all.")
    ],
    url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Revoke keys at once. The user's data stays."""
    with closing(open_database(url, must_exist=bool(url))) as database:
        _print_keys(api_keys.revoke(database, key), as_json)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")],
    url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Save the database as it is at one moment. The service can go on running."""
    with closing(open_database(url, must_exist=True)) as database:
        _print_counts(back_up(database, file), f"Saved {file}", as_json)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, of either kind of database.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a database that has users.")
    ] = False,
    url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Fill the database from a backup. Clients notice, and send what it lacks."""
    with closing(open_database(url)) as database:
        _print_counts(restore_backup(file, database, replace=replace), f"Restored {file}", as_json)
    print(
        "Shares that were revoked after the backup work again. So do keys, unless the database\n"
        "that this replaced knew that they were revoked.\n"
        "Next: recalletta-service keys list",
        file=sys.stderr,
    )


@app.command()
def move(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty database, of either kind.")],
    url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Copy everything to another database. Stop the service first; clients notice nothing."""
    if not to:
        raise UsageError("--to names no database.", fix="recalletta-service move --to URL")
    with (
        closing(open_database(url, must_exist=True)) as source,
        closing(open_database(to)) as target,
    ):
        _print_counts(move_database(source, target), "Copied the database", as_json)
    print("The old database is unchanged.\nNext: run the service on the new one", file=sys.stderr)


def _print_counts(counts: RowCounts, sentence: str, as_json: bool) -> None:
    """Print the user, session and message counts after `sentence`, or alone as JSON."""
    shown = {name: counts[name] for name in ("users", "sessions", "messages")}
    listed = ", ".join(f"{name}: {count:,}" for name, count in shown.items())
    print(json.dumps(shown) if as_json else f"{sentence} ({listed})")


def _key_to_json(key: ApiKey) -> Json:
    """Return a key's details for `--json`, with only the last four characters of its secret."""
    return {
        "id": key.id,
        "user": key.user,
        "key": api_keys.format_masked(key.last_four),
        "created_at": times.to_iso(key.created_at),
        "revoked_at": None if key.revoked_at is None else times.to_iso(key.revoked_at),
    }


def _print_keys(found: list[ApiKey], as_json: bool) -> None:
    """Print one line for each key, or a JSON list."""
    if as_json:
        print(json.dumps([_key_to_json(key) for key in found]))
        return
    for key in found:
        state = "active " if key.revoked_at is None else "revoked"
        shown = api_keys.format_masked(key.last_four)
        print(key.id, shown, times.format_day(key.created_at), state, key.user, sep="  ")


def main() -> None:
    """Run the program. Print a `RecallettaError` with any key in it masked, and exit with its code."""
    atexit.register(gc.freeze)  # garbage collection at exit would take a fifth of a short command
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app()
    except RecallettaError as error:
        print(api_keys.mask_keys(error.explain()), file=sys.stderr)
        sys.exit(error.exit_code)
