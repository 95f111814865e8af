"""The folder lists, and the file that holds them."""

import shutil
import subprocess

import pytest

from recalletta import config
from recalletta.errors import RecallettaError
from tests.support import hosts
from tests.support.commands import data, refused, run
from tests.support.invokers import AGENT, below
from tests.support.machine import Machine
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


def is_captured(memory, home, folder):
    return bool(memory.take(Claude(home, folder).turn("Feed the quokka")))


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("~/work/*", "work/acme/src", "workshop/acme"),
        ("~/work/client-?", "work/Client-A", "work/client-ab"),
        ("~/work/*/secret", "work/acme/secret/deep", "work/acme/other/secret"),
        ("~/**/nda", "a/b/nda/src", "a/b/panda"),
        ("**/nda", "nda", "ndas"),
        ("work/[ab]*", "work/acme", "work/zeta"),
    ],
)
def test_a_pattern_excludes_what_it_matches(home, memory, pattern, inside, outside):
    assert "Nothing matches" in run("exclude", pattern).stderr
    (home / inside).mkdir(parents=True)
    assert "Nothing matches" not in run("exclude", pattern).stderr
    assert not is_captured(memory, home, home / inside)
    assert is_captured(memory, home, home / outside)
    run("exclude", "--remove", pattern)
    assert is_captured(memory, home, home / inside)


def test_a_folder_with_brackets_in_its_name_is_no_pattern(home, memory):
    (home / "[id]").mkdir()
    assert run("exclude", "[id]").stderr == ""
    assert not is_captured(memory, home, home / "[id]/page")


@pytest.mark.parametrize("entry", ["~/clients", "~/clients/*"])
@pytest.mark.parametrize("reported", ["clients/acme/app", "elsewhere/app/src"])
def test_a_link_out_of_an_excluded_folder_is_excluded(home, memory, entry, reported):
    (home / "clients/acme").mkdir(parents=True)
    (home / "elsewhere/app/src").mkdir(parents=True)
    run("exclude", entry)
    (home / "clients/acme/app").symlink_to(home / "elsewhere/app")
    (home / "clients/acme/home").symlink_to(home)
    assert not is_captured(memory, home, home / reported)
    assert is_captured(memory, home, home / "elsewhere/other")


@pytest.mark.parametrize("is_hand_written", [False, True])
def test_exclusions_follow_a_home_folder_that_moves(tmp_path, is_hand_written):
    before = Machine(tmp_path / "before")
    (before.home / "clients").mkdir()
    before.run("exclude", "~/clients")
    if is_hand_written:  # as 0.1.0 saved it too
        (before.data / "config.toml").write_text(f'capture.exclude = ["{before.home}/clients"]')
    Claude(before.home, before.home / "clients", at="2026-01-01T00:00:00Z").turn("Old quokka")
    before.run("status")
    after = Machine(shutil.move(before.home, tmp_path / "after"))
    Claude(after.home, after.home / "clients/acme").turn("New quokka")
    Claude(after.home, after.home / "shop").turn("Wombat")
    after.run("import")
    assert [session["title"] for session in after.sessions()] == ["Wombat"]


@pytest.mark.parametrize("writer", [hosts.Cursor, hosts.Antigravity])
@pytest.mark.parametrize("setting", ["exclude", "local-only"])
def test_a_prompt_beside_a_private_folder_reaches_no_provider(machine, writer, setting):
    shop, vault = machine.repository("shop"), machine.repository("vault")
    private = (
        ["exclude", vault] if setting == "exclude" else ["project", "set", vault, "--local-only"]
    )
    machine.run(*private)
    for folders, word in (([shop], "wombat"), ([shop, vault], "quokka")):
        prompt, folders = f"Nunca uses {word}, usa siempre pnpm.", [*map(str, folders)]
        session = writer(machine.home, shop).prompt(prompt)
        if writer is hosts.Cursor:
            payload = session.payload("beforeSubmitPrompt", prompt=prompt, workspace_roots=folders)
            hosts.hook(machine, "cursor", payload)
        else:
            payload = session.payload(workspacePaths=folders, invocationNum=0)
            for _ in ("start", "prompt"):
                hosts.hook(machine, "antigravity", payload, "--event", "PreInvocation")
        assert len(machine.json("maintenance", "dispatch", "--dry-run")["tasks"]) == 1
    assert bool(machine.sql("SELECT 1 FROM tasks WHERE subject LIKE '%quokka%'")) == (
        setting == "local-only"
    )


def test_excluding_a_second_folder_holds_back_what_was_queued(machine, memory, uploaded):
    shop, vault = machine.repository("shop"), machine.repository("vault")
    session = hosts.Cursor(machine.home, shop).turn("Nunca uses quokka, usa siempre pnpm.")
    hosts.hook(machine, "cursor", session.payload("stop", workspace_roots=[str(shop), str(vault)]))
    assert memory.texts(session.id)
    run("exclude", vault)
    assert data("maintenance", "dispatch", "--dry-run")["tasks"] == []
    assert "quokka" not in uploaded()


@pytest.mark.parametrize(
    "text",
    [
        "[capture]\nexcludes = ['~/clients']",
        "[capture]\nignore = ['~/clients']",
        "[captrue]\nexclude = ['~/clients']",
        "exclude = ['~/clients']",
        "[start]\nbudget = 900\nexclude = ['~/clients']",
        "[privacy]\nfolders = ['~/clients']",
        "[redact]\npattern = ['acme-[0-9]+']",
        "[redaction]\npatterns = ['acme-[0-9]+']",
        "[project]\nlocal_only = true",
        "[llm]\ncapture_disable = true",
    ],
)
def test_a_misspelt_privacy_key_stops_capture(home, memory, text):
    config.path().write_text(text)
    with pytest.raises(RecallettaError, match="Nothing is captured"):
        is_captured(memory, home, home / "clients")


