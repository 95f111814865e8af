import json
import os
import subprocess

import pytest

from recalletta import times
from recalletta.store import mail
from tests.mail.live import Live
from tests.mcp.agent import Agent
from tests.support.machine import BIN

pytestmark = pytest.mark.slow


def call(agent, tool, meta=None, **arguments):
    answer = agent.ask("tools/call", name=tool, arguments=arguments, _meta=meta or {})
    agent.ask("ping")  # the relay has left its receipt by now
    return answer["result"]["content"][0]["text"]


def test_sessions_are_told_their_id_and_listed_with_their_state(machine, live):
    session = live("gemini")
    assert session.greeting.endswith(f"sessions: {session.id[:8]}\n</recalletta>")
    wanted = {"id": session.id, "agent": "gemini", "project": "acme/shop", "title": ""}
    for kind, state in [("prompt", "working"), ("turn-end", "idle"), ("end", "ended")]:
        assert session.fire(kind, prompt="hello") == ""
        (shown,) = machine.json("sessions")
        assert shown.items() >= (wanted | {"state": state}).items()


def test_a_project_s_other_sessions_get_it_from_the_calling_one(machine, live):
    sender, near, far = live("pi"), live("gemini"), live(cwd=machine.repository("till"))
    status, out, _ = sender.run(
        "recalletta", "send", "-r", "shop", "--json", stdin="a\r\nb"
    ).result()
    assert (status, [(m["from"], m["to"]) for m in json.loads(out)]) == (0, [(sender.id, near.id)])
    assert far.fire("prompt", prompt="hi") == ""
    text = near.fire("prompt", prompt="hi")
    assert f"From pi session {sender.id[:8]}" in text and "\n> a\n> b\n" in text
    assert near.fire("prompt", prompt="again") == ""
    sent = machine.json("inbox", "--sent", env={"PI_SESSION_ID": sender.own_id})
    assert [message["state"] for message in sent] == ["delivered"]


def test_bad_input_is_refused_and_nothing_is_sent(machine, live):
    to = live().id
    for words, stdin, code, said in [
        ([], "", 2, "ID or -r"),
        ([to], " \n", 2, "empty"),
        ([to], "x" * 8001, 2, "8,000 bytes"),
        ([to], "x" * 1_000_000, 2, "8,000 bytes"),
        (["", "hi"], "", 1, "no live session"),
        (["-r", "nowhere", "hi"], "", 1, "No other session"),
    ]:
        assert said in machine.run("send", *words, stdin=stdin, code=code).stderr
    off = {"RECALLETTA_MESSAGES_ENABLED": "false"}
    assert "turned off" in machine.run("send", to, "hi", env=off, code=1).stderr
    assert "session's id" not in live(env=off).greeting
    assert machine.json("inbox") == []


def test_a_hook_that_cannot_write_its_answer_loses_nothing(machine, live):
    session = live("gemini")
    machine.run("send", session.id, "first")
    reader, writer = os.pipe()
    os.close(reader)
    stdin = session.payload("prompt", prompt="hi").encode()
    command = [BIN / "recalletta-hook", "gemini"]
    subprocess.run(command, input=stdin, stdout=writer, env=machine.environment(), check=True)
    os.close(writer)
    machine.run("send", session.id, "second")
    assert [message["state"] for message in machine.json("inbox")] == ["waiting"] * 2
    assert machine.sql("UPDATE mail SET leased_until = 1 WHERE lease NOT NULL RETURNING text")
    text = session.fire("prompt", prompt="hi")
    assert text.index("> first") < text.index("> second")


def test_a_locked_store_delays_mail_but_no_hook(machine, memory, live):
    session = live("gemini")
    machine.run("send", session.id, "hello")
    with memory.store.transaction():
        assert "session's id" in live().greeting
        assert session.fire("prompt", prompt="hi") == ""
        assert {shown["state"] for shown in machine.json("sessions")} == {"idle", "working"}
    assert "> hello" in session.fire("prompt", prompt="hi")


@pytest.mark.parametrize(("setting", "is_delivered"), [("PROMPT", True), ("CONTEXT", False)])
def test_only_muting_all_context_stops_mail(machine, live, setting, is_delivered):
    session = live("gemini", env={f"RECALLETTA_HOOK_INJECT_{setting}": "0"})
    machine.run("send", session.id, "hello")
    assert ("> hello" in session.fire("prompt", prompt="hi")) == is_delivered


