"""`recalletta maintenance`."""

import typer

app = typer.Typer()
