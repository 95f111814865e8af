"""The command `status`."""

import typer

from recalletta import times
from recalletta.actions.status import build_status
from recalletta.cli import output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.store.database import Store
from recalletta.text import plural

_MAX_LISTED = 5

app = typer.Typer()


@app.command("status")
def show_status(as_json: AsJson = False) -> None:
    """Show the monitor, the agents, the store, the queue and the last pull, and any warnings."""
    with Store() as store:
        state = build_status(store)
    if as_json:
        output.print_json(state)
        return
    output.print_table(_format_rows(state), ("bold",))
    for warning in _list_warnings(state):
        output.print_line(("! ", "bold yellow"), warning.replace("\n", "\n  "))


def _format_rows(state: Json) -> list[tuple[str, str]]:
    """Return the status table's rows: monitor, pause, import, agents, their processes, store,
    service and sync.
    """
    pid = state["daemon"]["pid"]
    watching = ", ".join(state["watching"]) or "no agent"
    rows = [("Monitor", f"watching {watching} (pid {pid})" if pid else "not running")]
    if state["paused"]:
        end = times.from_iso(state["paused_until"])
        until = f"{times.to_local(end):%Y-%m-%d %H:%M}" if end else "`recalletta unpause`"
        rows.append(("Paused", f"until {until}"))
    if importing := state["importing"]:
        how = "importing in the background" if pid and not state["paused"] else "import waits"
        rows.append(("History", "{}: {read:,} of {total:,} transcripts".format(how, **importing)))
    for agent in state["agents"]:
        if agent["watched"] or agent["sessions"]:
            rows.append((agent["name"], _describe_agent(agent, bool(importing))))
    rows += (("Window", _describe_window(window)) for window in state["windows"][:_MAX_LISTED])
    store = state["store"]
    size = f"{store['bytes'] / 1e6:.1f} MB"
    rows.append(("Store", f"{plural(store['sessions'], 'session')}, {size}, {store['path']}"))
    if service := state["service"]:
        rows.append(("Service", "{url} as {user}, key {key}".format(**service)))
        rows.append(("Queue", ", ".join(f"{n:,} {name}" for name, n in state["queue"].items())))
        rows.append(("Pull", _describe_pull(service["pull"])))
    else:
        rows.append(("Service", "none; all stays on this machine"))
    return rows


def _list_warnings(state: Json) -> list[str]:
    """Return the lines below the table: sync errors, warnings, and the first unreadable transcripts."""
    errors = []
    if service := state["service"]:
        errors = list(dict.fromkeys([service["error"], service["pull"]["error"]]))
    warnings = [RecallettaError(w["problem"], fix=w["fix"]).explain() for w in state["warnings"]]
    problems = [f"{problem['path']}: {problem['problem']}" for problem in state["problems"]]
    if len(problems) > _MAX_LISTED:
        problems[_MAX_LISTED:] = [f"and {len(problems) - _MAX_LISTED:,} more; --json lists them"]
    return [line for line in (*errors, *warnings, *problems) if line]


def _describe_pull(pull: Json) -> str:
    """Return in words when the last pull was, and what is still missing or could not be applied."""
    parts = [f"last {output.format_ago(pull['last_at'])}" if pull["last_at"] else "not yet"]
    if pull["last_at"] and not pull["complete"]:
        parts.append("more to come")
    if pull["set_aside"]:
        parts.append(f"{pull['set_aside']:,} set aside (`recalletta queue list`)")
    if pull["awaiting_upgrade"]:
        parts.append(f"{pull['awaiting_upgrade']:,} kept for a later release")
    return ", ".join(parts)


def _describe_agent(agent: Json, is_importing: bool) -> str:
    """Return in words an agent's number of sessions, its last capture and its unimported history."""
    last = agent["last_captured_at"]
    parts = [
        plural(agent["sessions"], "session"),
        f"last captured {output.format_ago(last)}" if last else "nothing captured yet",
    ]
    if agent["unimported"] and not is_importing:
        parts.append(f"{plural(agent['unimported'], 'earlier one')} to `recalletta import`")
    return ", ".join(parts)


def _describe_window(window: Json) -> str:
    """Return in words when an agent's process started, and whether it is still open."""
    end = f"closed {output.format_ago(window['closed_at'])}" if window["closed_at"] else "open"
    return f"{window['agent']} (pid {window['pid']}), started {output.format_ago(window['opened_at'])}, {end}"
