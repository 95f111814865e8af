import random
from datetime import UTC, datetime

import pytest

from recalletta.history import command_steps, error_lines, past_fixes
from recalletta.store import message_positions
from recalletta.store.sessions import Scope
from tests.support.transcripts import Claude, Codex, Gemini, Pi

NO_YAML = """Traceback (most recent call last):
  File "/home/ann/shop/load.py", line 3, in <module>
    import yaml
ModuleNotFoundError: No module named 'yaml'"""
NO_LEDGER = "error: the ledger schema is out of date"
UNUSED_EXPORT = "src/{}.py:{}:1: F401 imported but unused"


@pytest.fixture
def begin(home):
    def begin(day=5, writer=Claude):
        return writer(home, home, at=f"2026-03-{day:02}T12:00:00.000Z").prompt("Load the prices")

    return begin


@pytest.fixture
def ask(memory):
    def ask(past, command, output, **scope):
        for transcript in past if isinstance(past, list) else [past]:
            memory.take(transcript)
        memory.index.update(memory.store)
        return past_fixes.find(memory.store, memory.index, Scope(**scope), command, output)

    return ask


def fix_by(session, command, error, *fixes):
    session.shell(command, error, failed=True)
    for fix in fixes:
        session.shell(fix, "Done")
    return session.shell(command, "Finished")


@pytest.mark.parametrize("writer", [Claude, Codex, Gemini, Pi])
def test_a_fix_says_what_when_and_who(begin, ask, memory, writer):
    past = fix_by(begin(5, writer), "python load.py", NO_YAML, "ls", "pip install pyyaml")
    live = "Exit code 1\n" + NO_YAML.replace("/home/ann", "/srv").replace("line 3", "line 9")
    hint = ask(past, "cd /srv/shop && python report.py 2>&1", live)
    assert hint.lines == [
        f"On 2026-03-05, {writer.agent} ran `python load.py` and got: "
        "ModuleNotFoundError: No module named 'yaml'",
        "The same command passed after running `pip install pyyaml`.",
    ]
    by_position = dict(message_positions.iter_all(memory.store, hint.session.id))
    assert "No module named" in by_position[hint.position].text
    assert ask(past, "python load.py", NO_YAML.replace("yaml", "toml")) is None


@pytest.mark.parametrize(
    ("stored", "live"),
    [
        (NO_LEDGER, f"Output: {NO_LEDGER}\nError: (none)\nExit Code: 2\nProcess Group PGID: 71"),
        (NO_LEDGER, f"Wall time: 1 seconds\nProcess exited with code 1\nOutput:\n{NO_LEDGER}"),
        (NO_LEDGER, f"\x1b[31m{NO_LEDGER}\x1b[0m\r\n"),
        (NO_LEDGER, "compiling\n" * 20_000 + NO_LEDGER),
        ("zsh:1: command not found: protoc", "/bin/sh: 4: protoc: not found"),
        (
            "fatal: /tmp/a1/db.lock is locked by process 411 (run 9f3a77c1)",
            "fatal: /var/b2/db.lock is locked by process 87 (run 02bc5d1e)",
        ),
        ("pricer: licence handshake lost", "Exit code 3\npricer: licence handshake lost"),
        (
            "a.c:1:9: fatal error: zlib.h: No such file",
            "b.c:7:9: fatal error: zlib.h: No such file",
        ),
        ("api.go:3:1: undefined: pb.Order", "store/db.go:88:2: undefined: pb.Order"),
    ],
    ids=lambda text: text[-20:],
)
def test_an_error_is_known_in_another_form(begin, ask, stored, live):
    hint = ask(fix_by(begin(), "make all", stored, "./bootstrap"), "make all", live)
    assert "`./bootstrap`" in hint.lines[1]


def test_servers_on_different_ports_are_different_errors(begin, ask):
    error = "Error: connect ECONNREFUSED 127.0.0.1:5432"
    past = fix_by(begin(), "npm start", error, "docker compose up -d db")
    assert ask(past, "npm start", error)
    assert ask(past, "npm start", error.replace("5432", "6379")) is None


