"""`recalletta quality` and `health`, the reports on rules."""

import typer

from recalletta import config as settings
from recalletta.actions.rule_quality import measure_quality
from recalletta.actions.rules import describe_rules
from recalletta.cli import output, viewer
from recalletta.cli.options import AsJson, ProjectName
from recalletta.cli.rule_list import select_rules
from recalletta.cli.rule_table import format_row
from recalletta.context import delivery_log
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.store.database import Store
from recalletta.text import plural

app = typer.Typer()


@app.command()
def quality(project: ProjectName = None, as_json: AsJson = False) -> None:
    """Report how often rules were given to agents, confirmed, and had to be said again.

    It covers all projects unless -r names one.
    """
    config = settings.load()
    with Store() as store:
        listed = select_rules(store, config, project)
        report = measure_quality(store, listed, viewer.get_visible_scope(store, config))
    if as_json:
        output.print_json(report)
        return
    statuses = ", ".join(f"{count:,} {status}" for status, count in report["statuses"].items())
    output.print_line(plural(len(listed), "rule"), f": {statuses}" if statuses else "")
    output.print_line(
        f"{report['confirmed']:,} confirmed; injected {plural(report['injected'], 'time')} in the "
        f"last {delivery_log.RETENTION_DAYS} days; "
        f"corrected again {plural(report['corrected_again'], 'time')}"
    )
    rows = [
        (
            rule["id"][:SHORT_ID_LENGTH],
            str(rule["injected"]),
            str(rule["corrected_again"]),
            rule["text"],
        )
        for rule in report["rules"]
        if rule["status"] == "active"
    ]
    if rows:
        output.print_table([("id", "injected", "corrected again", "rule"), *rows], ("bold",))


@app.command()
def health(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List stale, duplicate and conflicting rules, each with its fix.

    It covers all projects unless -r names one.
    """
    from recalletta.rules.health import find_problems

    config = settings.load()
    with Store() as store:
        visible = viewer.get_visible_scope(store, config)
        found: list[Json] = [
            problem._asdict() | {"rules": describe_rules(store, problem.rules, visible)}
            for problem in find_problems(store, config, select_rules(store, config, project))
        ]
    if as_json:
        output.print_json(found)
        return
    for problem in found:
        output.print_line((problem["kind"].capitalize(), "bold"), f": {problem['problem']}")
        output.print_table(
            [("", *format_row(rule)) for rule in problem["rules"]], ("", "bold", "", "dim")
        )
        output.print_line(f"  Fix: {problem['fix']}")
    if not found:
        output.print_line("No rule is stale, a duplicate or in conflict.")