def test_any_other_unknown_key_does_not(home, memory):
    config.path().write_text("colour = 'red'\n[start]\nbugdet = 900\n[future]\nprojector = 1")
    assert is_captured(memory, home, home)


def test_commands_that_run_at_once_lose_no_setting(machine):
    folders = [str(machine.home / f"client{number}") for number in range(6)]
    commands = [*(["exclude", folder] for folder in folders), ["config", "set", "port", "1"]]
    running = [
        subprocess.Popen([*machine.command("recalletta"), *words], env=machine.environment())
        for words in commands
    ]
    assert [process.wait() for process in running] == [0] * len(commands)
    assert sorted(machine.json("exclude", "--list")) == folders
    assert machine.json("config", "get", "port") == 1


@pytest.mark.parametrize(("codec", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_saving_a_setting_keeps_the_comments(memory, codec, newline):
    text = """# Mine
start.budget = 900  # short

[Capture]
# Under NDA
Exclude = [
    "~/acme",  # until June
    "~/gone",
]
"""
    config.path().write_bytes(text.replace("\n", newline).encode(codec))
    run("exclude", "~/zeta")
    run("exclude", "--remove", "~/gone")
    run("config", "set", "start.budget", 700)
    run("config", "set", "capture.subagents", "no")
    expected = text.replace("900", "700").replace("gone", "zeta") + "subagents = false\n"
    assert config.path().read_bytes() == expected.replace("\n", newline).encode(codec)


LOOSENING = [
    ["exclude", "--remove", "~/clients"],
    ["config", "set", "capture.exclude", "[]"],
    ["config", "set", "capture.only", "~/src", "~/more"],
    ["config", "set", "capture.only", "[]"],
    ["config", "set", "capture.subagents", "true"],
    ["config", "set", "redact.patterns", "[]"],
    ["config", "set", "maintenance.provider", "openai"],
    ["config", "set", "maintenance.openai_endpoint", "http://127.0.0.1:9"],
    ["config", "set", "maintenance.retention_days", "1"],
    ["maintenance", "credentials", "set", "openai"],
    ["unpause"],
    ["pause", "--for", "1m"],
]


@pytest.mark.parametrize("command", LOOSENING, ids=" ".join)
def test_an_agent_can_tighten_privacy_but_not_loosen_it(memory, monkeypatch, command):
    monkeypatch.setenv(*next(iter(AGENT.items())))
    run("exclude", "~/clients")
    run("config", "set", "capture.only", "~/src")
    run("config", "set", "capture.subagents", "false")
    run("config", "set", "redact.patterns", "acme-[0-9]+")
    run("config", "set", "start.budget", "900")
    run("pause")
    before = config.path().read_bytes()
    assert "Only the user can" in refused(*command)
    assert config.path().read_bytes() == before
    assert data("status")["paused"] and not data("status")["paused_until"]


def test_a_refusal_names_the_command_and_a_person_in_an_editor_can_confirm_it(machine):
    machine.run("exclude", "~/big co")
    removal = "exclude", "--remove", "~/big co"
    assert (
        "recalletta exclude --remove '~/big co'" in machine.run(*removal, env=AGENT, code=1).stderr
    )
    assert below(machine, "gemini", *removal)[0] == 1
    assert below(machine, "cursor", *removal, typed="n\n")[0] == 1
    assert machine.json("exclude", "--list")
    assert below(machine, "cursor", *removal, typed="y\n")[0] == 0
    assert machine.json("exclude", "--list") == []


def test_an_editors_terminal_is_the_users_unless_its_agent_runs_there(machine):
    vault = machine.repository("vault")
    Claude(machine.home, vault).turn("Feed the quokka")
    machine.run("import")
    machine.run("project", "set", vault, "--local-only")
    search = "cursor", "search", "feed"
    assert "quokka" in below(machine, *search, typed="")[1]
    assert "quokka" not in below(machine, *search, typed="", env={"CURSOR_AGENT": "1"})[1]
    assert "quokka" not in below(machine, *search)[1]
    assert "quokka" not in below(machine, "gemini", "search", "feed", typed="")[1]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ('[capture]\nexclude = ["/clients", "notes"]\n', ("exclude", "/new")),
        ("[capture.exclude]\n", ("exclude", "/new")),
        ("capture = false\n", ("config", "set", "capture.subagents", "false")),
    ],
)
def test_a_change_that_would_damage_the_file_is_refused(text, command):
    config.path().parent.mkdir(parents=True, exist_ok=True)
    config.path().write_text(text)
    assert "config.toml" in refused(*command)
    assert config.path().read_text() == text


def test_an_agent_cannot_replace_a_faulty_list(memory, monkeypatch):
    config.path().write_text("capture.exclude = ['~/clients', 'relative']")
    monkeypatch.setenv(*next(iter(AGENT.items())))
    assert "Only the user" in refused("config", "set", "capture.exclude", "~/other")


def test_an_excluded_folder_stays_excluded_when_it_is_renamed(home, memory):
    (home / "clients/acme").mkdir(parents=True)
    run("exclude", "~/clients")
    (home / "clients").rename(home / "customers")
    (home / "shop").mkdir()
    assert not is_captured(memory, home, home / "customers/acme")
    assert is_captured(memory, home, home / "shop")
    run("exclude", "--remove", "~/clients")
    assert is_captured(memory, home, home / "customers/acme")
