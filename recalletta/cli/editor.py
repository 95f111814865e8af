"""Getting a text from the user: an argument, a file, standard input or their editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recalletta.cli import output
from recalletta.errors import EditConflict, RecallettaError, UsageError
from recalletta.kb import import_export


@contextmanager
def read_user_text(argument: str | None, file: Path | None, draft: str) -> Iterator[str]:
    """Yield the text from `argument` or `file`, or else from stdin or the user's editor.

    Stdin is read for `-`, or without a terminal. The editor opens on `draft`. Giving both
    `argument` and `file` raises UsageError. If the block fails, edited text is kept in a temporary
    file whose path is printed, and so is piped text after an EditConflict.
    """
    if argument is not None and file:
        raise UsageError("Give the text or --file, not both. Nothing was saved.")
    if file and str(file) != "-":
        yield _read_file(file)
    elif argument not in (None, "-"):
        yield str(argument)
    elif argument or file or not output.is_interactive():
        piped = import_export.read_text(sys.stdin.buffer) if sys.stdin else ""
        try:
            yield piped
        except EditConflict:
            output.print_stderr(f"What you wrote is in {_write_temporary(piped.encode())}.")
            raise
    else:
        blank = f"{draft}\n".encode()
        path = _write_temporary(blank)
        is_saved = False
        try:
            _run_editor(path)
            yield _read_file(path)
            is_saved = True
        finally:
            if is_saved or not path.exists() or path.read_bytes() in (blank, b""):
                path.unlink(missing_ok=True)
            else:
                output.print_stderr(f"What you wrote is in {path}.")


def _write_temporary(content: bytes) -> Path:
    """Write bytes to a new temporary Markdown file, and return its path."""
    with tempfile.NamedTemporaryFile("wb", suffix=".md", delete=False) as made:
        made.write(content)
    return Path(made.name)


def _read_file(path: Path) -> str:
    """Return a file's text. Raise if it is not text, or is too long for an entry."""
    with path.open("rb") as file:
        return import_export.read_text(file)


def _run_editor(path: Path) -> None:
    """Open a file in the user's editor and wait for it. Raise if the editor fails."""
    is_posix = os.name == "posix"
    editor = (
        os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if is_posix else "notepad")
    )
    try:
        subprocess.run([*shlex.split(editor, posix=is_posix), path], check=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise RecallettaError(
            f"The editor {editor!r} failed. Nothing was saved.", fix="set EDITOR, or use --file"
        ) from None
