"""`recalletta hook`."""

import typer

app = typer.Typer()
