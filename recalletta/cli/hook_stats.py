"""`recalletta hook stats`."""

import typer

from recalletta import agents
from recalletta.cli import output
from recalletta.cli.options import AgentName, AsJson
from recalletta.model import Json

app = typer.Typer()
hook = typer.Typer(help="See how the hooks fare.", no_args_is_help=True)
app.add_typer(hook, name="hook")


@hook.command()
def stats(agent: AgentName = None, as_json: AsJson = False) -> None:
    """Show the runs, latency, injected characters and faults of the latest hooks."""
    from recalletta.actions import status

    total = status.hooks(None if agent is None else agents.named(agent).name)
    events = total["events"]
    if as_json:
        return output.as_json(total)
    if not events:
        return output.note("No hook has run yet. `recalletta doctor` checks that they are set up.")
    heading = ("Agent", "Event", "Runs", "p50 ms", "p95 ms", "p99 ms", "Characters")
    rows: list[tuple[str, ...]] = [(*heading, "Missed of last 20", "Errors", "Last success")]
    rows += map(_row, [*events, {"agent": "all", "event": ""} | total])
    output.table(rows)
    if total["last_error"]:
        output.say(("Last error: ", "bold yellow"), total["last_error"])
    return None


def _row(entry: Json) -> tuple[str, ...]:
    counts = (entry[name] for name in ("characters_injected", "missed_of_last_20", "errors"))
    return (
        *(entry["agent"], entry["event"]),
        *(f"{number:,.0f}" for number in (entry["runs"], *entry["latency_ms"].values(), *counts)),
        output.ago(entry["last_success_at"]),
    )
