"""`recalletta why`, which finds the session behind a line of code."""

from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import options, output
from recalletta.cli.open_store import opened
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
    with opened() as store:
        answer = explain(store, config, options.scope(store, config, None), options.cwd(), target)
        output.result(as_json, answer.json(store), answer.text())
