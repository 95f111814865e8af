"""The command `monitor`."""

import os
import time
from typing import Annotated

import typer

from recalletta import agents, config, daemon_client, paths
from recalletta.actions import daemon_control
from recalletta.capture import discovery
from recalletta.cli import options, output
from recalletta.cli.options import AsJson
from recalletta.errors import UsageError
from recalletta.store import outbox
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.text import plural

app = typer.Typer()


@app.command()
def monitor(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[AGENTS]...",
            help=f"Any of {', '.join(agents.AGENTS)}; {agents.DEFAULT.name} if none is named.",
            autocompletion=options.list_agent_names,
        ),
    ] = None,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay, and show the log.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop watching.")] = False,
    as_json: AsJson = False,
) -> None:
    """Capture agents' sessions in the background. Run it again to add agents.

    It starts the daemon if needed. Earlier transcripts are left for `import`. --stop stops the
    daemon, and clears the list of agents.
    """
    if stop:
        if names or foreground:
            raise UsageError("--stop ends the whole monitor, and takes nothing else.")
        return _stop_monitor(as_json)
    requested = [part for name in names or () for part in name.split(",") if part]
    chosen = [agents.get_agent(name) for name in requested] or [agents.DEFAULT]
    config.load()  # fail here on broken settings, and not in the daemon's log
    with Store() as store:
        if (
            outbox.is_logged_in(store)
            and not daemon_control.list_watched_agents(store)
            and daemon_client.try_call("stays") == b"no"
        ):
            daemon_control.stop()  # `login` started it, with neither our settings nor our terminal
        daemon_control.watch_agents(store, chosen)
        watched = daemon_control.list_watched_agents(store)
        if unimported := sum(discovery.count_unimported(store, agent) for agent in chosen):
            output.print_stderr(
                f"Found {plural(unimported, 'earlier transcript')}. `recalletta import` adds that history."
            )
        if policy.paused_until(store):
            output.print_stderr("Capture is paused until you run `recalletta unpause`.")
    if foreground:
        return _run_in_foreground()
    pid, started = daemon_control.start(dict(os.environ))
    data = {"pid": pid, "started": started, "watching": watched, "unimported": unimported}
    return output.print_result(as_json, data, f"Watching {', '.join(watched)} (pid {pid}).")


def _stop_monitor(as_json: bool) -> None:
    """Stop the daemon, clear the list of watched agents and print the result."""
    pid = daemon_control.stop()
    with Store() as store:
        daemon_control.clear_watched_agents(store)
    summary = f"Stopped the monitor (pid {pid})." if pid else "The monitor was not running."
    output.print_result(as_json, {"stopped": pid is not None, "pid": pid}, summary)


def _run_in_foreground() -> None:
    """Run the daemon in this process, and exit with its exit code.

    If a daemon already runs, wake it instead, and copy its new log lines to stderr until it stops.
    """
    from recalletta.daemon.__main__ import main

    if not (pid := daemon_control.get_pid()):
        raise typer.Exit(main(foreground=True))
    output.print_stderr(
        f"The monitor is already running (pid {pid}). This is its log; Ctrl-C leaves it on."
    )
    path = paths.prepare_data_path(daemon_control.LOG_FILE)
    offset = os.path.getsize(path)
    daemon_control.wake()
    while daemon_control.get_pid():
        with open(path, "rb") as log:
            log.seek(
                offset if offset <= os.fstat(log.fileno()).st_size else 0
            )  # it may have rotated
            for line in log:
                output.print_stderr(line.decode(errors="replace").rstrip())
            offset = log.tell()
        time.sleep(0.3)
