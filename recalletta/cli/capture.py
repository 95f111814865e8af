"""`recalletta capture`."""

import typer

app = typer.Typer()
