"""What each hook event does, through the real `recalletta-hook`."""

import json
import subprocess
import sys

import pytest

from tests.agents.test_contract import SAMPLES
from tests.support.hooks import fire, without_own_id
from tests.support.machine import eventually
from tests.support.transcripts import WRITERS, Claude, Codex, Gemini

pytestmark = pytest.mark.slow

FACT = "The staging database is called quokka-blue and lives in Dublin"
QUESTION = "What is the staging database in Dublin called?"
ALONE = {"RECALLETTA_NO_DAEMON": "1"}


@pytest.fixture
def shop(home, machine):
    """A project with one past session, and a daemon that is warm."""
    folder = machine.repository()
    Codex(home, folder).turn(FACT, "Noted.")
    machine.run("import")
    machine.run("daemon", "start")
    return folder


def test_the_hook_explains_itself_to_a_person(machine):
    assert machine.run("--help", program="recalletta-hook").stdout.startswith("usage: ")
    assert not machine.data.exists()


def test_the_hook_loads_next_to_nothing():
    probe = "import sys; old = {*sys.modules}; import recalletta.hook; print(*{*sys.modules} - old)"
    loaded = set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"recalletta"}
    assert not loaded & {"json", "socket", "pathlib", "typing", "subprocess", "tomllib"}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_new_session_gets_the_history_that_start_prints(writer, home, machine, shop):
    printed = machine.run("start", cwd=shop).stdout
    assert "quokka-blue" in printed
    session = writer(home, shop)
    given = without_own_id(fire(machine, session, "start", source="startup")) + "\n"
    place, _, history = given.partition("\n\n")
    assert place == "<recalletta>\nProject: acme/shop · Branch: main"
    assert history == printed.partition("\n\n")[2]
    for source in ("resume", "fork"):
        assert fire(machine, session, "start", source=source) == ""


def test_a_start_that_the_agent_drops_comes_with_the_next_prompt(home, machine, shop):
    session = Gemini(home, shop)
    assert fire(machine, session, "start", source="clear") == ""
    assert "Recent sessions" in fire(machine, session, "prompt", prompt="hello")
    assert fire(machine, session, "prompt", prompt="hello") == ""


def test_after_compaction_a_session_gets_its_own_goal_and_decisions(home, machine, shop):
    session = Claude(home, shop).turn("Port the billing job", "I decided to keep the cron entry.")
    assert fire(machine, session, "pre-compact") == ""
    assert "Port the billing job" in machine.stored()
    own, _, past = fire(machine, session, "start", source="compact").partition("Recent sessions")
    assert "Goal: Port the billing job" in own
    assert "Decided: I decided to keep the cron entry." in own
    assert "quokka-blue" in past and "billing" not in past


def test_a_hint_comes_once_and_again_after_a_clear_or_a_compaction(home, machine, shop):
    session, past = Claude(home, shop), machine.sessions()[0]["id"][:8]
    hint = fire(machine, session, "prompt", prompt=QUESTION)
    assert "Worked on this before" in hint and past in hint and "quokka-blue" in hint
    assert fire(machine, session, "prompt", prompt=QUESTION) == ""
    assert past in fire(machine, Claude(home, shop), "prompt", prompt=QUESTION)
    for source in ("clear", "compact"):
        fire(machine, session, "start", source=source)
        assert fire(machine, session, "prompt", prompt=QUESTION) == hint


def test_a_session_is_never_recalled_to_itself(home, machine, shop):
    session = Claude(home, shop).turn("Tune the axolotl cache eviction policy")
    fire(machine, session, "turn-end")
    eventually(lambda: machine.found("axolotl"))
    assert fire(machine, session, "prompt", prompt="Tune the axolotl cache eviction policy") == ""
    assert "axolotl" not in fire(machine, session, "start")


def test_settings_are_read_afresh_from_the_environment_and_the_file(home, machine, shop):
    def told(**settings):
        env = {f"RECALLETTA_HOOK_{name.upper()}": value for name, value in settings.items()}
        session = Claude(home, shop)
        return [fire(machine, session, kind, env, prompt=QUESTION) for kind in ("start", "prompt")]

    assert list(map(bool, told(inject_context="false"))) == [False, False]
    assert list(map(bool, told(inject_prompt="false"))) == [True, False]
    assert list(map(bool, told(resume_hint="false"))) == [True, False]
    for plain, verbose in zip(told(), told(inject_style="verbose"), strict=True):
        for addition in ("\n# Memory", "Repository: example.com/acme/shop", "  Why: "):
            assert addition in verbose and addition not in plain
    machine.run("config", "set", "hook.inject_context", "false")
    assert told() == ["", ""]
    assert all(told(inject_context="true"))

    fire(machine, Claude(home, shop).turn("captured all the same"), "turn-end")
    eventually(lambda: "captured all the same" in machine.stored())


def test_nothing_is_injected_or_captured_while_paused_or_excluded(home, machine, shop):
    for restrict, lift in (
        (["pause"], ["unpause"]),
        (["exclude", shop], ["exclude", "--remove", shop]),
    ):
        machine.run(*restrict)
        session = Claude(home, shop).turn("off the record")
        for kind in ("start", "prompt", "pre-compact", "turn-end", "end"):
            assert fire(machine, session, kind, prompt=QUESTION) == ""
        machine.run(*lift)
        fire(machine, session.turn(f"after {lift[0]}"), "turn-end")
        eventually(lambda lift=lift: f"after {lift[0]}" in machine.stored())
    assert "off the record" not in machine.stored()


