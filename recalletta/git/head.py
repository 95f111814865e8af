"""Reads the branch and commit that are checked out, now or at a past time, without running git."""

import os
import re
from bisect import bisect_right
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from recalletta import files
from recalletta.git import layout
from recalletta.git.checkout import Checkout

_REFLOG_LINE = re.compile(r"^\w+ (\w+) [^\t\n]* (\d+) [-+]\d+(?:\t(.*))?$", re.MULTILINE)
_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")


def current_branch(checkout: Checkout) -> str | None:
    """Return the name of the checked-out branch as valid text, or None if HEAD is detached."""
    name = _branch_file_name(checkout)
    return name and os.fsencode(name).decode(errors="replace")


def _branch_file_name(checkout: Checkout) -> str | None:
    """Return the branch that HEAD names, as a file name with any odd bytes intact, or None."""
    with suppress(layout.UnreadableRepository):
        head = os.fsdecode(layout.read_file(checkout.git_dir / "HEAD").strip())
        if head.startswith("ref: refs/heads/"):
            return head.removeprefix("ref: refs/heads/")
    return None


def head_version(checkout: Checkout) -> object:
    """Return a cache key that changes whenever HEAD does. It is made without running git."""
    if not checkout.is_main_known:
        return checkout.root
    name = _branch_file_name(checkout) or ""
    shared = (f"refs/heads/{name}", "packed-refs", "reftable/tables.list")
    own = ("HEAD", "logs/HEAD", "reftable/tables.list")
    paths = [f"{checkout.common_dir}/{path}" for path in shared]
    paths += [f"{checkout.git_dir}/{path}" for path in own]
    return checkout.root, name, *map(files.file_stamp, paths)


def head_at(checkout: Checkout, at: int) -> tuple[str | None, str | None]:
    """Return the branch and commit that were checked out at a time. Each is None if unknown.

    The answer comes from the reflog.
    """
    if not checkout.is_main_known:
        return None, None
    log = checkout.git_dir / "logs" / "HEAD"
    moves = _read_reflog(log, files.file_stamp(log))
    earlier_moves = bisect_right(moves, at // 1000, key=lambda move: move[0])
    if not earlier_moves:
        return (None if moves else current_branch(checkout)), None
    # The first later switch names the branch that it left, which is the one wanted.
    left = next((name for _, _, name in moves[earlier_moves:] if name), None)
    return left or current_branch(checkout), moves[earlier_moves - 1][1]


@lru_cache(maxsize=32)
def _read_reflog(log: Path, _version: object) -> list[tuple[int, str, str | None]]:
    """Return each move of HEAD: its time in seconds, the new commit, and the branch left, if any.

    The result is cached until `_version` changes.
    """
    try:
        text = log.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    return [
        (int(seconds), commit, switch[1] if (switch := _SWITCH.match(message)) else None)
        for commit, seconds, message in _REFLOG_LINE.findall(text)
    ]
