"""`recalletta daemon`."""

import typer

from recalletta import config
from recalletta.actions import daemon_control, daemon_unit
from recalletta.cli import output
from recalletta.cli.options import AsJson

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Manage the background process.")
app.add_typer(group, name="daemon")


@group.command()
def install(as_json: AsJson = False) -> None:
    """Run it from login on, under systemd or launchd."""
    config.load()  # a fault is better told here than in the manager's log
    daemon_unit.install_unit(output.note)
    _show(as_json)


@group.command()
def uninstall(as_json: AsJson = False) -> None:
    """Stop it and remove its unit. Hooks still start it when they need it."""
    if daemon_unit.remove_unit(output.note):
        daemon_control.stop()
    _show(as_json)


@group.command()
def start(as_json: AsJson = False) -> None:
    """Start it, and keep it running when idle."""
    config.load()
    daemon_control.bring_up(stay=True)
    _show(as_json)


@group.command()
def stop(as_json: AsJson = False) -> None:
    """Stop it, until a hook or a command starts it again."""
    daemon_unit.stop_daemon(output.note)
    _show(as_json)


@group.command()
def restart(as_json: AsJson = False) -> None:
    """Stop it and start it, which applies its settings."""
    config.load()
    daemon_unit.stop_daemon(output.note)
    daemon_control.bring_up(stay=True)
    _show(as_json)


@group.command()
def status(as_json: AsJson = False) -> None:
    """Show whether it runs."""
    _show(as_json)


def _show(as_json: bool) -> None:
    now = daemon_unit.get_state()
    said = (
        f"The daemon is running (pid {now['pid']})." if now["pid"] else "The daemon is not running."
    )
    if now["pid"] and not now["reachable"] and daemon_control.can_ask():
        said += " It does not answer; `recalletta daemon restart` replaces it."
    starts = (
        f"It starts at login, by {now['unit']}."
        if now["unit"]
        else "It has no unit, and starts on demand."
    )
    output.result(as_json, now, said, starts)
