import pytest

from tests.mail.storm import weather

pytestmark = pytest.mark.slow


def test_a_dying_daemon_loses_no_message_and_leaves_no_process(machine):
    """tests/benchmarks/mail.py is the same at full size."""
    repeated = weather(machine, count=5, messages=150, kills=2, seed=6)
    # Killing the daemon repeats nothing. Only a hook that meets its deadline between printing mail
    # and leaving the receipt does, so allow for that once: at most one session's share.
    assert repeated <= 150 // 5
