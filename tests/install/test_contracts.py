"""What `init` writes for agents that cannot be run here, run as their documents say that they do."""

import json
import subprocess

import pytest

from recalletta.install import mcp_probe
from tests.support.machine import eventually

pytestmark = pytest.mark.slow

RULE = "Always name branches after birds"


@pytest.fixture
def repository(user, machine):
    folder = machine.repository()
    machine.run("correct", RULE, cwd=folder)
    machine.run("daemon", "start")  # on a busy machine, a hook without one may miss its deadline
    return folder


def fire(handlers, payload, cwd, **variables):
    """Each handler's output. It gets a shell, the agent's variables and none of ours."""
    answers = []
    for handler in handlers:
        done = subprocess.run(
            handler["command"],
            shell=True,
            input=json.dumps(payload).encode(),
            capture_output=True,
            cwd=cwd,
            env=variables,
            timeout=30,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        answers.append(json.loads(done.stdout or "{}"))
    return answers


def write_lines(user, name, *records):
    return str(user.write(name, "".join(json.dumps(record) + "\n" for record in records)))


def captured(machine, word):
    eventually(lambda: machine.found(word, "-t", "messages"))
    return [(s["agent"], s["cwd"], machine.texts(s["id"])) for s in machine.sessions()]


def test_cursor_gets_context_and_is_captured(user, machine, repository):
    user.has_only("cursor")
    user.init()
    settings = user.read(".cursor/hooks.json")
    assert settings["version"] == 1
    assert all(h.keys() == {"command", "timeout"} for (h,) in settings["hooks"].values())

    def event(name, **more):
        payload = {"hook_event_name": name, "conversation_id": "c1", "transcript_path": None}
        payload |= {"workspace_roots": [str(repository)], **more}
        (answer,) = fire(settings["hooks"][name], payload, user.home / ".cursor", **variables)
        return answer

    variables = {"HOME": str(user.home), "CURSOR_VERSION": "3.20"}
    assert RULE in event("sessionStart")["additional_context"]
    said = {"user": "<user_query>Find the quokka</user_query>", "assistant": "Found."}
    lines = (
        {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
        for role, text in said.items()
    )
    path = write_lines(user, ".cursor/projects/shop/agent-transcripts/c1/c1.jsonl", *lines)
    assert event("stop", transcript_path=path, status="completed", loop_count=0) == {}
    assert captured(machine, "quokka") == [
        ("cursor", str(repository), ["Find the quokka", "Found."])
    ]
    assert not mcp_probe.probe_server(user.read(".cursor/mcp.json")["mcpServers"]["recalletta"], {})


def test_antigravity_gets_context_and_is_captured(user, machine, repository):
    user.has_only("antigravity")
    user.init()
    (group,) = user.read(".gemini/config/hooks.json").values()
    assert group["enabled"] is True and group["Stop"][0]["type"] == "command"
    log = ".gemini/antigravity-cli/brain/c1/.system_generated/logs/transcript_full.jsonl"

    def event(name, **more):
        payload = {"conversationId": "c1", "workspacePaths": [str(repository)]}
        payload |= {"transcriptPath": str(user.home / log), **more}
        (answer,) = fire(group[name], payload, user.home / ".gemini/config", HOME=str(user.home))
        return answer

    assert RULE in event("PreInvocation", invocationNum=0)["injectSteps"][0]["ephemeralMessage"]
    assert event("PreInvocation", invocationNum=1) == {}
    asked = "<USER_REQUEST>Find the quokka</USER_REQUEST>"
    write_lines(
        user,
        log,
        {"source": "USER_EXPLICIT", "type": "USER_INPUT", "content": asked},
        {"source": "MODEL", "type": "PLANNER_RESPONSE", "content": "Found."},
    )
    assert event("Stop", fullyIdle=True) == {}
    assert captured(machine, "quokka") == [
        ("antigravity", str(repository), ["Find the quokka", "Found."])
    ]
    entry = user.read(".gemini/config/mcp_config.json")["mcpServers"]["recalletta"]
    assert not mcp_probe.probe_server(entry, {})


@pytest.mark.parametrize(
    ("agents", "file"),
    [(["empryo"], ".empryo/hooks.json"), (["empryo", "claude"], ".claude/settings.json")],
)
def test_empryo_is_captured_through_its_own_hooks_or_claudes(
    user, machine, repository, agents, file
):
    """It may know nothing of `asyncRewake`, so Claude's waiter must not hold it up."""
    user.has_only(*agents)
    user.init()
    turn = {"tabId": "a", "turnId": "t1", "ts": 1790000001000}
    path = write_lines(
        user,
        "src/shop/.empryo/sessions/s7/session.jsonl",
        {"k": "meta", "v": 1, "id": "s7", "cwd": str(repository), "host": "tui"},
        {"k": "user", "ui": {"id": "u1", "content": "Say empryoproof42"}, **turn},
        {"k": "assistant", "status": "complete", "ui": {"id": "r1", "content": "Said."}, **turn},
    )
    handlers = [h for group in user.read(file)["hooks"]["Stop"] for h in group["hooks"]]
    payload = {"hook_event_name": "Stop", "session_id": "s7", "transcript_path": path}
    variables = {"HOME": str(user.home), "EMPRYO_PROJECT_DIR": str(repository)}
    assert not any(fire(handlers, payload | {"cwd": str(repository)}, repository, **variables))
    assert captured(machine, "empryoproof42") == [
        ("empryo", str(repository), ["Say empryoproof42", "Said."])
    ]
    (entry,) = user.read(".empryo/config.json")["mcpServers"]
    assert entry["name"] == "recalletta" and not mcp_probe.probe_server(entry, {})


def test_cursor_is_not_held_up_by_the_waiter_among_claudes_hooks(user, repository):
    user.has_only("cursor", "claude")
    user.init()
    groups = user.read(".claude/settings.json")["hooks"]["Stop"]
    waiters = [h for group in groups for h in group["hooks"] if h.get("asyncRewake")]
    payload = {"hook_event_name": "Stop", "session_id": "c1", "cwd": str(repository)}
    assert fire(waiters, payload, repository, HOME=str(user.home), CURSOR_VERSION="3.20") == [{}]