def test_an_edit_is_quoted_with_the_agents_explanation(begin, ask):
    error = "RuntimeError: PRICE_REGION is not set\n1 failed in 0.2s"
    past = begin().shell("pytest -q", error, failed=True)
    past.reply("The loader needs a price region in the test settings.")
    past.edit("pytest.env", "PRICE_REGION=eu-west").shell("pytest -q", "4 passed")
    assert ask(past, "pytest tests/test_load.py", error).lines[1:] == [
        "The same command passed after editing pytest.env (adding `PRICE_REGION=eu-west`).",
        'The agent said then: "The loader needs a price region in the test settings."',
    ]


@pytest.mark.parametrize(
    ("failed", "error", "passed", "live"),
    [
        ("tool sync 7 --dry", "unknown flag: --dry", "tool sync 7 --plan", "tool sync 9 --dry"),
        ("make -C a b -j", "error: cache is locked", "make -C a b", "make -C a b -j"),
        ("python a.py", "bash: python: command not found", "python3 a.py", "python b.py"),
        ("pytest", "bash: pytest: command not found", "uv run pytest", "pytest tests"),
        ("make docs", "error: unsupported locale", "LC_ALL=C make docs", "make docs"),
        ("make docs", "error: unsupported locale", "export LC_ALL=C && make docs", "make docs"),
        ("npm ci", "npm error unable to resolve tree", "npm ci --legacy-peer-deps", "npm ci"),
        ("npm ci", "npm error lockfile is missing here", "cd web && npm ci", "npm ci"),
        ("curl x/y?a=1", "zsh:1: no matches found: x/y?a=1", "curl 'x/y?a=1'", "curl x/z?b=2"),
    ],
)
def test_a_changed_command_is_a_fix(begin, ask, failed, error, passed, live):
    past = begin().shell(failed, error, failed=True).shell(passed, "Finished")
    assert ask(past, live, error).lines[1] == f"This worked instead: `{passed}`"
    assert ask(past, "other-tool", error) is None


def test_a_change_that_the_command_has_already_is_no_fix(begin, ask):
    past = begin().shell("make db", NO_LEDGER, failed=True).shell("make db --force", "Finished")
    assert ask(past, "make db --force", NO_LEDGER) is None


@pytest.mark.parametrize(
    ("said", "is_fix"), [("I started the VPN, go on", True), ("Please try that again", False)]
)
def test_what_the_user_did_is_a_fix(begin, ask, said, is_fix):
    error = "fatal: unable to reach the package mirror"
    past = begin().shell("make deps", error, failed=True).prompt(said).shell("make deps", "Done")
    hint = ask(past, "make deps", error)
    assert (hint and hint.lines[1]) == (
        f'The same command passed after the user said: "{said}"' if is_fix else None
    )


@pytest.mark.parametrize(
    "error",
    [
        "FAILED tests/test_a.py::test_total - assert 3 == 4\n1 failed, 2 passed in 0.1s",
        "--- FAIL: TestTotal (0.00s)\n    a_test.go:9: got 3, want 4\nFAIL",
        "cat: prices.csv: No such file or directory",
        "Command timed out after 2m 0s",
        "Exit code 1",
        "",
        "make: *** [Makefile:4: all] Error 2",
        "CONFLICT (content): Merge conflict in a.py\nAutomatic merge failed; fix conflicts",
    ],
)
def test_a_generic_failure_gets_silence(begin, ask, error):
    assert ask(fix_by(begin(), "make all", error, "./bootstrap"), "make all", error) is None


@pytest.mark.parametrize(
    "error",
    [
        "load.go:4:2: undefined: errors",
        "NameError: name 'total' is not defined",
        "load.ts(4,2): error TS2304: Cannot find name 'total'.",
    ],
)
def test_a_slip_in_new_code_gets_silence(begin, ask, error):
    edited = begin(1).shell("make", error, failed=True).edit("load.go").shell("make", "Done")
    by_shell = fix_by(begin(2), "make", error, "sed -i s/a/b/ load.go")
    assert ask([edited, by_shell], "make", error) is None


