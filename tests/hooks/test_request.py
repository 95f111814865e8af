"""What is read from a hook's request."""

import pytest

from recalletta.hooks.request import HookRequest


@pytest.mark.parametrize(("value", "seconds"), [("90", 90), ("soon", 1.5), ("", 1.5)])
def test_a_call_knows_the_deadline_of_its_hook(value, seconds):
    head = f"claude\0RECALLETTA_HOOK_DEADLINE={value}\0\0".encode()
    payload = b'{"hook_event_name": "SessionStart", "session_id": "s", "cwd": "/shop"}'
    assert HookRequest.decode(head + payload).read_event().call.deadline_seconds == seconds
