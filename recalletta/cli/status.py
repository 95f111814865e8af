"""`recalletta status`."""

import typer

from recalletta import times
from recalletta.actions import status as actions_status
from recalletta.cli import output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.store.database import Store
from recalletta.text import plural

_SHOWN = 5

app = typer.Typer()


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show the monitor, the store, the queue and the last pull."""
    with Store() as store:
        state = actions_status.status(store)
    if as_json:
        return output.as_json(state)
    pid, stored = state["daemon"]["pid"], state["store"]
    watching = ", ".join(state["watching"]) or "no agent"
    rows = [("Monitor", f"watching {watching} (pid {pid})" if pid else "not running")]
    if state["paused"]:
        end = times.from_iso(state["paused_until"])
        rows.append(
            (
                "Paused",
                f"until {times.local(end):%Y-%m-%d %H:%M}" if end else "until `recalletta unpause`",
            )
        )
    rows += ((a["name"], _agent(a)) for a in state["agents"] if a["watched"] or a["sessions"])
    rows += (("Window", _window(window)) for window in state["windows"][:_SHOWN])
    rows.append(
        (
            "Store",
            f"{plural(stored['sessions'], 'session')}, {stored['bytes'] / 1e6:.1f} MB, {stored['path']}",
        )
    )
    service = state["service"]
    rows.append(
        (
            "Service",
            "{url} as {user}, key {key}".format(**service)
            if service
            else "none; all stays on this machine",
        )
    )
    if service:
        rows.append(("Queue", ", ".join(f"{n:,} {name}" for name, n in state["queue"].items())))
        rows.append(("Pull", _pull(service["pull"])))
    output.table(rows, ("bold",))
    problems = [f"{problem['path']}: {problem['problem']}" for problem in state["problems"]]
    if len(problems) > _SHOWN:
        problems[_SHOWN:] = [f"and {len(problems) - _SHOWN:,} more; --json lists them"]
    errors = dict.fromkeys([service["error"], service["pull"]["error"]] if service else [])
    warnings = [RecallettaError(w["problem"], fix=w["fix"]).explain() for w in state["warnings"]]
    for warning in filter(None, [*errors, *warnings, *problems]):
        output.say(("! ", "bold yellow"), warning.replace("\n", "\n  "))
    return None


def _pull(pull: Json) -> str:
    parts = [f"last {output.ago(pull['last_at'])}" if pull["last_at"] else "not yet"]
    if pull["last_at"] and not pull["complete"]:
        parts.append("more to come")
    if pull["set_aside"]:
        parts.append(f"{pull['set_aside']:,} set aside (`recalletta queue list`)")
    if pull["awaiting_upgrade"]:
        parts.append(f"{pull['awaiting_upgrade']:,} kept for a later release")
    return ", ".join(parts)


def _agent(agent: Json) -> str:
    last = agent["last_captured_at"]
    parts = [
        plural(agent["sessions"], "session"),
        f"last captured {output.ago(last)}" if last else "nothing captured yet",
    ]
    if agent["unimported"]:
        parts.append(f"{agent['unimported']:,} earlier ones to `recalletta import`")
    return ", ".join(parts)


def _window(window: Json) -> str:
    end = f"closed {output.ago(window['closed_at'])}" if window["closed_at"] else "open"
    return (
        f"{window['agent']} (pid {window['pid']}), started {output.ago(window['opened_at'])}, {end}"
    )
