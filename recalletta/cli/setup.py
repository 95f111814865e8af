"""`recalletta setup`."""

import typer

app = typer.Typer()
