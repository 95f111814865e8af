"""The command `capture`, which stores sessions of tools that have no adapter."""

import sys
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from recalletta import config
from recalletta.actions import daemon_control
from recalletta.capture import external, external_format, refresh_derived
from recalletta.cli import options, output
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store.database import Store

app = typer.Typer()


@app.command()
def capture(
    harness: Annotated[
        str | None, typer.Option(help="The tool's id: a lower-case letter, then a-z, 0-9 or -.")
    ] = None,
    event: Annotated[str | None, typer.Option(help="turn_end or session_end.")] = None,
    session_id: Annotated[
        str | None, typer.Option(help="The tool's own id for the session.")
    ] = None,
    cwd: Annotated[str | None, typer.Option(help="The session's folder; else this one.")] = None,
    project: Annotated[
        str | None, typer.Option("-r", "--project", help="Its project; else the folder's.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="What was said; else it is on stdin.")] = None,
    text_file: Annotated[Path | None, typer.Option(help="A file with what was said.")] = None,
    version: Annotated[int | None, typer.Option("--contract", help="Only 1 is known.")] = None,
) -> None:
    """Store a turn or a session of any other tool.

    With no flags, stdin is a JSON object: harness, event, text, session_id, cwd, project. The text
    is redacted, indexed and synced like any other. Nothing is stored while capture is paused, or in
    an excluded folder.
    """
    flags: Json = {
        "harness": harness,
        "event": event,
        "session_id": session_id,
        "cwd": cwd,
        "project": project,
        "text": text,
    }
    if text_file is None and all(value is None for value in flags.values()):
        fields = external_format.read_json(_require_piped_stdin())
    else:
        fields = flags | {"text": _read_text(text, text_file)}
    if version is not None:
        fields = fields | {"contract": version}
    request = external_format.validate(fields)
    settings = config.load()
    with Store() as store:
        outcome = external.store_capture(store, settings, request, request.cwd or options.get_cwd())
        if outcome.stored:
            refresh_derived.refresh(store, settings, Index(), wait=0)
            daemon_control.wake()
    if outcome.is_skipped:
        output.print_stderr("Not stored: capture is paused, or this folder is excluded.")
    elif outcome.is_redacted:
        output.print_stderr("Secrets in the text were redacted before it was stored.")


def _read_text(text: str | None, file: Path | None) -> str:
    """Return the text to capture: from `--text`, from `--text-file`, or else from stdin.

    Raise a usage error if both options are given, the file cannot be read or nothing is piped in.
    """
    if file is None:
        return external_format.read_text(_require_piped_stdin()) if text is None else text
    if text is not None:
        raise external_format.usage_error("Give --text or --text-file, not both.")
    try:
        with file.open("rb") as stream:
            return external_format.read_text(stream)
    except OSError as error:
        raise external_format.usage_error(f"Cannot read {file}: {error.strerror}.") from None


def _require_piped_stdin() -> BinaryIO:
    """Return stdin as bytes, or raise a usage error if it is a terminal or closed."""
    if sys.stdin is None or sys.stdin.isatty():
        raise external_format.usage_error(
            "Nothing is piped in, and there is no --text or --text-file."
        )
    return sys.stdin.buffer
