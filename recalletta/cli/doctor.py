"""`recalletta doctor`."""

import typer

app = typer.Typer()
