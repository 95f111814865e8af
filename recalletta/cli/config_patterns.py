"""The command `config patterns`, and the notices that redaction patterns are sent to the service."""

from typing import Annotated

import typer

from recalletta import config
from recalletta.actions import daemon_control
from recalletta.cli import invoker, output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError, UsageError
from recalletta.store import redaction_patterns
from recalletta.store.database import Store
from recalletta.text import plural

_SENDING_NOTICE = (
    "While you are logged in, redact.patterns are sent to the service as written, so that your "
    "other machines use them too. Put a pattern that is itself secret in redact.local_patterns, "
    "which stay on this machine."
)
_ORIGIN_LABELS = {
    ("machine", "account"): "set here, for the account",
    ("machine", "machine"): "this machine only",
    ("account", "account"): "from the account",
}


def list_patterns(
    remove: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Remove one from the whole account.")
    ] = None,
    send: Annotated[
        bool, typer.Option("--send", help="Send the redact.patterns that were set under 0.1.0.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the redaction patterns in force, and where each comes from.

    It also queues for your account the patterns that you have agreed to send, and wakes the daemon.
    Only you, not an agent, may use --send or --remove.
    """
    if remove is not None and send:
        raise UsageError("Give --remove or --send, not both.")
    with Store() as store:
        if send:
            invoker.require_user("send the redaction patterns to the service")
            output.print_stderr(_SENDING_NOTICE)
            redaction_patterns.mark_announced(store)
        redaction_patterns.publish(store)
        if remove is not None:
            _remove_from_account(store, remove)
        listed = redaction_patterns.list_patterns(store, config.load())
    daemon_control.wake()
    if as_json:
        output.print_json([entry._asdict() for entry in listed])
    elif listed:
        output.print_table(
            [(entry.pattern, _describe_origin(entry)) for entry in listed], ("bold", "dim")
        )
    else:
        output.print_stderr(
            "There is no pattern. `recalletta config set redact.patterns` adds some."
        )


def _describe_origin(entry: redaction_patterns.ListedPattern) -> str:
    """Return where a pattern was set and where it applies, and whether it is invalid."""
    kind = _ORIGIN_LABELS[entry.source, entry.scope]
    return kind if entry.valid else f"{kind}; not valid"


def _remove_from_account(store: Store, pattern: str) -> None:
    """Remove a redaction pattern from the whole account, and say so on stderr.

    Raise if an agent asks for this, or the account has no such pattern.
    """
    invoker.require_user(
        "remove a redaction pattern", "recalletta config patterns --remove PATTERN"
    )
    if not redaction_patterns.withdraw(store, pattern):
        raise RecallettaError(
            "Your account has no such pattern. Nothing was changed.",
            fix="recalletta config patterns",
        )
    output.print_stderr(
        "Removed. A machine whose own config.toml lists it still uses it, by itself."
    )


def publish_after_change(name: str, *, had_patterns: bool) -> None:
    """Queue the redaction patterns for upload after the setting `name` changed, and say what is
    sent.

    Setting `redact.patterns` is recorded as consent to send them, unless an agent set it and
    config.toml already had that setting (`had_patterns`).
    """
    settings = config.load()
    with Store() as store:
        if name == "redact.patterns" and redaction_patterns.sendable_patterns(settings):
            output.print_stderr(_SENDING_NOTICE)
            if not (had_patterns and invoker.detect_agent()):  # those may date from 0.1.0
                redaction_patterns.mark_announced(store)
        redaction_patterns.publish(store)
    print_account_pattern_count(settings)


def print_account_pattern_count(settings: config.Config) -> None:
    """Say on stderr how many patterns the account adds to those in config.toml, if any."""
    with Store() as store:
        count = sum(
            entry.source == "account" for entry in redaction_patterns.list_patterns(store, settings)
        )
    if count:
        output.print_stderr(
            f"Your account adds {plural(count, 'pattern')}: see `recalletta config patterns`."
        )


def confirm_sending_patterns(store: Store, settings: config.Config, yes: bool) -> None:
    """Say on stderr that a login will send this machine's redaction patterns, if it has any.

    On a terminal, ask too, unless `yes` is set or the user was told before. Raise if they decline.
    """
    if sendable := redaction_patterns.sendable_patterns(settings):
        output.print_stderr(
            f"This machine has {plural(len(sendable), 'redaction pattern')}. {_SENDING_NOTICE}"
        )
        if output.is_interactive() and not redaction_patterns.is_announced(store):
            output.confirm("Send them?", yes)