def test_what_merely_came_next_is_no_fix(begin, ask):
    never_passed = begin(1).shell("make db", NO_LEDGER, failed=True).shell("make docs", "Done")
    retried = fix_by(begin(2), "make db", NO_LEDGER, "git status", "cat Makefile", "npm test")
    too_many = fix_by(begin(3), "make db", NO_LEDGER, "./one", "./two", "./three")
    piped = begin(4).shell("make db", NO_LEDGER, failed=True).shell("./one", "Done")
    piped.shell("make db | tail", NO_LEDGER)
    assert ask([never_passed, retried, too_many, piped], "make db", NO_LEDGER) is None


def test_only_the_change_that_ended_the_error_counts(begin, ask):
    past = begin().shell("make db", NO_LEDGER, failed=True).shell("./in-vain", "Done")
    past.shell("make db", NO_LEDGER, failed=True).shell("./migrate", "Done")
    fix_by(past, "make db", "error: the seed data is invalid", "./reseed")
    assert ask(past, "make db", NO_LEDGER).lines[1].endswith("after running `./migrate`.")


def test_a_fix_for_one_file_is_not_offered_for_another(begin, ask):
    error = "bash: bin/{}: Permission denied"
    past = fix_by(begin(), "bin/load", error.format("load"), "chmod +x bin/load")
    assert ask(past, "./bin/load", error.format("load"))
    assert ask(past, "./bin/dump", error.format("dump")) is None


def test_the_later_fix_wins_among_the_visible_ones(begin, ask, memory):
    past = [fix_by(begin(day), "make db", NO_LEDGER, f"./migrate-{day}") for day in (9, 2)]
    latest = ask(past, "make db", NO_LEDGER)
    assert "migrate-9" in latest.lines[1]
    between = int(datetime(2026, 3, 5, tzinfo=UTC).timestamp() * 1000)
    for scope in ({"hidden_sessions": (latest.session.id,)}, {"ended_before": between}):
        earlier = ask([], "make db", NO_LEDGER, **scope)
        assert "migrate-2" in earlier.lines[1]
        assert earlier.key == latest.key
    assert ask([], "make db", NO_LEDGER, hidden_projects=(latest.session.project,)) is None
    assert ask([], "make db", NO_LEDGER, project="0" * 32) is None


def test_silencing_a_lint_rule_is_never_offered(begin, ask):
    past = [begin(1), begin(2)]
    for number, session in enumerate(past):
        session.shell("ruff check", UNUSED_EXPORT.format(f"m{number}", 3), failed=True)
        session.edit(f"src/m{number}.py", "import plugins  # noqa: F401").shell("ruff check", "OK")
    assert ask(past, "ruff check", UNUSED_EXPORT.format("new", 40)) is None


@pytest.mark.parametrize(
    ("failed", "error", "then"),
    [
        ("tool sync 7 --dry", "unknown flag: --dry", ["tool sync 7"]),
        ("tool sync 7 --dry", "unknown flag: --dry\nFlags:\n  --plan", ["tool sync 7 --plan"]),
        ("make db", f"{NO_LEDGER}; run `ledger upgrade`", ["ledger upgrade", "make db"]),
    ],
)
def test_a_fix_that_the_error_gives_is_not_repeated(begin, ask, failed, error, then):
    past = begin().shell(failed, error, failed=True)
    for command in then:
        past.shell(command, "Finished")
    assert ask(past, failed, error) is None


def test_mending_the_line_that_a_trace_points_at_is_no_fix(begin, ask):
    error = "panic: invalid region: must be two letters\n\t/shop/load.go:12 +0x64"
    past = begin().shell("go run .", error, failed=True).edit("load.go", 'region := "de"')
    assert ask(past.shell("go run .", "Loaded"), "go run .", error) is None


def test_a_hint_never_repeats_a_live_secret(begin, ask):
    old, new = ("ghp_" + "".join(random.Random(n).choices("abcXYZ0189", k=36)) for n in (1, 2))
    error = "error: the registry rejected token {} as expired"
    past = fix_by(begin(), "make publish", error.format(old), "./renew-login")
    text = " ".join(ask(past, f"make publish TOKEN={new}", error.format(new)).lines)
    assert "renew-login" in text
    assert "ghp_" not in text


