"""Starting, stopping and querying the daemon, and the list of agents that its monitor watches."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from recalletta import daemon_client, locks, paths, times
from recalletta.errors import ReadOnlyData, RecallettaError
from recalletta.locks import Lock
from recalletta.model import Json
from recalletta.store import meta
from recalletta.store.database import Store

if TYPE_CHECKING:
    from recalletta.agents.base import Agent

LOG_FILE = "daemon.log"
_START_SECONDS = 20.0
_STOP_SECONDS = 5.0
_WATCHED_AGENTS = meta.Key[list[str] | None]("watched", None)


def list_watched_agents(store: Store) -> list[str]:
    """Return the names of the agents that the monitor watches, whether or not it runs now."""
    return _WATCHED_AGENTS.get(store) or []


def watch_agents(store: Store, agents: Iterable["Agent"]) -> None:
    """Add agents to those that the monitor watches, and save their transcript folders.

    Transcripts that are already in a new folder are left for `import`.
    """
    from recalletta.capture import discovery

    for agent in agents:
        discovery.adopt_roots(store, agent)
        with store.transaction():
            _WATCHED_AGENTS.set(
                store, list(dict.fromkeys([*list_watched_agents(store), agent.name]))
            )


def clear_watched_agents(store: Store) -> None:
    """Make the monitor watch no agent. The daemon is not stopped."""
    _WATCHED_AGENTS.set(store, None)


def get_pid() -> int | None:
    """Return the running daemon's pid, or None if no daemon runs.

    The daemon's lock decides, since the recorded pid may belong to another process by now.
    """
    if not (lines := daemon_client.read_info_file()):
        return None
    is_running = locks.is_locked(paths.prepare_data_path(daemon_client.LOCK_FILE))
    return int(lines[1]) if is_running and lines[1].isdecimal() else None


def can_reach_socket() -> bool:
    """Return whether this process may use the daemon's socket, which a sandbox forbids.

    Only then does a daemon's silence mean that it is frozen.
    """
    return daemon_client.HAS_SOCKETS and not (
        paths.is_read_only() or daemon_client.is_socket_denied()
    )


def _require_writable() -> None:
    """Raise ReadOnlyData in a sandbox, where the daemon's pid may name another process."""
    if paths.is_read_only():
        raise ReadOnlyData(paths.data_dir())


def fetch_health() -> Json | None:
    """Return the daemon's report on itself (version, errors), or None if it does not answer."""
    answer = daemon_client.try_call("health")
    return json.loads(answer) if answer else None


def wake() -> None:
    """Tell a running daemon that the store or the settings have changed."""
    daemon_client.try_call("wake", 0.5)


def process_spool_without_daemon(store: Store) -> None:
    """If no daemon runs, ingest what hooks have spooled and check the new prompts for rules."""
    if not store.is_read_only and os.path.isdir(paths.prepare_data_path("spool")) and not get_pid():
        from recalletta import config
        from recalletta.capture import spool
        from recalletta.rules import from_prompts

        spool.drain(store)
        from_prompts.learn_without_daemon(store, config.load())


def start(environment: dict[str, str], *, stay: bool = False) -> tuple[int, bool]:
    """Start a daemon with this environment, or wake the running one.

    Return its pid, and whether it is new. A daemon of an older version is replaced. With `stay`,
    the daemon does not exit when idle, even if it has no agent to watch. Raise in a sandbox, if
    RECALLETTA_NO_DAEMON is set, or if a new daemon does not answer within 20 seconds.
    """
    _require_writable()
    if daemon_client.is_disabled():
        raise RecallettaError(
            "RECALLETTA_NO_DAEMON is set, so no background process was started.",
            fix="unset it, or run `recalletta monitor --foreground`",
        )
    if (older := get_pid()) and daemon_client.is_outdated():
        _terminate(older)
    if running := get_pid():
        answer = daemon_client.try_call("stay" if stay else "wake", 0.5)
        is_silent = answer is None and daemon_client.HAS_SOCKETS
        has_exited = is_silent and _wait_until(lambda: get_pid() != running, _STOP_SECONDS)
        if not has_exited:
            return running, False
    flags = ["--stay"] if stay else []
    daemon_client.spawn(environment, *flags)
    if _wait_until(
        lambda: bool(get_pid() and (not daemon_client.HAS_SOCKETS or fetch_health())),
        _START_SECONDS,
    ):
        return get_pid() or 0, True
    raise RecallettaError(
        "The background process did not start. Transcripts stay on disk until it does.",
        fix=f"read {paths.prepare_data_path(LOG_FILE)}, or run `recalletta monitor --foreground`",
    )


