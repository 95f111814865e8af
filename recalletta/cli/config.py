"""The commands `config get`, `config set` and `config list`."""

import json
import os
from typing import Annotated

import typer

from recalletta import config, excluded_folders, redact
from recalletta.cli import config_patterns, invoker, output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError, UsageError

app = typer.Typer()
group = typer.Typer(help="Read and change settings.", no_args_is_help=True)
app.add_typer(group, name="config")
group.command("patterns")(config_patterns.list_patterns)

Name = Annotated[str, typer.Argument(autocompletion=lambda: list(config.SETTINGS))]


def _get_value(settings: config.Config, name: str) -> object:
    """Return the value of the setting with this dotted name."""
    return getattr(settings, config.SETTINGS[name].name)


def _format_value(value: object) -> str:
    """Return a setting's value for printing: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@group.command("get")
def get(name: Name, as_json: AsJson = False) -> None:
    """Print the value of a setting that is in force.

    For redact.patterns, it also says how many more patterns your account adds.
    """
    name = config.resolve_name(name)
    settings = config.load()
    value = _get_value(settings, name)
    if name == "redact.patterns":
        config_patterns.print_account_pattern_count(settings)
    output.print_result(as_json, value, _format_value(value))


@group.command("set", context_settings={"ignore_unknown_options": True})
def set_value(
    name: Name,
    values: Annotated[
        list[str], typer.Argument(metavar="VALUE...", help="A list takes several, or [].")
    ],
    as_json: AsJson = False,
) -> None:
    """Write a setting to config.toml.

    Only you, not an agent, may loosen privacy. New redaction patterns are applied at once to all
    stored text, and redact.patterns are queued for your account. A running daemon is told of the
    change.
    """
    from recalletta.actions.privacy import save_setting

    name = config.resolve_name(name)
    value = _parse_list(name, values) if config.is_list(name) else " ".join(values)
    had_patterns = "redact.patterns" in config.values_with_origins()
    saved = save_setting(name, lambda _: value, invoker.require_user)
    if name.startswith("redact."):
        config_patterns.publish_after_change(name, had_patterns=had_patterns)
        _redact_stored_text()
    if not config.is_list(name) and os.environ.get(config.env_variable(name)):
        output.print_stderr(f"{config.env_variable(name)} is set, and overrides the file.")
    if name == "hook.tool_hints":
        output.print_stderr("`recalletta init` adds or removes the tool hooks to match.")
    if name.startswith(("monitor.", "daemon.")):
        output.print_stderr("A running monitor takes this up when it is restarted.")
    output.print_result(as_json, {name: saved}, f"{name} = {_format_value(saved)}")


def _parse_list(name: str, values: list[str]) -> list[str]:
    """Return the items of a list setting, from several arguments or from one JSON list.

    Folders are made portable, and an invalid redaction pattern raises UsageError.
    """
    try:  # one JSON list is what `config get` prints
        parsed = json.loads(values[0]) if len(values) == 1 else None
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, list) and all(isinstance(item, str) for item in parsed):
        values = parsed
    items = [item for item in values if item]
    if not name.startswith("redact."):
        return [excluded_folders.to_portable(item) for item in items]
    try:
        redact.Redactor(items)
    except RecallettaError as error:
        raise UsageError(f"{error} Nothing was changed.", fix=error.fix) from None
    return items


def _redact_stored_text() -> None:
    """Apply the redaction patterns to all stored text, update the index and wake the daemon."""
    from recalletta.actions import daemon_control
    from recalletta.capture import refresh_derived
    from recalletta.search.index import Index
    from recalletta.store.database import Store

    with Store() as store, output.show_progress("Redacting") as progress:
        refresh_derived.refresh(
            store, config.load(), Index(), refresh_derived.INDEX_WAIT_SECONDS, progress
        )
    daemon_control.wake()


@group.command("list")
def list_all(as_json: AsJson = False) -> None:
    """Print every setting with its value and meaning, and warn of unknown ones in config.toml."""
    settings = config.load()
    values = {name: _get_value(settings, name) for name in config.SETTINGS}
    for key in config.unknown_keys():
        output.print_stderr(f"{config.path()} has a setting that means nothing: {key}")
    if as_json:
        return output.print_json(values)
    about = {name: setting.metadata["about"] for name, setting in config.SETTINGS.items()}
    output.print_table(
        [(name, _format_value(v), about[name]) for name, v in values.items()],
        ("cyan", "bold", "dim"),
    )
    return output.print_stderr(f"The file is {config.path()}")
