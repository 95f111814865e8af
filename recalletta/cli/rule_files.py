"""`recalletta rule_files`."""

import typer

app = typer.Typer()
