"""The relay as a process: the agent gets its answers whatever becomes of the daemon."""

import json
import signal
import socket
import subprocess
import sys
import threading
from queue import SimpleQueue

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from recalletta.mail import ipc
from recalletta.mcp import sdk_server, tool_calls, transport
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.model import stable_id
from recalletta.relay import VERSIONS, Relay
from tests.mcp.agent import ALONE, HELLO, Agent
from tests.support.machine import BIN, eventually
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow

FACT = "The quokka listens on port 7421 ✓"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@pytest.fixture
def told(machine):
    transcript = Codex(machine.home, machine.home).turn(FACT)
    machine.run("import")
    return transcript


@pytest.mark.parametrize("mode", ["auto", "2026-07-28"])
@pytest.mark.parametrize("alone", [False, True], ids=["daemon", "alone"])
def test_the_official_client_can_use_every_tool(machine, told, alone, mode):
    relay = StdioServerParameters(
        command=str(BIN / "recalletta-mcp"), env=machine.environment(ALONE if alone else None)
    )
    calls = {
        "search": {"query": "quokka"},
        "read_session": {"id": stable_id("codex", told.id)[:8]},
        "recent_sessions": {},
        "start_context": {},
    }

    async def use():
        async with Client(relay, mode=mode) as client:
            assert mode != "auto" or "Call `search` when" in client.instructions
            tools = (await client.list_tools()).tools
            assert set(calls) <= {t.name for t in tools if t.annotations.read_only_hint}
            for name, arguments in calls.items():
                result = await client.call_tool(name, arguments)
                assert not result.is_error
                assert FACT in result.content[0].text
            assert (await client.call_tool("read_session", {"id": "none"})).is_error
            with pytest.raises(MCPError, match="No such tool"):
                await client.call_tool("nothing")

    anyio.run(use)
    eventually(lambda: len(machine.daemons()) == (not alone))  # a spare one may be leaving


def test_sessions_share_one_daemon_and_outlive_its_death_and_its_stop(machine, told):
    with Agent(machine) as first, Agent(machine) as second:
        assert FACT in first.greet().search("quokka")
        assert FACT in second.greet().search("quokka")
        (before,) = eventually(lambda: len(found := machine.daemons()) == 1 and found)

        # Frozen first, so that the request is surely unanswered when the daemon dies.
        before.send_signal(signal.SIGSTOP)
        search = {"name": "search", "arguments": {"query": "quokka"}}
        first.send(id="7", method="tools/call", params=search)
        before.kill()
        answer = first.read()
        assert answer["id"] == "7"
        assert FACT in answer["result"]["content"][0]["text"]
        assert FACT in second.search("quokka")

        machine.run("daemon", "stop")
        assert machine.daemons() == []
        assert FACT in second.search("quokka")
        assert machine.daemons()
        assert not first.serves_itself() and not second.serves_itself()


def test_an_older_daemon_hands_over_and_its_sessions_follow(machine, told):
    with Agent(machine) as old, Agent(machine) as new:
        assert FACT in old.greet().search("quokka")
        info = machine.data / "daemon.info"
        socket, pid, began, _ = info.read_text().split("\n")
        info.write_text("\n".join([socket, pid, began, "0.0.1"]))

        assert FACT in new.greet().search("quokka")
        assert FACT in old.search("quokka")
        assert info.read_text().split("\n")[1] != pid
        assert not old.serves_itself() and not new.serves_itself()


def test_a_daemon_lets_go_of_a_relay_that_was_killed_and_exits_when_idle(machine, told):
    machine.run("config", "set", "daemon.idle_secs", 1)
    agent = Agent(machine)
    assert FACT in agent.greet().search("quokka")
    agent.send(id=9, method="tools/call", params={"name": "recent_sessions"})
    agent.relay.kill()
    agent.relay.communicate()
    eventually(lambda: not machine.daemons())


def test_a_frozen_daemon_is_done_without_by_old_and_new_sessions(machine, told):
    with Agent(machine) as old:
        assert FACT in old.greet().search("quokka")
        for daemon in machine.daemons():
            daemon.send_signal(signal.SIGSTOP)
        with Agent(machine) as new:
            # Codex does not wait for a server, so these must not wait for the daemon.
            assert new.greet().ask("tools/list")["result"]["tools"]
            assert not new.serves_itself()
            assert FACT in old.search("quokka")
            assert FACT in new.search("quokka")
            assert old.serves_itself() and new.serves_itself()