def test_agents_list_send_and_read_over_mcp(machine, memory, shop, live):
    codex, gemini = live("codex"), live("gemini")
    meta = {"threadId": codex.own_id}
    with (
        Agent(machine, "--agent", "codex", cwd=shop) as sender,
        Agent(machine, "--agent", "gemini", cwd=shop) as reader,
    ):
        listed = call(sender.greet(), "live_sessions", meta)
        assert f"{codex.id[:8]} (codex, acme/shop, this session)" in listed
        assert f"{gemini.id[:8]} (gemini, acme/shop, idle)" in listed
        assert "either `to` or `project`" in call(sender, "send_message", meta, text="hi")
        call(sender, "send_message", meta, project=".", text="rebase")
        assert "\nwaiting: " in call(sender, "read_inbox", meta, sent=True)
        assert "`own_id`" in call(reader.greet(), "read_inbox")
        text = call(reader, "read_inbox", own_id=gemini.id[:8])
        assert f"From codex session {codex.id[:8]}" in text and "> rebase" in text
        assert "\ndelivered: " in call(sender, "read_inbox", meta, sent=True)
    assert (
        not mail.list_waiting_recipients(memory.store) and gemini.fire("prompt", prompt="hi") == ""
    )


def test_privacy_settings_hold_for_listing_and_sending(machine, shop, live):
    vault = machine.repository("vault")
    outside, inside = live("gemini"), live("gemini", cwd=vault)
    machine.run("correct", "Always use tabs", cwd=vault)  # which makes it a known project
    machine.run("send", outside.id, "sent before", env={"PI_SESSION_ID": "x"})
    assert inside.run("recalletta", "send", outside.id, "a leak").result()[0] == 0
    machine.run("project", "set", "vault", "--isolated")
    assert [shown["id"] for shown in machine.json("sessions")] == [outside.id]
    for words in ([inside.id], ["-r", "vault"]):
        assert outside.run("recalletta", "send", *words, "hi").result()[0] == 1
    assert "isolated" in inside.run("recalletta", "send", outside.id, "hi").result()[2]
    machine.run("send", "-r", "vault", "the user may")
    assert [message["text"] for message in machine.json("inbox")] == ["sent before"]

    machine.run("pause")
    assert machine.json("sessions") == [] and outside.fire("prompt", prompt="hi") == ""
    assert "paused" in machine.run("send", outside.id, "hi", code=1).stderr
    machine.run("unpause")
    text = outside.fire("prompt", prompt="hi")
    assert "> sent before" in text and "a leak" not in text

    machine.run("send", outside.id, "too late")
    machine.run("exclude", shop)
    assert machine.json("sessions") == [] and outside.fire("prompt", prompt="hi") == ""
    assert "excluded" in machine.run("send", "-r", "vault", "hi", cwd=shop, code=1).stderr


def test_one_of_an_agents_several_sessions_does_not_pass_for_the_user(machine, live):
    vault = machine.repository("vault")
    outside = live("opencode")
    outside.fire("start", session_id="a-second-one")
    live("gemini", cwd=vault)
    machine.run("correct", "Always use tabs", cwd=vault)
    machine.run("project", "set", "vault", "--isolated")
    assert outside.run("recalletta", "send", "-r", "vault", "hi").result()[0] == 1
    (sent,) = json.loads(outside.run("recalletta", "send", outside.id, "hi", "--json").result()[1])
    assert (sent["from"], sent["from_agent"]) == (None, "opencode")


def test_old_mail_is_pruned(machine, live):
    session = live("gemini")
    machine.run("send", session.id, "old")
    machine.sql("UPDATE mail SET sent_at = sent_at - ?", 31 * times.DAY)
    machine.run("send", session.id, "new")
    assert [message["text"] for message in machine.json("inbox", session.id)] == ["new"]


def test_an_agent_that_has_fired_no_hook_does_not_pass_for_the_user(machine, shop, live):
    vault = machine.repository("vault")
    live("gemini", cwd=vault)
    near = live("gemini")
    machine.run("project", "set", "--isolated", cwd=vault)
    unknown = Live(machine, shop, "opencode")
    try:
        refused = unknown.run("recalletta", "send", "-r", "vault", "hi").result()
        _, out, _ = unknown.run("recalletta", "send", "-r", "shop", "hi", "--json").result()
    finally:
        unknown.kill()
    assert refused[0] == 1 and "Nothing was sent" in refused[2]
    assert [(m["from"], m["from_agent"], m["to"]) for m in json.loads(out)] == [
        (None, "opencode", near.id)
    ]
