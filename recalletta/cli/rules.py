"""`recalletta rules`."""

import typer

app = typer.Typer()