def test_the_relay_agrees_to_the_versions_that_the_server_does(machine):
    assert VERSIONS == HANDSHAKE_PROTOCOL_VERSIONS
    with Agent(machine) as agent:
        for wanted, agreed in [(VERSIONS[0], VERSIONS[0]), ("2099-01-01", VERSIONS[-1])]:
            answer = agent.ask("initialize", **HELLO | {"protocolVersion": wanted})
            assert answer["result"]["protocolVersion"] == agreed
            assert "No matching sessions" in agent.search("quokka")


def test_with_a_broken_config_the_handshake_works_and_tools_say_what_to_mend(machine, told):
    (settings := machine.data / "config.toml").write_text("[capture\n")
    with Agent(machine) as agent:
        assert f"Cannot read {settings}" in agent.greet().search("quokka")
        settings.unlink()
        assert FACT in agent.search("quokka")


def test_discovery_may_come_before_the_handshake_and_bad_lines_are_answered(machine, told):
    with Agent(machine) as agent:
        assert agent.ask("server/discover", _meta=ENVELOPE)["error"]["code"] == -32601
        agent.greet()
        for line, code in [
            (b"{not json", -32700),
            (b"\xff\xfe\xfd", -32700),
            (b"[" * 100_000, -32700),
            (b"[]", -32600),
            (b'{"jsonrpc": "2.0", "id": [], "method": "ping"}', -32600),
            (b'{"jsonrpc": "2.0", "id": 90, "method": 5}', -32600),
            (b'{"id": 91, "method": "tools/call"}', -32600),
            (b'{"jsonrpc": "2.0", "id": 92, "method": "no/such"}', -32601),
            (b'{"jsonrpc": "2.0", "id": 93, "method": "tools/call"}', -32602),
            (rb'{"jsonrpc": "2.0", "id": 95, "method": "\ud83d"}', -32700),
        ]:
            agent.write(line + b"\n")
            assert agent.read()["error"]["code"] == code, line[:80]
        agent.write(b'\r\n\xef\xbb\xbf{"jsonrpc": "2.0", "id": "94", "method": "ping"}\r\n')
        assert agent.read() == {"jsonrpc": "2.0", "id": "94", "result": {}}
        assert FACT in agent.search("quokka\u2028" + " filler" * 200_000)


