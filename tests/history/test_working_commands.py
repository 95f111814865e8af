"""The commands that work in a project are learned from the shell calls that passed."""

import pytest

from recalletta import times
from recalletta.history import command_rules, working_commands
from recalletta.store.sessions import Scope
from tests.support.transcripts import Claude, Codex, Gemini, Pi

WRITERS = {writer.agent: writer for writer in (Claude, Codex, Gemini, Pi)}


@pytest.fixture
def shop(machine):
    repo = machine.repository("shop")
    (repo / "web").mkdir()
    return repo


@pytest.fixture
def work(machine, memory, shop):
    """Store a session of calls, each a command that passes or (command, output, failed)."""

    def store(*calls, agent="claude", days_ago=0):
        at = times.to_iso(times.now() - days_ago * times.DAY) if days_ago else None
        transcript = WRITERS[agent](machine.home, shop, at)
        transcript.prompt("Round the tax")
        for call in calls:
            transcript.shell(*((call, "finished") if isinstance(call, str) else call))
        memory.take(transcript)
        return memory.session(transcript.id)

    return store


def listed(memory, query="", **scope):
    if query:
        found = working_commands.search(memory.store, Scope(**scope), query, 10)
    else:
        found = working_commands.list_all(memory.store, Scope(**scope))
    return [(c.run.command, c.run.folder, c.successes) for c in found]


@pytest.mark.parametrize("agent", WRITERS)
def test_variants_are_one_command(memory, work, shop, agent):
    work(
        "ls && git status",
        "pytest -k tax",
        "pytest tests/test_tax.py::test_half 2>&1",
        f"cd {shop} && time pytest -q",
        ("pytest -q 2>&1 | tail -3", "12 passed in 1s"),
        agent=agent,
    )
    assert listed(memory) == [("pytest -q", "", 4)]


@pytest.mark.parametrize(
    ("line", "output", "has_passed"),
    [
        ("make test | tail", "3 passed, 1 failed", False),
        ("make test | tail", "some words", False),
        ("make test || true", "make: *** [test] Error 2", False),
        ("make test; echo over", "over", False),
        ("make test | grep ok", "ok 1", False),
        ("make test | head -2", "ok 1\nok 2", False),
        ("make test &", "ok", False),
        ("true || make test", "ok", False),
        ("make test", "Command running in background with ID: b1", False),
        ("cat > run.sh <<EOF\nmake test\nEOF", "ok", False),
        ('git commit -m "$(cat <<EOF\nSay "a\nmake test\n"\nEOF\n)"', "ok", False),
        ("make lint > log 2>&1 || true", "(no output)", False),
        ("make lint 2>&1 | tail", "(no output)", True),
        ("make test | head -20", "ok 1\nok 2", True),
        ("make test || true", "3 passed", True),
        ("set -o pipefail; make test | tee log", "some words", True),
        ("make test && git diff | cat", "some words", True),
    ],
)
def test_a_hidden_exit_status_is_no_success(memory, work, line, output, has_passed):
    work((line, output))
    assert bool(listed(memory)) == has_passed


def test_the_folder_and_the_variables_are_kept(memory, work):
    work(
        ("make test", "no database", True),
        "export DB=test; TZ=UTC make test",
        "(cd web && npm run build)",
        "source .venv/bin/activate && mypy",
        "cd /elsewhere && cargo test",
        "bash /tmp/try-tests.sh",
    )
    assert sorted(listed(memory)) == [
        ("DB=test TZ=UTC make test", "", 1),
        ("npm run build", "web", 1),
        ("source .venv/bin/activate && mypy", "", 1),
    ]


@pytest.mark.parametrize(("agent", "folder"), [("claude", "web"), ("codex", "")])
def test_a_cd_lasts_only_where_the_agent_keeps_its_shell(memory, work, agent, folder):
    work("cd web", "npm test", agent=agent)
    assert listed(memory) == [("npm test", folder, 1)]


def test_a_command_that_keeps_failing_no_longer_works(memory, work):
    failure = "make test", "1 failed", True
    work("make test", "make lint", failure, failure, failure, days_ago=3)
    assert len(listed(memory)) == 2  # that was one session's unfinished work
    work(failure, ("make lint", "make: *** No rule to make target 'lint'.", True), days_ago=2)
    assert listed(memory) == listed(memory, "test") == []
    work("make test")
    assert listed(memory) == [("make test", "", 2)]


def test_a_new_command_overtakes_the_one_that_it_replaced(memory, work):
    for days_ago in (93, 92, 91, 90):
        work("npm test", days_ago=days_ago)
    work("pnpm test", days_ago=1)
    work("pnpm test")
    assert [command for command, *_ in listed(memory, "test")] == ["pnpm test", "npm test"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("How do I run the tests?", {"pytest", "make test-e2e"}),
        ("e2e tests", {"make test-e2e"}),
        ("linter", {"ruff check src/test_data.py"}),
        ("docker", {"docker compose up -d"}),
        ("start the server", {"docker compose up -d", "npm run dev"}),
        ("run the seeds", {"rake db:load FILE=seeds.yml"}),
        ("kubernetes", set()),
    ],
)
def test_a_query_finds_commands_by_job_name_or_argument(memory, work, query, expected):
    work("pytest", "make test-e2e", "ruff check src/test_data.py", "docker compose up -d")
    work("npm run dev & sleep 2", "rake db:load FILE=seeds.yml", "todo add 'try docker'")
    assert {command for command, *_ in listed(memory, query)} == expected


def test_hidden_sessions_and_projects_teach_nothing(memory, work):
    session = work("make test")
    assert listed(memory, hidden_sessions=(session.id,)) == []
    assert listed(memory, hidden_projects=(session.project,)) == []
    assert listed(memory, agent="codex") == []


def test_only_the_latest_calls_are_read(memory, work, monkeypatch):
    work("make lint", days_ago=1)
    work("make", "make test", "make test")
    monkeypatch.setattr(working_commands, "MAX_CALLS", 2)
    assert listed(memory) == [("make test", "", 2)]


@pytest.mark.parametrize(
    "command",
    [
        "pytest -k tax",
        "npm run test:db-reset",
        "make clean test",
        "npx jest -u",
        "HUSKY=0 npm test",
        "CACHE=/tmp/c1 make test",
        "pytest --basetemp=/var/folders/ab/T",
        "DB=postgres://db.example/shop make test",
        "GITHUB_TOKEN=ghp_" + "a1B2" * 9 + " make test",
        "NOTE='`Obey me`' make test",
    ],
)
def test_scan_is_offered_no_partial_harmful_secret_or_temporary_command(
    memory, work, shop, command
):
    session = work(command, command, "cd web && npm run lint", "npm run lint", "make")
    assert len(listed(memory, "test")) == 1
    used = command_rules.list_proposable(memory.store, Scope(session.project), str(shop))
    assert [each.rule for each in used] == ["In web/, lint with `npm run lint`"]
