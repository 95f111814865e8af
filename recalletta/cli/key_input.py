"""Input of a secret key, which as an argument would stay in the shell's history."""

import getpass
import sys

from recalletta import files
from recalletta.cli import output
from recalletta.errors import UsageError

_MAX_BYTES = 2**16


def read(prompt: str) -> str:
    """Return a key from a hidden prompt or, without a terminal, the first non-blank line of stdin.

    It does not wait for stdin to be closed. Input that is over 64 KiB, or is not text, raises
    UsageError.
    """
    if output.is_interactive():
        return getpass.getpass(prompt)
    data = b""
    while sys.stdin and (line := sys.stdin.buffer.readline(_MAX_BYTES + 1)):
        data += line
        if len(data) > _MAX_BYTES:
            limit = _MAX_BYTES // 2**10
            raise UsageError(
                f"That is over the limit of {limit} KiB for a key. Nothing was changed."
            )
        if any(map(str.isalnum, files.decode(line, "ignore"))):
            break
    # In UTF-16, a line read this way may end with half a character.
    key = files.decode(data, "ignore").strip()
    if "\0" in key:
        raise UsageError(f"Cannot read stdin: {files.NotText()}. Nothing was changed.")
    return key
