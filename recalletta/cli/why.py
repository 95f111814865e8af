"""`recalletta why`, which finds the session behind a line of code."""

from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import options, output
from recalletta.cli.open_store import open_current_store
from recalletta.cli.options import AsJson
from recalletta.history.why import explain

app = typer.Typer()


@app.command()
def why(
    target: Annotated[
        str, typer.Argument(metavar="FILE[:LINE]", help="Without a line: all of the file.")
    ],
    as_json: AsJson = False,
) -> None:
    """Show the request and the reasoning behind a line, or the sessions behind a file."""
    config = settings.load()
    with open_current_store() as store:
        answer = explain(
            store, config, options.build_scope(store, config, None), options.get_cwd(), target
        )
        output.print_result(as_json, answer.to_json(store), answer.render())
