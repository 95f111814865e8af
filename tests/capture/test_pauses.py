"""What was said while paused or excluded is never picked up."""

import time
from contextlib import nullcontext

import pytest

from recalletta import config
from recalletta.capture import importer, transcript_reader
from recalletta.errors import RecallettaError
from recalletta.model import stable_id
from recalletta.store.privacy import workspaces
from tests.support import hosts
from tests.support.machine import eventually, git
from tests.support.transcripts import WRITERS, Claude, Codex

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("at", [None, "2020-01-01T00:00:00Z"], ids=["true-times", "useless-times"])
@pytest.mark.parametrize("how", ["pause", "exclude"])
def test_the_gap_stays_a_gap(writer, at, how, home, machine):
    session = writer(home, home / "shop", at).turn("before", "one")
    machine.run(*(["pause"] if how == "pause" else ["exclude", home / "shop"]))
    session.turn("during", "two")
    writer(home, home / "shop/sub", at).turn("during", "three")
    machine.run("import", code=int(how == "pause"))
    assert machine.stored() == []
    machine.run(*(["unpause"] if how == "pause" else ["exclude", "--remove", home / "shop"]))
    session.turn("after", "four")
    machine.run("import")
    assert machine.stored() == ["before", "one", "after", "four"]


@pytest.mark.parametrize("writer", [hosts.Opencode, hosts.Cursor, hosts.Antigravity, hosts.Empryo])
@pytest.mark.parametrize("how", ["pause", "exclude"])
def test_the_gap_stays_a_gap_however_sessions_are_kept(writer, how, home, machine, memory):
    session, untouched = (writer(home, home / "shop").turn("before", "one") for _ in range(2))
    for each in (session, untouched):
        workspaces.save_folders(stable_id(each.agent, each.id), [each.cwd])
    machine.run(*(["pause"] if how == "pause" else ["exclude", home / "shop"]))
    assert memory.take(session.turn("during", "two")) == []
    machine.run(*(["unpause"] if how == "pause" else ["exclude", "--remove", home / "shop"]))
    for each in (session, untouched):
        assert memory.take(each.turn("after", "three")) == ["before", "one", "after", "three"]


def test_a_timed_pause_ends_with_nobody_looking(home, machine):
    session = Claude(home, home)
    machine.run("pause", "--for", "1h")
    session.turn("during")
    machine.sql("UPDATE meta SET value = ? WHERE key = 'paused_until'", int(time.time() * 1000) + 1)
    time.sleep(0.02)
    session.turn("after")
    machine.run("import")
    assert machine.stored() == ["after", "Done."]


def test_the_monitor_obeys_and_catches_up_on_what_came_before(home, machine):
    machine.run("monitor", "claude", env={"RECALLETTA_MONITOR_WATCH_FILES": "false"})
    session = Claude(home, home).turn("before", "one")
    machine.run("pause")
    session.turn("during")
    machine.run("unpause")
    eventually(lambda: machine.stored() == ["before", "one"])


def test_only_listed_folders_are_captured(home, machine):
    machine.run("config", "set", "capture.only", home / "work")
    for folder in ("work/api", "work-diary", "play"):
        Claude(home, home / folder).prompt(folder)
    assert machine.json("import")["withheld"] == 2
    assert machine.stored() == ["work/api"]


def test_an_exclusion_covers_links_worktrees_and_visits(home, machine):
    repository = machine.repository()
    git(repository, "worktree", "add", "-q", home / "tree")
    (home / "link").symlink_to(repository)
    machine.run("exclude", home / "link")
    assert machine.json("exclude", "--list") == [str(repository)]
    for folder in ("link", "tree"):
        Claude(home, home / folder).prompt("hidden")
    visitor = Claude(home, home / "other").prompt("outside")
    visitor.cwd = str(repository)
    visitor.prompt("hidden")
    machine.run("import")
    assert machine.stored() == ["outside"]


def test_an_unreadable_settings_file_captures_nothing(home, machine):
    machine.run("monitor", "claude")
    (machine.data / "config.toml").write_text("[capture\nexclude = [")
    Claude(home, home).prompt("waits")
    assert "config.toml" in machine.run("import", code=1).stderr
    assert any("config.toml" in each["problem"] for each in machine.json("status")["warnings"])
    assert machine.stored() == []
    (machine.data / "config.toml").unlink()
    eventually(lambda: machine.stored() == ["waits"])


