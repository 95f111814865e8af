"""What a daemon writes about itself stays small, and it is no other user's to talk to."""

import logging
import os
import socket

import pytest

from recalletta import agents, daemon_client, hook_log
from recalletta.capture import process_monitor
from recalletta.daemon import main


def test_the_hooks_log_keeps_only_the_latest_runs(machine, memory, monkeypatch):
    monkeypatch.setattr(hook_log, "_ROTATE_BYTES", 1000)
    for number in range(300):
        hook_log.record("claude", "prompt", 0.03, number, hook_log.OK)
    assert sum(path.stat().st_size for path in machine.data.glob("hooks.log*")) < 2200
    assert hook_log.runs()[-1][4] == 299


def test_the_daemons_log_keeps_only_the_latest_lines(machine, memory, monkeypatch):
    log = logging.getLogger("recalletta")
    for name, value in (("handlers", []), ("level", log.level)):
        monkeypatch.setattr(log, name, value)
    monkeypatch.setattr(logging, "raiseExceptions", True)
    monkeypatch.setattr(main, "_LOG_BYTES", 1000)
    main._start_logging(foreground=False)
    for number in range(300):
        log.error("line %d", number)
    log.handlers[0].close()
    assert sum(path.stat().st_size for path in machine.data.glob("daemon.log*")) <= 3000
    assert (machine.data / "daemon.log").read_text().endswith("line 299\n")


def test_closed_windows_do_not_pile_up(memory, monkeypatch):
    monkeypatch.setattr(process_monitor, "_MAX_CLOSED_WINDOWS", 5)
    for number in range(30):
        memory.store.run("INSERT INTO windows VALUES (NULL, 'gone', ?, 0, NULL)", number)
    process_monitor.ProcessMonitor().poll(memory.store, [agents.named("empryo")])
    assert memory.store.column("SELECT pid FROM windows WHERE closed_at") == [*range(25, 30)]


def test_a_socket_of_another_user_is_not_taken_for_the_daemon(machine, memory, monkeypatch):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        (machine.data / daemon_client.INFO_FILE).write_text("socket\n1\n0\n0.1.0")
        daemon_client.connect(30).close()
        other = os.getuid() + 1
        monkeypatch.setattr(os, "getuid", lambda: other)
        with pytest.raises(ConnectionRefusedError):
            daemon_client.connect(30)
