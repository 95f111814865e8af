"""The `recalletta` command. Only the module of the command that is called gets loaded."""

import atexit
import gc
import importlib
import io
import os
import sqlite3
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, NoReturn

import typer

from recalletta import __version__, paths
from recalletta.cli import output
from recalletta.errors import ReadOnlyData, RecallettaError

MODULES = {
    "init": ("init", "setup", "install-hooks"),
    "search": ("search",),
    "start": ("start",),
    "show": ("show",),
    "history": ("history",),
    "ui": ("ui",),
    "why": ("why",),
    "resume": ("resume",),
    "rules": ("correct", "review"),
    "rule_decisions": ("confirm", "reject"),
    "rule_list": ("list", "compile"),
    "rule_reports": ("quality", "health"),
    "rule_files": ("scan", "publish"),
    "pin": ("pin",),
    "kb": ("kb",),
    "maintenance": ("maintenance",),
    "monitor": ("monitor",),
    "mail": ("sessions", "send", "inbox"),
    "capture": ("capture",),
    "import_export": ("import", "export"),
    "privacy": ("exclude", "pause", "unpause"),
    "forget": ("forget",),
    "project": ("project",),
    "login": ("login", "logout"),
    "sync": ("sync", "queue"),
    "embeddings": ("embeddings",),
    "status": ("status",),
    "doctor": ("doctor",),
    "hook_stats": ("hook",),
    "daemon": ("daemon",),
    "config": ("config",),
}
# The MCP tool for a command that writes. The MCP server runs outside an agent's sandbox.
MCP_ALTERNATIVES = {
    "correct": "report_correction",
    "review": "report_correction",
    "kb add": "write_entry",
    "kb edit": "write_entry",
    "kb remove": "forget",
    "forget": "forget",
    "send": "send_message",
}


def _print_version(wanted: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if wanted:
        print(f"recalletta {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """One memory for every AI coding agent."""


def build_app(command: str | None = None) -> typer.Typer:
    """Return the typer app with only the module of `command` loaded, or with all if none has it."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    matching = [name for name, commands in MODULES.items() if command in commands]
    for name in matching or MODULES:
        app.add_typer(importlib.import_module(f"{__name__}.{name}").app)
    return app


@cache
def load_command(name: str | None) -> Callable[..., object]:
    """Return the callable that parses and runs a command line which begins with this word."""
    return typer.main.get_command(build_app(name))


def main() -> None:
    """Run the command line in a process of its own."""
    atexit.register(gc.freeze)  # else the collections at exit take a fifth of a short command
    run()


def run() -> None:
    """Run the command line, and turn expected errors into a message and an exit code.

    It first sets a umask that makes new files private, and switches stdout and stderr to UTF-8.
    """
    umask = os.umask(0o077)  # `resume` gives the user's own back to the agent
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    first = "".join(sys.argv[1:2])
    is_known = any(first in names for names in MODULES.values())
    try:
        try:
            load_command(first if is_known else None)(prog_name="recalletta", obj=umask)
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except BrokenPipeError:  # such as `| head`, whose reader has all that it wants
        with open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), sys.stdout.fileno())
        sys.exit(1)
    except RecallettaError as error:
        _exit_with_error(error)
    except sqlite3.Error as error:
        from recalletta.store import database

        _exit_with_error(database.explain_error(error))
    except MemoryError:
        _exit_with_error(
            RecallettaError("There is not enough memory. What was stored before is safe.")
        )
    except OSError as error:
        if _is_sandbox_denial(error):
            _exit_with_error(ReadOnlyData(paths.data_dir()))
        where = f" ({error.filename})" if error.filename else ""
        _exit_with_error(
            RecallettaError(f"{error.strerror or error}{where}. What was stored before is safe.")
        )


def _is_sandbox_denial(error: OSError) -> bool:
    """Return whether an error is a sandbox's refusal to write in, or to create, one of our folders."""
    name = str(error.filename)
    folders = (paths.data_dir(), paths.config_dir())
    is_ours = any(name.startswith(folder) or folder.startswith(name) for folder in folders)
    return is_ours and error.errno in paths.WRITE_DENIED_ERRNOS and paths.is_read_only()


def _exit_with_error(error: RecallettaError) -> NoReturn:
    """Print an error and exit with its code. In a sandbox, suggest the matching MCP tool."""
    tool = MCP_ALTERNATIVES.get(" ".join(sys.argv[1:3])) or MCP_ALTERNATIVES.get(
        "".join(sys.argv[1:2])
    )
    if tool and isinstance(error, ReadOnlyData):
        error.fix = f"call the MCP tool `{tool}`, or run this command outside the sandbox"
    output.print_stderr(("Error: ", "bold red"), error.explain())
    sys.exit(error.exit_code)
