"""The command `doctor`."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
import typer

from recalletta.actions import rebuild_store
from recalletta.actions.doctor import Diagnosis, diagnose
from recalletta.cli import options, output
from recalletta.cli.interaction import use_terminal
from recalletta.cli.options import AsJson
from recalletta.model import Json
from recalletta.text import plural

app = typer.Typer()


@app.command()
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Mend what can be mended safely.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, agents, daemon, store, index and service. Fails if a fault remains.

    With --fix, it repairs the agents' set-up, rebuilds a damaged store or index, restarts the
    daemon if needed, and checks again.
    """
    diagnosis = diagnose(options.get_cwd, use_terminal(), fix=fix)
    findings = diagnosis.findings
    if as_json:
        output.print_json(
            {
                "ok": not findings.faults,
                **diagnosis.state,
                "faults": findings.faults,
                "notes": findings.notes,
                "fixed": diagnosis.fixed,
                "rebuilt": msgspec.to_builtins(diagnosis.rebuilt),
            }
        )
    else:
        _print_state(diagnosis.state)
        _print_findings(diagnosis)
    raise typer.Exit(bool(findings.faults))


def _print_state(state: Json) -> None:
    """Print a table of the installed agents, then one of the daemon, store, index, queue and
    service.
    """
    if agents := [_format_agent_row(agent) for agent in state["agents"] if agent["installed"]]:
        heading = ("Agent", "Hooks", "Approved", "Last ran", "MCP", "Last capture", "Settings")
        output.print_table([heading, *agents], ("bold",))
        output.print_line()
    rows = []
    if absent := [agent["name"] for agent in state["agents"] if not agent["installed"]]:
        rows.append(("Not installed", ", ".join(absent)))
    if daemon := state["daemon"]:
        running = f"running (pid {daemon['pid']})" if daemon["pid"] else "not running"
        rows.append(("Daemon", f"{running}, {daemon['unit'] or 'starts on demand'}"))
    if store := state["store"]:
        rows += [
            ("Store", f"{plural(store['sessions'], 'session')}, {store['path']}"),
            ("Index", "behind the store" if store["index_backlog"] else "up to date"),
            ("Queue", ", ".join(f"{count:,} {name}" for name, count in state["queue"].items())),
            ("Service", _describe_service(state["service"])),
        ]
    else:
        rows.append(("Store", "cannot be used"))
    output.print_table(rows, ("bold",))
    output.print_line()


def _describe_service(service: Json | None) -> str:
    """Return the service's address and whether it answers, or that there is no service."""
    if not service:
        return "none; all stays on this machine"
    return f"{service['url']} {'answers' if service['reachable'] else 'cannot be used'}"


def _format_agent_row(agent: Json) -> tuple[str, str, str, str, str, str, str]:
    """Return an installed agent's row: its hooks, MCP server, last capture and settings folder."""
    return (
        agent["name"],
        "configured" if agent["hooks"] == "hooks" else agent["hooks"] or "none",
        {True: "yes", False: "no", None: "-"}[agent["approved"]],
        output.format_ago(agent["last_run_at"]),
        {True: "answers", False: "no answer", None: "none"}[agent["mcp_reachable"]],
        output.format_ago(agent["last_captured_at"]),
        agent["project_folder"] or agent["home"],
    )


def _print_findings(diagnosis: Diagnosis) -> None:
    """Print what was repaired, then the notes and the remaining faults with their next steps."""
    for fault in diagnosis.fixed:
        output.print_line(("Fixed: ", "green"), fault["problem"])
    if diagnosis.rebuilt:
        for line in _describe_rebuild(diagnosis.rebuilt):
            output.print_line(line)
    faults = diagnosis.findings.faults
    for label, items in (
        (("Note: ", "yellow"), diagnosis.findings.notes),
        (("Fault: ", "bold red"), faults),
    ):
        for item in items:
            output.print_line(
                label, item["problem"], f"\n  Next: {item['fix']}" if item["fix"] else ""
            )
    output.print_line(f"Found {plural(len(faults), 'fault')}." if faults else "All is well.")


def _describe_rebuild(report: rebuild_store.RebuildReport) -> Iterator[str]:
    """Yield the lines that say what a rebuild recovered from each source, and what was lost."""
    yield "Rebuilt the store."
    for source, counts in report.recovered.items():
        found = [
            plural(count, rebuild_store.COUNTED_TABLES[table], table)
            for table, count in counts.items()
            if count
        ]
        yield f"  From the {source.replace('_', ' ')}: {', '.join(found) or 'nothing'}."
    if report.partial:
        yield (
            f"  Not all {', '.join(report.partial)} could be read from the damaged store. "
            "What was only there is lost."
        )
    if report.safeguards:
        yield "  What you forgot, excluded, paused or kept local stays so."
    else:
        yield (
            "  What you forgot, paused or kept local could not be recovered, so no transcript was "
            "read and you are logged out. Mark local-only projects again before you log in."
        )
    for warning in report.warnings:
        yield f"  {warning}"
