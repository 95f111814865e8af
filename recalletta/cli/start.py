"""`recalletta start`, which prints the start context."""

from dataclasses import replace
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.actions.sessions import describe_sessions
from recalletta.cli import invoker, options, output
from recalletta.cli.open_store import open_current_index, open_current_store
from recalletta.cli.options import AsJson
from recalletta.context import start as start_context
from recalletta.search.index import Index

app = typer.Typer()


@app.command()
def start(
    prompt: Annotated[list[str] | None, typer.Argument(help="What you are about to do.")] = None,
    budget: Annotated[
        int | None, typer.Option(min=300, max=9000, help="Most characters to print.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the context for a new session here: git state and relevant past work."""
    config = settings.load()
    config = replace(config, start_budget=budget or config.start_budget)
    with open_current_store() as store:
        options.find_project_id(store, config, None)  # refuses an agent that only came here by `cd`
        index = open_current_index(store) if prompt else Index()
        running = start_context.RunningSession(caller=invoker.detect_agent())
        context = start_context.build(
            store, index, config, options.get_cwd(), " ".join(prompt or ()), running
        )
        sessions = describe_sessions(store, context.sessions)
    output.print_result(as_json, {"context": context.text, "sessions": sessions}, context.text)