def ensure_running(*, stay: bool) -> int:
    """Start the daemon unless it runs, through systemd or launchd if it has a unit. Return its pid.

    `stay` keeps it from exiting when idle, and is ignored when the unit starts it. Raise if it does
    not come up.
    """
    from recalletta.install import autostart

    unit = autostart.get_installed_unit()
    if not unit or get_pid() or daemon_client.is_disabled():
        return start(dict(os.environ), stay=stay)[0]
    unit.start()
    if _wait_until(lambda: bool(fetch_health() and get_pid()), _START_SECONDS):
        return get_pid() or 0
    raise RecallettaError(
        f"{unit.manager} did not bring the daemon up. Transcripts stay on disk until it does.",
        fix="recalletta doctor",
    )


def stop() -> int | None:
    """Stop the daemon, and any that is starting or about to take over. A frozen one is killed.

    Return the pid of the last daemon stopped, or None if none ran. Raise in a sandbox, or if a
    daemon survives.
    """
    _require_writable()
    ended = None

    def stop_next() -> bool:
        """Stop the daemon that runs now, if any, and return whether no other is left."""
        nonlocal ended
        if running := get_pid():
            ended = running
            _terminate(running)
        return _is_no_daemon_left()

    _wait_until(stop_next, _START_SECONDS)
    return ended


def _is_no_daemon_left() -> bool:
    """Return whether no daemon runs, is starting or waits to take over, by briefly taking their
    locks.
    """
    if not os.path.exists(os.path.join(paths.data_dir(), daemon_client.STARTUP_LOCK_FILE)):
        return True
    with (
        Lock(paths.prepare_data_path(daemon_client.LOCK_FILE)) as running_lock,
        Lock(paths.prepare_data_path(daemon_client.STARTUP_LOCK_FILE)) as queue_lock,
    ):
        return queue_lock.acquire() and running_lock.acquire()


def _terminate(daemon_pid: int) -> None:
    """Ask the daemon with this pid to stop, and kill it if it is frozen. Raise if it survives.

    A signal is sent only if the process's start time shows that the pid is still the daemon's.
    """
    import psutil

    started = daemon_client.read_info_file()[2:3]  # the start time that the daemon recorded, if any

    def is_gone() -> bool:
        """Return whether this daemon no longer holds the daemon's lock."""
        return get_pid() != daemon_pid

    with suppress(psutil.Error):
        process = psutil.Process(daemon_pid)
        began = process.create_time() - times.process_clock_offset()
        is_ours = bool(started) and abs(began - float(started[0])) < 2
        if daemon_client.try_call("stop") is None and is_ours:
            process.terminate()
        if not _wait_until(is_gone, _STOP_SECONDS) and is_ours:
            process.kill()
        if is_ours:
            _wait_until(lambda: process.status() == psutil.STATUS_ZOMBIE, _STOP_SECONDS)
    if not is_gone():  # else whoever answers is the next daemon
        daemon_client.try_call("stop")  # it may be in another PID namespace
    if not _wait_until(is_gone, _STOP_SECONDS):
        raise RecallettaError(
            f"The background process (pid {daemon_pid}) does not stop.",
            fix=f"end the process that holds {os.path.join(paths.data_dir(), daemon_client.LOCK_FILE)}",
        )


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Poll until the condition is true. Return False if it is still false after `seconds`."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