def test_there_is_no_hint_without_an_index(memory):
    assert past_fixes.find(memory.store, memory.index, Scope(), "make db", NO_LEDGER) is None


def test_any_text_can_be_read_as_errors_and_steps():
    pieces = [*"'\"`/\\:()[]|&;<>$ \n\r\t━é-", "error", "a.py:1:", "not found", "cd ", "9", "<<E"]
    draw = random.Random(1)
    for _ in range(500):
        text = "".join(draw.choices(pieces, k=draw.randrange(40)))
        for error in error_lines.list_errors(text):
            assert error.words
            assert error_lines.may_contain(text, [error])
        assert all(step.name[0] for step in command_steps.list_steps(text))


def test_commands_that_print_nothing_fix_and_pass(begin, ask):
    past = begin().shell("make db", NO_LEDGER, failed=True).shell("./migrate", "")
    assert ask(past.shell("make db", ""), "make db", NO_LEDGER) is None  # it may still be running
    assert "`./migrate`" in ask(past.reply("Done."), "make db", NO_LEDGER).lines[1]


def test_a_flag_added_after_the_fix_does_not_get_the_credit(begin, ask):
    past = begin().shell("python load.py", NO_YAML, failed=True)
    past.shell("pip install pyyaml", "Done").shell("python load.py -v", "Loaded")
    hint = ask(past, "python load.py", NO_YAML)
    assert hint.lines[1] == "A similar command passed after running `pip install pyyaml`."


def test_a_failure_behind_a_pipe_has_a_fix_but_a_printed_log_has_none(begin, ask):
    shown = begin(2).shell("cat old.log | tail", NO_YAML).shell("./rotate", "Done")
    shown.shell("cat old.log | tail", "Started")
    assert ask(shown, "python load.py", NO_YAML) is None
    piped = begin(1).shell("python load.py | tail", NO_YAML).shell("pip install pyyaml", "Done")
    piped.shell("python load.py | tail", "Loaded")
    assert "pyyaml" in ask(piped, "python load.py", NO_YAML).lines[1]


def test_a_filtered_run_proves_no_fix(begin, ask):
    past = begin().shell("make db", NO_LEDGER, failed=True).shell("./guess", "Done")
    assert ask(past.shell("make db 2>&1 | grep -c table", "0"), "make db", NO_LEDGER) is None


def test_a_session_that_kept_failing_hides_no_older_fix(begin, ask):
    stuck = begin(2)
    for _ in range(20):
        stuck.shell("make db", NO_LEDGER, failed=True)
    past = [fix_by(begin(1), "make db", NO_LEDGER, "./migrate"), stuck]
    assert "./migrate" in ask(past, "make db", NO_LEDGER).lines[1]


@pytest.mark.parametrize("writer", [Claude, Codex])
@pytest.mark.parametrize(
    ("command", "error", "fix"),
    [
        (
            "npm run build",
            "Error: error:0308010C:digital envelope routines::unsupported",
            "nvm use",
        ),
        (
            "npm start",
            "Error: listen EADDRINUSE: address already in use :::3000",
            "kill $(cat pid)",
        ),
        ("npm test", "sh: 1: jest: not found", "npm install jest"),
        ("node a.js", "Error: Cannot find module 'diff'\n    at load (a.js:1:9)", "npm add diff"),
        ("node a.js", "Error: Cannot find module 'left-pad'\nRequire stack:\n- /a.js", "npm ci"),
        ("./serve", "libz.so.1: cannot open shared object file: No such file", "ldconfig"),
        ("./serve", "FATAL: the log folder is not writable", "mkdir logs"),
        ("sh build.sh", "build.sh: FROB_HOME must be set", "echo FROB_HOME=/opt > .env"),
        ("git status", "fatal: detected dubious ownership in '/s'", "git config --add safe.dir /s"),
        (
            "cargo build",
            "error: linker `cc` not found\n\nerror: aborting due to",
            "apt install gcc",
        ),
        ("pip install .", "error: externally-managed-environment", "source .venv/bin/activate"),
        ("python a.py", "KeyError: 'DATABASE_URL'", "export DATABASE_URL=sqlite://"),
        ("pytest", "E   OperationalError: no such table: users\n1 failed", "alembic upgrade head"),
        ("pytest", "E   ModuleNotFoundError: No module named 'x'\n1 error in 1s", "uv sync"),
        ("make", "cache is corrupt (format 3, expected 4)\nmake: *** [all] Error 1", "make clean"),
        ("make", "E4021: cache format mismatch; expected 4, got 3", "rm -rf .cache"),
        ("bash -lc 'make db'", NO_LEDGER, "sed -i s/3/4/ schema.txt"),
    ],
)
def test_common_errors_and_their_fixes(begin, ask, writer, command, error, fix):
    hint = ask(fix_by(begin(5, writer), command, error, fix), command, f"Exit code 1\n{error}")
    assert hint.lines[1] == f"The same command passed after running `{fix}`."


