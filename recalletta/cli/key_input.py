"""Reading a key, which as an argument would stay in the shell's history."""

import getpass
import sys

from recalletta import files
from recalletta.cli import output
from recalletta.errors import UsageError

_MOST_BYTES = 2**16


def read(prompt: str) -> str:
    """What is typed unseen, or the first line on stdin that is not blank. Stdin may stay open."""
    if output.is_interactive():
        return getpass.getpass(prompt)
    data = b""
    while sys.stdin and (line := sys.stdin.buffer.readline(_MOST_BYTES + 1)):
        if len(data := data + line) > _MOST_BYTES:
            limit = _MOST_BYTES // 2**10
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