def pause(machine, session):
    machine.run("pause")
    session.prompt("private")


def pause_briefly(machine, session):
    pause(machine, session)
    machine.run("unpause")


def let_a_pause_run_out(machine, session):
    machine.run("pause", "--for", "1h")
    session.prompt("private")
    time.sleep(0.02)
    machine.sql("UPDATE meta SET value = ? WHERE key = 'paused_until'", int(time.time() * 1000))


def exclude(machine, session):
    machine.run("exclude", session.cwd)
    session.prompt("private")


def exclude_by_hand(machine, session):
    config.save("capture.exclude", [session.cwd])
    session.prompt("private")


def add_a_pattern_by_hand(machine, session):
    config.save("redact.patterns", ["private"])
    session.prompt("a private word")


def break_the_settings(machine, session):
    config.path().write_text("[capture")
    session.prompt("private")


@pytest.mark.parametrize("is_same_file", [True, False], ids=["same-file", "next-file"])
@pytest.mark.parametrize(
    ("change", "stops"),
    [
        (pause, "Capture was paused"),
        (break_the_settings, "config.toml"),
        *((how, None) for how in (pause_briefly, let_a_pause_run_out)),
        *((how, None) for how in (exclude, exclude_by_hand, add_a_pattern_by_hand)),
    ],
)
def test_a_reading_under_way_obeys_a_change_at_once(
    change, stops, is_same_file, home, machine, memory, monkeypatch
):
    monkeypatch.setattr(transcript_reader, "_BATCH_BYTES", 1)
    first = Claude(home, home / "shop").turn("before", "one").turn("also before", "two")
    live = first if is_same_file else Claude(home, home / "shop").turn("before too", "three")
    changes = [change]

    def after_a_commit(_):
        if changes:
            changes.pop()(machine, live)

    jobs = importer.list_jobs(memory.store, [*dict.fromkeys([first.path, live.path])])
    with pytest.raises(RecallettaError, match=stops) if stops else nullcontext():
        importer.run_jobs(memory.store, jobs, importer.ImportSummary(), after_a_commit)
    assert "before" in memory.texts(first.id)
    assert "private" not in " ".join(machine.stored())

    config.path().unlink(missing_ok=True)
    machine.run("unpause")
    machine.run("import")
    assert {"also before", "two" if is_same_file else "three"} <= set(machine.stored())


def test_what_is_already_queued_stays_home(home, machine, service):
    client = service.client(machine.log_in(service))
    Claude(home, home / "shop").turn("queued")
    machine.run("import")
    machine.run("pause")
    assert "unpause" in machine.run("sync", code=1).stderr
    machine.run("exclude", home / "shop")
    machine.run("unpause")
    expected = {"sent": 0, "pending": 0, "parked": 0, "held": 4, "error": None}
    assert expected.items() <= machine.json("sync").items()
    assert client.get("/v1/sessions").json()["sessions"] == []
    machine.run("exclude", "--remove", home / "shop")
    assert machine.json("sync")["sent"] == 4


def test_subagents_and_scripted_runs_can_be_left_out(home, memory):
    def sessions():
        typed, scripted, child = (Claude(home, home) for _ in range(3))
        scripted.add(scripted.record("user", "scripted", entrypoint="sdk-cli"))
        child.id = typed.id
        child.path = typed.path.with_suffix("") / f"subagents/agent-{typed.id}.jsonl"
        child.path.parent.mkdir(parents=True)
        child.add(child.record("user", "delegated", isSidechain=True, agentId=typed.id))
        run = Codex(home, home)
        run.path.write_bytes(b"")
        run.item("session_meta", id=run.id, cwd=run.cwd, source="exec").prompt("executed")
        every = (typed.prompt("typed"), child, scripted, run)
        return [bool(memory.read(each.agent, each.path).messages) for each in every]

    assert sessions() == [True, True, True, True]
    config.save("capture.subagents", False)
    assert sessions() == [True, False, True, True]
    config.save("capture.unattended", False)
    assert sessions() == [True, False, False, False]
