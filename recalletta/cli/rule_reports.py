"""`recalletta rule_reports`."""

import typer

app = typer.Typer()
