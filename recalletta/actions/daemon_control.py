"""Starting, stopping and asking after the daemon, from a command."""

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
from recalletta.store.database import Store

if TYPE_CHECKING:
    from recalletta.agents.base import Agent

LOG_FILE = "daemon.log"
_START_SECONDS = 20.0
_STOP_SECONDS = 5.0


def watched(store: Store) -> list[str]:
    return store.get("watched", [])  # type: ignore[no-any-return]


def watch(store: Store, more: Iterable["Agent"]) -> None:
    from recalletta.capture import discovery

    for agent in more:
        discovery.adopt_roots(store, agent)
        with store.transaction():
            store.set("watched", list(dict.fromkeys([*watched(store), agent.name])))


def watch_none(store: Store) -> None:
    store.set("watched", None)


def pid() -> int | None:
    """The daemon's pid. Its lock says whether it runs; a pid alone may be a stranger's by now."""
    if not (lines := daemon_client.info()):
        return None
    is_running = locks.is_taken(paths.in_data(daemon_client.LOCK_FILE))
    return int(lines[1]) if is_running and lines[1].isdecimal() else None


def can_ask() -> bool:
    """Whether a daemon's silence means that it is frozen. It does not inside a sandbox."""
    return daemon_client.HAS_SOCKETS and not (paths.is_read_only() or daemon_client.is_barred())


def _require_writable() -> None:
    """Refuse to start or stop a daemon from a sandbox, in which its pid is a stranger's."""
    if paths.is_read_only():
        raise ReadOnlyData(paths.data_dir())


def health() -> Json | None:
    """What the daemon says of itself, or None if it does not answer."""
    answer = daemon_client.ask("health")
    return json.loads(answer) if answer else None


def wake() -> None:
    """Tell a running daemon that the store or the settings have changed."""
    daemon_client.ask("wake", 0.5)


def stand_in(store: Store) -> None:
    """Take in what hooks have spooled for a daemon that is not there."""
    if not store.is_read_only and os.path.isdir(paths.in_data("spool")) and not pid():
        from recalletta import config
        from recalletta.capture import spool
        from recalletta.rules import from_prompts

        spool.drain(store)
        from_prompts.catch_up(store, config.load())


def start(environment: dict[str, str], *, stay: bool = False) -> tuple[int, bool]:
    """Make sure that a daemon runs. Returns its pid, and whether we started it.

    With `stay` it does not exit when idle, even if it has no agent to watch.
    """
    _require_writable()
    if daemon_client.is_disabled():
        raise RecallettaError(
            "RECALLETTA_NO_DAEMON is set, so no background process was started.",
            fix="unset it, or run `recalletta monitor --foreground`",
        )
    if (older := pid()) and daemon_client.is_outdated():
        _end(older)
    if running := pid():
        is_silent = (
            daemon_client.ask("stay" if stay else "wake", 0.5) is None and daemon_client.HAS_SOCKETS
        )
        is_leaving = is_silent and _wait(lambda: pid() != running, _STOP_SECONDS)
        if not is_leaving:
            return running, False
    daemon_client.spawn(environment, *["--stay"] * stay)
    if _wait(lambda: bool(pid() and (not daemon_client.HAS_SOCKETS or health())), _START_SECONDS):
        return pid() or 0, True
    raise RecallettaError(
        "The background process did not start. Transcripts stay on disk until it does.",
        fix=f"read {paths.in_data(LOG_FILE)}, or run `recalletta monitor --foreground`",
    )


def bring_up(*, stay: bool) -> int:
    """`start`, but through systemd or launchd if there is a unit."""
    from recalletta.install import autostart

    managed = autostart.installed()
    if not managed or pid() or daemon_client.is_disabled():
        return start(dict(os.environ), stay=stay)[0]
    managed.start()
    if _wait(lambda: bool(health() and pid()), _START_SECONDS):
        return pid() or 0
    raise RecallettaError(
        f"{managed.manager} did not bring the daemon up. Transcripts stay on disk until it does.",
        fix="recalletta doctor",
    )


def stop() -> int | None:
    """End the daemon, and any that is starting or about to take over. Returns the last one's pid."""
    _require_writable()
    ended = None

    def is_done() -> bool:
        nonlocal ended
        if running := pid():
            _end(ended := running)
        return _is_vacant()

    _wait(is_done, _START_SECONDS)
    return ended


def _is_vacant() -> bool:
    """Whether no daemon runs, starts or waits for its turn."""
    if not os.path.exists(os.path.join(paths.data_dir(), daemon_client.QUEUE_FILE)):
        return True
    lock, turn = (
        Lock(paths.in_data(daemon_client.LOCK_FILE)),
        Lock(paths.in_data(daemon_client.QUEUE_FILE)),
    )
    with lock, turn:
        return turn.acquire() and lock.acquire()


def _end(running: int) -> None:
    """End that daemon, by force if it is frozen."""
    import psutil

    started = daemon_client.info()[2:3]

    def is_gone() -> bool:
        return pid() != running

    with suppress(psutil.Error):
        process = psutil.Process(running)
        began = process.create_time() - times.process_epoch()
        is_ours = bool(started) and abs(began - float(started[0])) < 2
        if daemon_client.ask("stop") is None and is_ours:
            process.terminate()
        if not _wait(is_gone, _STOP_SECONDS) and is_ours:
            process.kill()
        if is_ours:
            _wait(lambda: process.status() == psutil.STATUS_ZOMBIE, _STOP_SECONDS)
    if not is_gone():  # else whoever answers is the next daemon
        daemon_client.ask("stop")  # it may be in another PID namespace
    if not _wait(is_gone, _STOP_SECONDS):
        raise RecallettaError(
            f"The background process (pid {running}) does not stop.",
            fix=f"end the process that holds {os.path.join(paths.data_dir(), daemon_client.LOCK_FILE)}",
        )


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