def test_a_subagent_gets_nothing(home, machine, shop):
    assert fire(machine, Claude(home, shop), "prompt", prompt=QUESTION, agent_id="a1") == ""


def test_what_is_written_after_the_last_hook_is_captured_too(home, machine):
    session = Claude(home, home)
    fire(machine, session, "prompt", prompt="not on disk yet")
    session.prompt("not on disk yet")
    eventually(lambda: machine.stored() == ["not on disk yet"])
    session.reply("and then the agent was killed")
    eventually(lambda: len(machine.stored()) == 2)
    assert machine.json("status")["watching"] == []


def test_the_end_of_a_session_brings_its_learnings_and_its_upload(home, machine, service):
    client = service.client(machine.log_in(service))
    machine.run("daemon", "start")
    session = Claude(home, home).turn("Speed up the build", "The root cause was a cold cache.")
    fire(machine, session, "end")
    eventually(lambda: client.get("/v1/sessions").json()["sessions"])
    eventually(lambda: "cold cache" in str(machine.sql("SELECT body FROM digests")))


def test_without_a_daemon_everything_works_and_no_process_is_left(home, machine):
    shop = machine.repository()
    fire(machine, Codex(home, shop).turn(FACT), "end", ALONE)
    assert machine.stored() == []
    assert machine.found("quokka", env=ALONE)
    # On a busy machine a hook may run out of time, which must only lose that one answer.
    eventually(lambda: "quokka-blue" in fire(machine, Claude(home, shop), "start", ALONE))
    eventually(lambda: fire(machine, Claude(home, shop), "prompt", ALONE, prompt=QUESTION))
    session = Gemini(home, shop).turn("saved by the hook itself")
    eventually(
        lambda: (
            not fire(machine, session, "turn-end", ALONE)
            and "saved by the hook itself" in machine.stored()
        )
    )
    assert machine.daemons() == []


def test_notify_captures_and_runs_the_notifier_that_it_replaced(home, machine):
    (home / ".codex").mkdir()
    machine.run("init", "--yes", "--no-monitor")
    session = Codex(home, home).turn("an old codex")
    event = json.dumps({"type": "agent-turn-complete", "thread-id": session.id, "cwd": str(home)})
    earlier = ["sh", "-c", 'printf %s "$1" > heard', "--data-dir"]
    machine.run("codex", "--notify", *earlier, event, program="recalletta-hook")
    eventually(lambda: "an old codex" in machine.stored())
    eventually(lambda: (home / "heard").exists() and (home / "heard").read_text() == event)


def test_every_recorded_payload_is_taken_without_a_fault(machine, shop):
    samples = sorted((SAMPLES / "hooks").glob("*.json"))
    for sample in samples:
        agent = sample.name.partition("-")[0]
        machine.run(agent, program="recalletta-hook", stdin=sample.read_text())
    stats = machine.json("hook", "stats")
    assert (stats["runs"], stats["errors"]) == (len(samples), 0)


def test_stats_count_runs_characters_and_faults(home, machine, shop):
    assert machine.json("hook", "stats")["runs"] == 0
    context = fire(machine, Claude(home, shop), "start")
    machine.run("gemini", program="recalletta-hook", stdin="{broken")
    claude = machine.json("hook", "stats", "--agent", "claude")
    assert (claude["runs"], claude["characters_injected"]) == (1, len(context))
    assert 0 < claude["latency_ms"]["p50"] <= claude["latency_ms"]["p99"]
    assert claude["last_success_at"].startswith("20")
    assert [(e["agent"], e["event"]) for e in claude["events"]] == [("claude", "start")]
    gemini = machine.json("hook", "stats", "--agent", "gemini")
    assert (gemini["errors"], gemini["last_success_at"]) == (1, None)
    assert "Last error: its input was not a JSON object" in machine.run("hook", "stats").stdout


def test_a_rule_repeated_in_what_may_be_a_fork_is_left_to_its_transcript(home, machine, shop):
    first, fork = Claude(home, shop).turn("Hello"), Claude(home, shop)
    fire(machine, fork, "start", source="fork")
    fire(machine, fork, "prompt", prompt="Always use pnpm")
    fire(machine, first, "prompt", prompt="Don't use npm, use pnpm")
    (rule,) = eventually(lambda: machine.json("list", cwd=shop))
    assert (rule["status"], len(rule["evidence"])) == ("candidate", 1)


def test_a_whole_session_changes_no_file_of_the_repository_and_leaves_no_key(home, machine, shop):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in [shop, *shop.rglob("*")]}

    prompt = f"Always deploy with ghp_{'zebrafish7' * 3}abcdef. Never use npm."
    before, session = snapshot(), Claude(home, shop).turn(prompt).edit("README.md")
    for kind in ("start", "prompt", "pre-compact", "turn-end", "end"):
        fire(machine, session, kind, prompt=prompt)
    eventually(lambda: machine.sql("SELECT 1 FROM rules") and machine.found("deploy"))
    machine.run("daemon", "stop")
    assert snapshot() == before
    assert machine.traces("zebrafish7") == []
