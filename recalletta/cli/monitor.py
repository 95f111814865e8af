"""`recalletta monitor`."""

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
            autocompletion=options.agent_names,
        ),
    ] = None,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay, and show the log.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop watching.")] = False,
    as_json: AsJson = False,
) -> None:
    """Capture agents' sessions in the background. Run it again to add agents."""
    if stop:
        if names or foreground:
            raise UsageError("--stop ends the whole monitor, and takes nothing else.")
        return _stop(as_json)
    spelled = [part for name in names or () for part in name.split(",") if part]
    chosen = [agents.named(name) for name in spelled] or [agents.DEFAULT]
    config.load()  # a fault is better told here than in the log
    with Store() as store:
        if (
            outbox.is_open(store)
            and not daemon_control.watched(store)
            and daemon_client.ask("stays") == b"no"
        ):
            daemon_control.stop()  # `login` started it, with neither our settings nor our terminal
        daemon_control.watch(store, chosen)
        watched = daemon_control.watched(store)
        if history := sum(discovery.unimported(store, agent) for agent in chosen):
            output.note(
                f"Found {plural(history, 'earlier transcript')}. `recalletta import` adds that history."
            )
        if policy.paused_until(store):
            output.note("Capture is paused until you run `recalletta unpause`.")
    if foreground:
        return _stay()
    pid, started = daemon_control.start(dict(os.environ))
    shown = {"pid": pid, "started": started, "watching": watched, "unimported": history}
    return output.result(as_json, shown, f"Watching {', '.join(watched)} (pid {pid}).")


def _stop(as_json: bool) -> None:
    pid = daemon_control.stop()
    with Store() as store:
        daemon_control.watch_none(store)
    said = f"Stopped the monitor (pid {pid})." if pid else "The monitor was not running."
    output.result(as_json, {"stopped": pid is not None, "pid": pid}, said)


def _stay() -> None:
    from recalletta.daemon.__main__ import main

    if not (pid := daemon_control.pid()):
        raise typer.Exit(main(foreground=True))
    output.note(
        f"The monitor is already running (pid {pid}). This is its log; Ctrl-C leaves it on."
    )
    path = paths.in_data(daemon_control.LOG_FILE)
    shown = os.path.getsize(path)
    daemon_control.wake()
    while daemon_control.pid():
        with open(path, "rb") as log:
            log.seek(shown if shown <= os.fstat(log.fileno()).st_size else 0)  # it may have rotated
            for line in log:
                output.note(line.decode(errors="replace").rstrip())
            shown = log.tell()
        time.sleep(0.3)