def test_code_that_another_subcommand_compiles_was_sound(begin, ask):
    error = "fixtures/db.go:9:2: undefined: seed"
    formatted = begin(2).shell("go build ./fixtures", error, failed=True)
    assert ask(formatted.shell("go fmt ./fixtures", "db.go"), "go build ./fixtures", error) is None
    past = begin(1).shell("go build ./fixtures", error, failed=True)
    hint = ask(past.shell("go test -c ./fixtures", "ok"), "go build ./fixtures", error)
    assert hint.lines[1] == "This worked instead: `go test -c ./fixtures`"


@pytest.mark.parametrize(
    "error", ["bash: line 1: {}: No such file or directory", "zsh:1: no such file or directory: {}"]
)
def test_a_script_that_lives_elsewhere_is_pointed_to(begin, ask, error):
    past = begin().shell("bin/seed.sh eu", error.format("bin/seed.sh"), failed=True)
    past.shell("find . -name seed.sh", "./ops/seed.sh").shell("ops/seed.sh eu", "Seeded")
    hint = ask(past, "bin/seed.sh us", error.format("bin/seed.sh"))
    assert hint.lines[1] == "This worked instead: `ops/seed.sh eu`"
    assert ask(past, "bin/dump.sh", error.format("bin/dump.sh")) is None


STANDING = "src/client.py:{}:1: E501 line too long"
CAUSE = "The problem is that the schema generator rewrites the client on each build."


def test_an_error_that_comes_back_unchanged_gets_its_last_known_cause(begin, ask):
    past = begin().shell("make lint", STANDING.format(8), failed=True)
    past.reply("The problem is an outdated formatter version in the cache.").reply(CAUSE)
    assert ask(past, "make lint", STANDING.format(8)).lines[1:] == [
        f'The agent said then: "{CAUSE}"'
    ]
    assert ask(past, "make lint", STANDING.format(31)) is None
    assert ask(past, "other-tool", STANDING.format(8)) is None


def test_a_guess_an_echo_or_the_cause_of_something_else_is_no_cause(begin, ask):
    error = STANDING.format(8)
    past = [begin(day).shell("make lint", error, failed=True) for day in (1, 2, 3, 4)]
    past[0].reply("The problem is probably the schema generator, which rewrites the client.")
    past[1].reply("It fails because the line in the client is too long.")
    past[2].prompt("Why is the build slow?").reply(CAUSE)
    past[3].shell("make db", NO_LEDGER, failed=True).reply(CAUSE)
    assert ask(past, "make lint", error) is None


def test_a_proven_fix_beats_a_later_explanation(begin, ask):
    explained = begin(2).shell("make db", NO_LEDGER, failed=True).reply(CAUSE)
    assert CAUSE in ask(explained, "make db", NO_LEDGER).lines[1]
    fixed = fix_by(begin(1), "make db", NO_LEDGER, "./migrate")
    assert "./migrate" in ask(fixed, "make db", NO_LEDGER).lines[1]
