"""The `recalletta daemon` commands: install, uninstall, start, stop, restart and status."""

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
    """Run the daemon now and from login on, under systemd or launchd."""
    config.load()  # report broken settings here, and not only in the service manager's log
    daemon_unit.install_unit(output.print_stderr)
    _print_state(as_json)


@group.command()
def uninstall(as_json: AsJson = False) -> None:
    """Remove the daemon's unit, if it has one, and then stop it. Hooks still start it when needed."""
    if daemon_unit.remove_unit(output.print_stderr):
        daemon_control.stop()
    _print_state(as_json)


@group.command()
def start(as_json: AsJson = False) -> None:
    """Start the daemon, and keep it running when idle."""
    config.load()
    daemon_control.ensure_running(stay=True)
    _print_state(as_json)


@group.command()
def stop(as_json: AsJson = False) -> None:
    """Stop the daemon, until a hook or a command starts it again."""
    daemon_unit.stop_daemon(output.print_stderr)
    _print_state(as_json)


@group.command()
def restart(as_json: AsJson = False) -> None:
    """Restart the daemon, which applies its settings, and keep it running when idle."""
    config.load()
    daemon_unit.stop_daemon(output.print_stderr)
    daemon_control.ensure_running(stay=True)
    _print_state(as_json)


@group.command()
def status(as_json: AsJson = False) -> None:
    """Show whether the daemon runs and answers, and whether it starts at login."""
    _print_state(as_json)


def _print_state(as_json: bool) -> None:
    """Print whether the daemon runs and answers, and whether it starts at login."""
    state = daemon_unit.get_state()
    summary = (
        f"The daemon is running (pid {state['pid']})."
        if state["pid"]
        else "The daemon is not running."
    )
    if state["pid"] and not state["reachable"] and daemon_control.can_reach_socket():
        summary += " It does not answer; `recalletta daemon restart` replaces it."
    starts = (
        f"It starts at login, by {state['unit']}."
        if state["unit"]
        else "It has no unit, and starts on demand."
    )
    output.print_result(as_json, state, summary, starts)