def test_requests_are_answered_after_the_input_has_ended(machine, told):
    search = {"name": "search", "arguments": {"query": "quokka"}}
    requests = [
        {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": search},
    ]
    stdin = "\n".join(map(json.dumps, requests))
    done = machine.run(program="recalletta-mcp", stdin=stdin, env=ALONE)
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == [1, 2]
    assert FACT in done.stdout


def test_the_daemon_answers_for_the_relays_folder_session_and_data(machine):
    shop, blog = machine.repository("shop"), machine.repository("blog")
    Codex(machine.home, blog).turn("quokka in the blog")
    claude = Claude(machine.home, shop).turn("quokka by Claude")
    codex = Codex(machine.home, shop).turn("quokka by Codex")
    machine.run("import")
    env = {"RECALLETTA_DATA_DIR": "", "CLAUDE_CODE_SESSION_ID": claude.id}
    folders = ("--data-dir", machine.data, f"--config-dir={machine.data}")

    with Agent(machine, *folders, "--agent", "claude", cwd=shop, env=env) as agent:
        found = agent.greet().search("quokka")
        assert "by Codex" in found and "by Claude" not in found and "blog" not in found
    # Started from Claude's shell, Codex has that session's variable too.
    with Agent(machine, *folders, "--agent=codex", cwd=shop, env=env) as agent:
        found = agent.greet().search("quokka", threadId=codex.id)
        assert "by Claude" in found and "by Codex" not in found


@pytest.mark.parametrize("env", [{}, ALONE], ids=["daemon", "alone"])
def test_a_server_registered_by_hand_installs_hooks_once_and_logs_it(machine, env):
    (settings := machine.home / ".claude/settings.json").parent.mkdir()
    servers = {"mcpServers": {"recalletta": {"command": "recalletta-mcp"}}}
    (machine.home / ".claude.json").write_text(json.dumps(servers))
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    done = machine.run(program="recalletta-mcp", stdin=hello, env=env)
    log = done.stderr if env else (machine.data / "daemon.log").read_text()
    assert f"installed hooks in {settings}" in log
    assert "recalletta-hook" in settings.read_text()

    machine.run("install-hooks", "--uninstall", "--yes")
    machine.run(program="recalletta-mcp", stdin=hello, env=env)
    assert not settings.exists() or "recalletta-hook" not in settings.read_text()


def test_a_wrong_flag_prints_the_usage_and_no_protocol(machine):
    done = machine.run("--agnet", "codex", program="recalletta-mcp", code=2)
    assert (done.stdout, done.stderr[:21]) == ("", "usage: recalletta-mcp")


def test_the_relay_loads_no_third_party_package():
    probe = (
        "import sys; old = {*sys.modules}; import recalletta.relay; print(*{*sys.modules} - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"recalletta"}


def test_a_daemon_that_cannot_be_spawned_is_not_waited_for(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "uninstalled"))
    monkeypatch.setattr(transport.time, "sleep", lambda _: pytest.fail("it waits for a daemon"))
    assert transport.connect_to_daemon() is None


def test_mail_in_the_answer_to_a_cancelled_call_gets_no_receipt(monkeypatch):
    """The agent ignores such an answer, and the server may have sent it before it heard."""
    to_server, from_server, to_agent = SimpleQueue(), SimpleQueue(), []
    link = transport.Connection(to_server.put, from_server.get, lambda: from_server.put(b""))
    monkeypatch.setattr(transport, "connect_to_daemon", lambda: link)
    monkeypatch.setattr(transport, "start_own_server", lambda: link)
    monkeypatch.setattr(transport, "is_daemon_alive", lambda: True)

    def agent():
        yield b'{"id": 1, "method": "tools/call"}\n'
        to_server.get(timeout=30)
        yield b'{"id": 2, "method": "tools/call"}\n'
        yield b'{"method": "notifications/cancelled", "params": {"requestId": 1}}\n'
        while b"cancelled" not in to_server.get(timeout=30):
            pass
        for key, receipt in enumerate(["late", "read"], 1):
            answer = {"id": key, "result": {"_meta": {ipc.RECEIPT_KEY: receipt}}}
            from_server.put(json.dumps(answer).encode() + b"\n")
        yield b""

    Relay(b"", to_agent.append).run(agent().__next__)
    assert [json.loads(line)["id"] for line in to_agent] == [2]
    assert ipc.list_files("receipts") == ["read"]


def test_after_a_handshake_the_answers_are_those_of_the_sdk(machine, told, monkeypatch):
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(machine.data))
    calls = [
        {"name": "search", "arguments": {"query": "quokka"}, "_meta": {"progressToken": 1}},
        {"name": "search", "arguments": {"query": 7}},
        {"name": "search", "arguments": []},
        {"name": "claim_task", "arguments": None, "_meta": None},
        {"name": "claim_task", "_meta": 3},
        {"name": "nothing"},
        {"name": 3},
        [],
        None,
    ]
    requests = [{"method": "tools/call", "params": params} for params in calls]
    requests += [{"method": "resources/list"}, {"method": 5}, {"method": "\ud83d"}]

    def list_answers(serve):
        ours, theirs = socket.socketpair()
        with ours, theirs, theirs.makefile("rb") as reader, theirs.makefile("wb") as writer:
            dispatcher = ToolDispatcher(Caller(str(machine.home)), None)
            server = threading.Thread(target=serve, args=(dispatcher, reader, writer))
            server.start()
            answers = []
            with ours.makefile("rb") as lines:
                for request in [{"method": "initialize", "params": HELLO}, *requests]:
                    ours.sendall(json.dumps({"jsonrpc": "2.0", "id": 1} | request).encode() + b"\n")
                    answer = json.loads(lines.readline())
                    answer.get("error", {}).pop("data", None)
                    answers.append(answer)
            ours.shutdown(socket.SHUT_WR)
            server.join()
        return answers[1:]

    answers = list_answers(tool_calls.serve)
    assert FACT in answers[0]["result"]["content"][0]["text"]
    assert answers == list_answers(sdk_server.serve)


def test_a_client_that_makes_a_handshake_does_not_load_the_sdk(machine, told):
    with Agent(machine) as agent:
        assert FACT in agent.greet().search("quokka")
        (daemon,) = machine.daemons()
        assert not any("pydantic" in mapped.path for mapped in daemon.memory_maps())
