"""The command `ui`, which serves the dashboard."""

import sys
from typing import Annotated

import typer

from recalletta import config
from recalletta.cli import output
from recalletta.cli.options import AsJson
from recalletta.store.database import Store

app = typer.Typer()


@app.command()
def ui(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Else the setting `port`; 0 is any.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Serve the dashboard on this machine until Ctrl-C, and from a terminal open it in a browser."""
    from recalletta.web.server import Dashboard

    Store().close()  # fail here on a broken store, and not in the page
    with Dashboard(config.load().port if port is None else port) as dashboard:
        data = {"url": dashboard.url, "port": dashboard.port, "token_file": str(dashboard.file)}
        output.print_result(as_json, data, dashboard.url)
        sys.stdout.flush()
        output.print_stderr(
            "The dashboard is at that address, which holds its key. Ctrl-C stops it."
        )
        if output.is_interactive() and not as_json:
            dashboard.open_browser()
        dashboard.serve()
