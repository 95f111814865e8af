"""`recalletta monitor`."""

import os
import time
from typing import Annotated

import typer

from recalletta import agents, client, config, paths
from recalletta.capture import transcripts
from recalletta.cli import options, output
from recalletta.cli.options import AsJson
from recalletta.errors import UsageError
from recalletta.operations import control
from recalletta.store import outbox, policy
from recalletta.store.database import Store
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
        if outbox.is_open(store) and not control.watched(store) and client.ask("stays") == b"no":
            control.stop()  # `login` started it, with neither our settings nor our terminal
        control.watch(store, chosen)
        watched = control.watched(store)
        if history := sum(transcripts.unimported(store, agent) for agent in chosen):
            output.note(
                f"Found {plural(history, 'earlier transcript')}. `recalletta import` adds that history."
            )
        if policy.paused_until(store):
            output.note("Capture is paused until you run `recalletta unpause`.")
    if foreground:
        return _stay()
    pid, started = control.start(dict(os.environ))
    shown = {"pid": pid, "started": started, "watching": watched, "unimported": history}
    return output.result(as_json, shown, f"Watching {', '.join(watched)} (pid {pid}).")


def _stop(as_json: bool) -> None:
    pid = control.stop()
    with Store() as store:
        control.watch_none(store)
    said = f"Stopped the monitor (pid {pid})." if pid else "The monitor was not running."
    output.result(as_json, {"stopped": pid is not None, "pid": pid}, said)


def _stay() -> None:
    from recalletta.daemon.__main__ import main

    if not (pid := control.pid()):
        raise typer.Exit(main(foreground=True))
    output.note(
        f"The monitor is already running (pid {pid}). This is its log; Ctrl-C leaves it on."
    )
    path = paths.in_data(control.LOG_FILE)
    shown = os.path.getsize(path)
    control.wake()
    while control.pid():
        with open(path, "rb") as log:
            log.seek(shown if shown <= os.fstat(log.fileno()).st_size else 0)  # it may have rotated
            for line in log:
                output.note(line.decode(errors="replace").rstrip())
            shown = log.tell()
        time.sleep(0.3)
