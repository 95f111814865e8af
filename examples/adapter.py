#!/usr/bin/env python3
"""Give recalletta the conversations of a tool that it does not know.

    python examples/adapter.py my-agent s7 < chat.json

`chat.json` is a list of messages in the usual chat form, `{"role": ..., "content": ...}`. Run it in
the project's folder, as often as you like: a turn that is sent again is stored once. In a tool of
your own, call `capture` after each turn.
"""

import json
import os
import subprocess
import sys


def capture(harness: str, session_id: str, event: str, messages: list[dict[str, str]]) -> bool:
    """Hand over a turn or a whole session. A failure of memory must never stop the tool."""
    said = [m for m in messages if m["role"] in ("user", "assistant") and m.get("content")]
    payload = {
        "contract": 1,
        "harness": harness,
        "event": event,
        "session_id": session_id,
        "cwd": os.getcwd(),
        "text": "\n\n".join(f"{message['role']}: {message['content']}" for message in said),
    }
    try:
        sent = json.dumps(payload).encode()
        return subprocess.run(["recalletta", "capture"], input=sent, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired) as error:
        print(f"recalletta did not take the session: {error}", file=sys.stderr)
        return False


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(not capture(sys.argv[1], sys.argv[2], "session_end", json.load(sys.stdin)))
