"""The user's redaction patterns: those in this machine's settings, and those synced through the
account.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

from recalletta import config as settings
from recalletta import redact
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import RedactPattern, new_id, stable_id
from recalletta.store import meta, outbox
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices

INVALID = (
    "A redaction pattern from your account is not valid on this machine. Capture goes on, but "
    "nothing is uploaded or sent to a provider."
)
INVALID_FIX = "find it with `recalletta config patterns`, and remove it with --remove"
UNANNOUNCED = (
    "Your other machines do not use this one's redact.patterns yet. For that they must be sent to "
    "the service, as written."
)
UNANNOUNCED_FIX = (
    "move any that is itself secret to redact.local_patterns, then run "
    "`recalletta config patterns --send`"
)

_ANNOUNCED = meta.Key[bool]("patterns_announced", False)

PatternScope = Literal["account", "machine"]


class ListedPattern(NamedTuple):
    """A redaction pattern as `config patterns` lists it."""

    pattern: str
    source: PatternScope  # where it comes from: this machine's config.toml, or only the account
    scope: PatternScope  # where it applies
    valid: bool


@lru_cache(maxsize=1024)
def is_valid(pattern: str) -> bool:
    """Return whether a pattern compiles on this machine."""
    try:
        redact.Redactor([pattern])
    except RecallettaError:
        return False
    return True


def account_patterns(store: Store, condition: str = "TRUE") -> list[str]:
    """Return the account's patterns that are not withdrawn, among those that match an SQL
    condition.
    """
    return [
        *dict.fromkeys(c.text for c in account_choices.list_active(store, RedactPattern, condition))
    ]


def active_patterns(store: Store, config: Config) -> list[str]:
    """Return the patterns to redact with: those in this machine's settings, and those synced
    through the account.

    An invalid one from the account is left out, so that another machine cannot stop capture here.
    """
    # For the patterns that this machine added, config.toml is more recent, unless it is lost.
    synced = account_patterns(store, "listed_as IS NULL" if _has_settings_file() else "TRUE")
    return [*dict.fromkeys([*_configured_patterns(config), *filter(is_valid, synced)])]


def list_patterns(store: Store, config: Config) -> list[ListedPattern]:
    """Return every pattern of this machine and of the account, with its source, scope and validity."""
    configured = _configured_patterns(config)
    synced = account_patterns(store)
    return [
        ListedPattern(
            pattern,
            "machine" if pattern in configured else "account",
            "account" if pattern in synced else "machine",
            is_valid(pattern),
        )
        for pattern in dict.fromkeys([*configured, *synced])
    ]


def mark_announced(store: Store) -> None:
    """Record that the user has been told that `redact.patterns` are sent to the service."""
    _ANNOUNCED.set(store, True)


def is_announced(store: Store) -> bool:
    """Return whether the user has been told that `redact.patterns` are sent to the service."""
    return _ANNOUNCED.get(store)


def unannounced_patterns(store: Store, config: Config) -> list[str]:
    """Return the patterns that would be synced but wait for the user's consent, because 0.1.0
    promised never to send them.

    There are none once the user has been told, or while logged out.
    """
    return (
        [] if is_announced(store) or not outbox.is_logged_in(store) else sendable_patterns(config)
    )


def sendable_patterns(config: Config) -> list[str]:
    """Return the entries of `redact.patterns` that are not also in `redact.local_patterns`."""
    return [p for p in config.redact_patterns if p not in config.redact_local_patterns]


def publish(store: Store) -> None:
    """Bring the account's synced patterns in line with this machine's `redact.patterns`, and queue
    the additions and withdrawals for upload.

    Only patterns that this machine added are withdrawn, so a pattern holds while any machine lists
    it. Nothing is sent until the user has been told that patterns are synced.
    """
    if any(_unpublished_edits(store)):
        with store.transaction():
            # Again, since another process may have been first.
            added, removed = _unpublished_edits(store)
            for name in removed:
                account_choices.withdraw(
                    store, account_choices.select(store, "listed_as = ?", name)
                )
                store.run("UPDATE choices SET listed_as = NULL WHERE listed_as = ?", name)
            for pattern in added:
                choice = account_choices.save(
                    store, RedactPattern(id=new_id(), utf8=[*pattern.encode()])
                )
                name = _hash_pattern(store, pattern)
                store.run("UPDATE choices SET listed_as = ? WHERE id = ?", name, choice.id)


def withdraw(store: Store, pattern: str) -> bool:
    """Withdraw a pattern from the account, whichever machines added it, and queue that for upload.
    Return False if the account lacks it.
    """
    with store.transaction():
        found = [c for c in account_choices.list_active(store, RedactPattern) if c.text == pattern]
        account_choices.withdraw(store, found)
    return bool(found)


def _unpublished_edits(store: Store) -> tuple[list[str], set[str]]:
    """Return the configured patterns that are not sent to the service yet, and the hashes of sent
    ones that are no longer configured.

    Both are empty until the user has been told that patterns are synced, and while config.toml is
    missing or has a new invalid pattern. For a logged-in user with no patterns, this writes that
    they have been told.
    """
    config = settings.load()
    if not is_announced(store):
        if outbox.is_logged_in(store) and not config.redact_patterns:
            mark_announced(store)  # there is no pattern from 0.1.0 to ask about
        return [], set()
    listed = {_hash_pattern(store, pattern): pattern for pattern in sendable_patterns(config)}
    sent = {*store.column("SELECT listed_as FROM choices WHERE listed_as IS NOT NULL")}
    added = [pattern for name, pattern in listed.items() if name not in sent]
    # The file is lost, or being edited.
    if not (_has_settings_file() and all(map(is_valid, added))):
        return [], set()
    return added if outbox.is_logged_in(store) else [], sent - listed.keys()


def _has_settings_file() -> bool:
    """Return whether config.toml exists and is not empty."""
    try:
        return settings.path().stat().st_size > 0
    except OSError:
        return False


def _configured_patterns(config: Config) -> list[str]:
    """Return all patterns in this machine's settings, local ones included."""
    return [*config.redact_patterns, *config.redact_local_patterns]


def _hash_pattern(store: Store, pattern: str) -> str:
    """Return a hash of this machine's id and a redaction pattern.

    It is stored beside a synced pattern to show that this machine's settings added it.
    """
    return stable_id(store.machine, pattern)
