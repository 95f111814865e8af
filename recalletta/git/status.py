"""Reads a checkout's branch, latest commits and uncommitted changes for the start context."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recalletta.git.checkout import Checkout
from recalletta.git.commands import TIMEOUT_SECONDS, run
from recalletta.git.head import current_branch, head_version

if TYPE_CHECKING:
    from recalletta.git.tree_watch import TreeWatch

MAX_WATCHED = 4  # checkouts
_RETRY_SECONDS = 600  # after a checkout could not be watched
_STATUS = ["status", "--porcelain", "--no-renames", "--ignore-submodules=dirty", "-z"]
_LOG = ["log", "-5", "--no-show-signature", "--date=short", "--format=%h %ad %s"]

_log_cache: dict[str, tuple[object, str | None]] = {}  # by root, with the `head_version` of each
_kept: dict[str, tuple["TreeWatch", "CheckoutStatus"]] = {}  # by root, the latest last
_unwatchable_until: dict[str, float] = {}  # by root


@dataclass(frozen=True)
class CheckoutStatus:
    """A checkout's branch, latest commits and uncommitted changes."""

    branch: str | None  # None with a detached HEAD
    commits: list[str]  # "hash date subject", newest first
    changes: list[str] | None  # "XY path"; None if git could not tell in time


def read_status(checkout: Checkout, seconds: float = TIMEOUT_SECONDS) -> CheckoutStatus:
    """Return a checkout's branch, last five commits (redacted) and uncommitted changes.

    The commits are cached until HEAD moves, since starting git is most of what a hook costs. After
    `keep_status`, git is not run at all until something changes.
    """
    if (kept := _kept.get(checkout.root)) and kept[0].is_unchanged():
        return kept[1]
    version = head_version(checkout)
    cached_version, log = _log_cache.get(checkout.root, (None, None))
    if log is not None and cached_version == version:
        (status,) = run(checkout, [_STATUS], seconds)
    else:
        status, log = run(checkout, [_STATUS, _LOG], seconds)
        log = log and "\n".join(map(redact_subject, log.split("\n")))
    _log_cache[checkout.root] = version, log
    commits = log.split("\n")[:-1] if log else []
    return CheckoutStatus(
        current_branch(checkout), commits, None if status is None else status.split("\0")[:-1]
    )


def keep_status(checkout: Checkout) -> None:
    """Read a checkout's status and watch it, so that `read_status` can answer from memory.

    Do nothing if it cannot be watched. Only the latest few checkouts are kept. It is slow, and is
    for one thread of the daemon.
    """
    from recalletta.git.tree_watch import TreeWatch, Unwatchable

    root = checkout.root
    if (kept := _kept.get(root)) and kept[0].is_unchanged():
        return
    _kept.pop(root, None)
    if time.monotonic() < _unwatchable_until.get(root, 0):
        return
    try:
        watch = TreeWatch(checkout)
    except Unwatchable:
        _unwatchable_until[root] = time.monotonic() + _RETRY_SECONDS
        return
    deadline = time.monotonic() + TIMEOUT_SECONDS  # by which git may have left the commits out
    if (status := read_status(checkout)).changes is not None and time.monotonic() < deadline:
        _kept[root] = watch, status
    for oldest in list(_kept)[:-MAX_WATCHED]:
        del _kept[oldest]


def redact_subject(subject: str) -> str:
    """Return a commit's subject without the known kinds of secret, since it is shown to agents."""
    from recalletta.redact import Redactor

    return Redactor()(subject)
