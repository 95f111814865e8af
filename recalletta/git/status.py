"""Reads a checkout's branch, latest commits and uncommitted changes for the start context."""

from dataclasses import dataclass

from recalletta.git.checkout import Checkout
from recalletta.git.commands import TIMEOUT_SECONDS, run
from recalletta.git.head import current_branch, head_version

_STATUS = ["status", "--porcelain", "--no-renames", "--ignore-submodules=dirty", "-z"]
_LOG = ["log", "-5", "--no-show-signature", "--date=short", "--format=%h %ad %s"]

_log_cache: dict[str, tuple[object, str | None]] = {}  # by root, with the `head_version` of each


@dataclass(frozen=True)
class CheckoutStatus:
    """A checkout's branch, latest commits and uncommitted changes."""

    branch: str | None  # None with a detached HEAD
    commits: list[str]  # "hash date subject", newest first
    changes: list[str] | None  # "XY path"; None if git could not tell in time


def read_status(checkout: Checkout, seconds: float = TIMEOUT_SECONDS) -> CheckoutStatus:
    """Return a checkout's branch, last five commits (redacted) and uncommitted changes.

    The commits are cached until HEAD moves, since starting git is most of what a hook costs.
    """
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


def redact_subject(subject: str) -> str:
    """Return a commit's subject without the known kinds of secret, since it is shown to agents."""
    from recalletta.redact import Redactor

    return Redactor()(subject)
