"""The commands `maintenance credentials set` and `maintenance credentials clear`."""

from typing import Annotated

import typer

from recalletta import config
from recalletta.actions import daemon_control
from recalletta.cli import invoker, key_input, output
from recalletta.cli.options import AsJson
from recalletta.errors import UsageError
from recalletta.maintenance import provider_settings
from recalletta.store.database import Store

Provider = Annotated[str, typer.Argument(help="openai, anthropic or azure.")]

app = typer.Typer(help="Choose a model provider and store its key.", no_args_is_help=True)


# The parser's own complaint about a stray argument would print it, and it is likely the key.
@app.command("set", context_settings={"allow_extra_args": True})
def set_credentials(
    context: typer.Context,
    provider: Provider,
    key: Annotated[str, typer.Option(help="Else it is read from stdin or the environment.")] = "",
    endpoint: Annotated[str, typer.Option(help="Its base URL. A local model needs no key.")] = "",
    model: Annotated[
        str, typer.Option("--model", "--deployment", help="The model, or Azure's deployment.")
    ] = "",
    api_version: Annotated[str, typer.Option(help="For Azure.")] = "",
    as_json: AsJson = False,
) -> None:
    """Store a key, and send tasks to this provider from now on. An agent may not do this."""
    provider = _parse_provider([provider, *context.args])
    invoker.require_user("choose a provider", f"recalletta maintenance credentials set {provider}")
    key = key or key_input.read("Key (not shown; Enter for none or the present one): ")
    values = (text.strip() for text in (key, endpoint, model, api_version))
    with Store() as store:
        chosen = provider_settings.choose(store, provider, *values)
    daemon_control.wake()
    data = {"provider": chosen.provider, "endpoint": chosen.endpoint, "model": chosen.model}
    cap = config.load().maintenance_daily_tokens
    output.print_result(
        as_json,
        data | {"key_stored": bool(chosen.key)},
        f"Tasks go to {chosen.model} at {chosen.endpoint}, redacted, for at most {cap:,} tokens a day.",
        "The key is stored." if chosen.key else "No key is stored.",
    )


@app.command("clear")
def clear_credentials(provider: Provider, as_json: AsJson = False) -> None:
    """Delete a provider's key, and stop using that provider."""
    provider = _parse_provider([provider])
    with Store() as store:
        provider_settings.clear(store, provider)
    now = config.load().maintenance_provider
    line = f"No key is stored for {provider}. The provider is {now}."
    output.print_result(as_json, {"provider": now}, line)


def _parse_provider(arguments: list[str]) -> str:
    """Return the one provider that the arguments name, or raise UsageError without quoting them."""
    name = arguments[0].strip().lower()
    if len(arguments) > 1 or name not in provider_settings.KEY_VARIABLES:
        raise UsageError(
            "Name one provider: openai, anthropic or azure. Nothing was changed.",
            fix="give the key on stdin, or with --key",
        )
    return name
