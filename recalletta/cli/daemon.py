"""`recalletta daemon`."""

import typer

app = typer.Typer()
