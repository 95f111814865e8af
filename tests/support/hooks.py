"""Calling `recalletta-hook` as an agent does."""

import json
import re

from recalletta import agents


def payload(transcript, kind, **more):
    events = agents.get_agent(transcript.agent).hooks.events
    common = {
        "hook_event_name": next(event for event in events if events[event] == kind),
        "session_id": transcript.id,
        "transcript_path": str(transcript.path),
        "cwd": transcript.cwd,
    }
    return json.dumps(common | more)


def fire(machine, transcript, kind, env=None, **more):
    """Run the hook for an event of this transcript's session. Returns the injected text."""
    stdin = payload(transcript, kind, **more)
    done = machine.run(transcript.agent, program="recalletta-hook", stdin=stdin, env=env)
    assert done.stderr == ""
    if not done.stdout:
        return ""
    answer = json.loads(done.stdout)
    context = answer["hookSpecificOutput"]["additionalContext"]
    event = json.loads(stdin)["hook_event_name"]
    assert answer == {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}
    assert context.startswith("<recalletta>\n") and context.count("</recalletta>") == 1
    return context


def without_own_id(context):
    """A start context less its last line, which only a hook can know."""
    rest, count = re.subn(r"\n\nThis session's id[^\n]*: [0-9a-f]{8}(?=\n</)", "", context)
    assert count == 1
    return rest
