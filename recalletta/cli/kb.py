"""`recalletta kb`."""

import typer

app = typer.Typer()
