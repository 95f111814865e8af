import os
import socket

import pytest

from recalletta import daemon_client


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


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("0.25", 0.25), ("60", 60), *((bad, 5) for bad in ("", "soon", "0", "-1", "nan", "inf"))],
)
def test_an_unusable_timeout_means_the_default(value, seconds, monkeypatch):
    monkeypatch.setenv("RECALLETTA_DAEMON_START_TIMEOUT", value)
    assert daemon_client.read_timeout("RECALLETTA_DAEMON_START_TIMEOUT", 5) == seconds
