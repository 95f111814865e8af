"""The `recalletta hook stats` command."""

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

    total = status.summarize_hooks(None if agent is None else agents.get_agent(agent).name)
    events = total["events"]
    if as_json:
        return output.print_json(total)
    if not events:
        return output.print_stderr(
            "No hook has run yet. `recalletta doctor` checks that they are set up."
        )
    heading = ("Agent", "Event", "Runs", "p50 ms", "p95 ms", "p99 ms", "Spoke", "Characters")
    rows: list[tuple[str, ...]] = [(*heading, "Missed of last 20", "Errors", "Last success")]
    rows += map(_format_row, [*events, {"agent": "all", "event": ""} | total])
    output.print_table(rows)
    if total["last_error"]:
        output.print_line(("Last error: ", "bold yellow"), total["last_error"])
    return None


def _format_row(entry: Json) -> tuple[str, ...]:
    """Return the table cells for the statistics of one agent's event, or for their total."""
    numbers = (
        entry["runs"],
        *entry["latency_ms"].values(),
        entry["injections"],
        entry["characters_injected"],
        entry["missed_of_last_20"],
        entry["errors"],
    )
    cells = (f"{number:,.0f}" for number in numbers)
    return (entry["agent"], entry["event"], *cells, output.format_ago(entry["last_success_at"]))
