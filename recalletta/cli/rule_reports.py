"""How the rules are doing: `quality` and `health`."""

from collections import Counter

import typer

from recalletta import config as settings
from recalletta.cli import output
from recalletta.cli.options import AsJson, ProjectName
from recalletta.cli.rules import row, selected
from recalletta.cli.viewer import described_rules
from recalletta.context import delivery_log
from recalletta.model import SHORT_ID, Json
from recalletta.store.database import Store
from recalletta.text import plural

app = typer.Typer()


@app.command()
def quality(project: ProjectName = None, as_json: AsJson = False) -> None:
    """Report how often rules were given to agents, confirmed, and had to be said again."""
    with Store() as store:
        chosen = selected(store, settings.load(), project)
        shown = described_rules(store, chosen)
    sessions = delivery_log.counts()
    for rule, each in zip(chosen, shown, strict=True):
        each["injected"], each["corrected_again"] = sessions[rule.id], rule.repeats
        each["confirmed"] = rule.confirmed_at is not None
    shown.sort(key=lambda each: (-each["corrected_again"], -each["injected"]))
    statuses = Counter(rule.status for rule in chosen)
    totals = {
        key: sum(e[key] for e in shown) for key in ("injected", "confirmed", "corrected_again")
    }
    if as_json:
        output.as_json(totals | {"statuses": statuses, "rules": shown})
        return
    counted = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    output.say(plural(len(chosen), "rule"), f": {counted}" if counted else "")
    output.say(
        f"{totals['confirmed']:,} confirmed; injected {plural(totals['injected'], 'time')} in the "
        f"last {delivery_log.KEPT_DAYS} days; corrected again {plural(totals['corrected_again'], 'time')}"
    )
    if rows := [
        (each["id"][:SHORT_ID], str(each["injected"]), str(each["corrected_again"]), each["text"])
        for each in shown
        if each["status"] == "active"
    ]:
        output.table([("id", "injected", "corrected again", "rule"), *rows], ("bold",))


@app.command()
def health(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List stale, duplicate and conflicting rules, each with its fix."""
    from recalletta.rules.health import problems

    config = settings.load()
    with Store() as store:
        found: list[Json] = [
            each._asdict() | {"rules": described_rules(store, each.rules)}
            for each in problems(store, config, selected(store, config, project))
        ]
    if as_json:
        output.as_json(found)
        return
    for each in found:
        output.say((each["kind"].capitalize(), "bold"), f": {each['problem']}")
        output.table([("", *row(rule)) for rule in each["rules"]], ("", "bold", "", "dim"))
        output.say(f"  Fix: {each['fix']}")
    if not found:
        output.say("No rule is stale, a duplicate or in conflict.")
