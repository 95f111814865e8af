"""The audit accepts a faithful store of a small history, and each of its checks can fail."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.benchmarks.audit import checks, titles

START = 1_790_000_000  # record N of a transcript is written N seconds later
CLAUDE = "11111111-1111-4111-8111-111111111111"
FORK = "22222222-2222-4222-8222-222222222222"
CODEX = "33333333-3333-4333-8333-333333333333"
KEY = "ghp_" + "a1B2c3D4e5F6" * 3
REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, "
PLAN = "Implement the following plan:\n\n# Split the basket module"


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    stamps = (datetime.fromtimestamp(START + n, UTC).isoformat() for n in range(len(records)))
    lines = [one | {"timestamp": at} for one, at in zip(records, stamps, strict=True)]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}} | fields


def assistant(response, block):
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 100}
    message = {"role": "assistant", "id": response, "model": "opus", "usage": usage}
    return {"type": "assistant", "message": message | {"content": [block]}}


def use(call, name, **arguments):
    return {"type": "tool_use", "id": call, "name": name, "input": arguments}


def result(call, text, is_error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call, "content": text, "is_error": is_error}
    return user([block], **fields)


def queue(operation, **fields):
    return {"type": "queue-operation", "operation": operation} | fields


def write_claude(home, repo):
    answers = {"answers": {"Which port?": "the one after 8080"}}
    records = [
        user(f"Deploy the basket service with {KEY} today"),  # 0
        assistant("r1", use("a", "Bash", command="make lint")),
        assistant("r1", use("b", "Bash", command="make check")),
        result("b", "Exit code 2\nthree checks broke", is_error=True),
        queue("enqueue", content="and keep the old URL"),
        queue("remove"),  # 5
        queue("enqueue", content="never mind that"),
        queue("popAll", content="never mind that"),
        result("a", "lint is clean"),
        assistant("r2", use("c", "Bash", command="npm install")),
        result("c", REFUSAL + "the user said:\nno, always use pnpm here", is_error=True),  # 10
        assistant("r3", use("d", "AskUserQuestion", questions=[{"question": "Which port?"}])),
        result("d", "User has answered your questions.", toolUseResult=answers),
        user("<command-message>ship</command-message>\n<command-name>/ship</command-name>"),
        assistant("r4", {"type": "text", "text": "Shipped."}),
        user("Now drop the table"),  # 15
        user("Now archive the table", parentUuid="u14"),
        user(PLAN, planContent=PLAN.partition("\n\n")[2]),
        user("Tool loaded."),
    ]
    parent = None
    for n, record in enumerate(records):
        if "message" in record:
            records[n] = {"uuid": f"u{n}", "parentUuid": parent, "cwd": str(repo)} | record
            parent = f"u{n}"
    folder = home / ".claude/projects/-shop"
    write(folder / f"{CLAUDE}.jsonl", [one | {"sessionId": CLAUDE} for one in records])
    return folder, records


def write_codex(home, repo):
    def event(kind, **fields):
        return "event_msg", {"type": kind} | fields

    def call(call_id, name, **arguments):
        fields = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        return "response_item", {"type": "function_call"} | fields

    def output(call_id, state, text):
        text = f"Wall time: 1.0 seconds\nProcess {state}\nOutput:\n{text}"
        return "response_item", {"type": "function_call_output", "call_id": call_id, "output": text}

    usage = {"input_tokens": 900, "cached_input_tokens": 800, "output_tokens": 50}
    count = event("token_count", info={"total_token_usage": usage, "last_token_usage": usage})
    records = [
        ("session_meta", {"id": CODEX, "cwd": str(repo), "source": "cli"}),  # 0
        ("turn_context", {"model": "gpt"}),
        event("user_message", message="Build the coupon page"),
        call("a", "exec_command", cmd="make page"),
        output("a", "running with session ID 7", "compiling"),
        call("b", "write_stdin", session_id=7, chars=""),  # 5
        output("b", "exited with code 3", "no such template"),
        count,
        count,
        event("user_message", message="Try it without templates"),
        event("agent_message", message="They are gone."),  # 10
        event("thread_rolled_back", num_turns=1),
    ]
    path = home / f".codex/sessions/2026/09/21/rollout-2026-09-21T10-00-00-{CODEX}.jsonl"
    write(path, [{"type": kind, "payload": payload} for kind, payload in records])


@pytest.fixture
def history(tmp_path):
    home, repo = tmp_path / "history", tmp_path / "history/shop"
    subprocess.run(["git", "init", "-q", repo], check=True)
    write_claude(home, repo)
    write_codex(home, repo)
    return home


@pytest.fixture
def export():
    """Return by id the lines of a faithful export. A message's id is its session and record."""

    def session(name, agent, session_id, title, *counts):
        usage = dict(zip(("model", "input", "output", "cache_read"), counts, strict=True))
        fields = {"agent": agent, "session_id": session_id, "title": title, "usage": [usage]}
        return {"kind": "session", "id": name, "project": "shop"} | fields

    def message(name, kind, text, **fields):
        n = int(name[1:])
        place = {"id": name, "session": name[0], "at": (START + n) * 1000, "ordinal": n}
        return {"kind": "message", "type": kind, "text": text} | place | fields

    lines = [
        {"kind": "project", "id": "shop", "name": "shop"},
        session("c", "claude", CLAUDE, "Deploy the basket", "opus", 40, 20, 400),
        session("x", "codex", CODEX, "Build the coupon page", "gpt", 100, 50, 800),
        message("c0", "prompt", "Deploy the basket service with [REDACTED:github-token] today"),
        message("c1", "call", "Bash make lint"),
        message("c2", "call", "Bash make check"),
        message("c3", "output", "three checks broke", call="c2", exit_status=2, failed=True),
        message("c4", "prompt", "and keep the old URL"),
        message("c8", "output", "lint is clean", call="c1"),
        message("c9", "call", "Bash npm install"),
        message("c10", "output", "Refused.", call="c9", stopped="refused"),
        message("c010", "prompt", "no, always use pnpm here"),
        message("c12", "prompt", "Which port?\nthe one after 8080"),
        message("c13", "prompt", "/ship"),
        message("c14", "reply", "Shipped."),
        message("c15", "prompt", "Now drop the table", undone=True),
        message("c16", "prompt", "Now archive the table"),
        message("c17", "plan", PLAN),
        message("x2", "prompt", "Build the coupon page"),
        message("x3", "call", "exec_command make page"),
        message("x4", "output", "compiling", call="x3"),
        message("x5", "call", "write_stdin"),
        message("x6", "output", "no such template", call="x3", exit_status=3, failed=True),
        message("x9", "prompt", "Try it without templates", undone=True),
        message("x10", "reply", "They are gone.", undone=True),
    ]  # fmt: skip
    return {line["id"]: line for line in lines}


def find_faults(history, export):
    report = checks.compare(history, list(export.values()))
    return [f"{check}: {cause}" for check in report.list_missed() for cause in report.faults[check]]


def test_a_faithful_store_meets_every_target_and_every_check_has_input(history, export):
    report = checks.compare(history, list(export.values()))
    assert report.faults == {}
    assert all(report.checked.values()), report.checked


@pytest.mark.parametrize(
    ("line", "change", "fault"),
    [
        ("c16", {"retracted": True}, "ordinary: lost"),
        ("c0", {"text": "Deploy the service with [REDACTED:github-token] today"}, "ordinary: lost"),
        ("c16", {"id": "twin"}, "ordinary: doubled"),
        ("x2", {"text": "## My request:\nBuild the coupon page"}, "ordinary: inside other text"),
        ("c4", {"retracted": True}, "while the agent worked: lost"),
        ("c010", {"type": "task"}, "refusing a call: misfiled as task"),
        ("c10", {"text": "said: no, always use pnpm here"}, "refusing a call: doubled as output"),
        ("c12", {"text": "the one after 8080"}, "questions: without the question"),
        ("c13", {"retracted": True}, "slash commands: lost"),
        ("c17", {"type": "prompt"}, "only the user's words: plans"),
        ("c4", {"id": "new", "at": (START + 6) * 1000, "text": "never mind that"}, "taken back"),
        ("c4", {"id": "new", "at": (START + 18) * 1000, "text": "Tool loaded."}, "injected blocks"),
        ("c8", {"call": "c2"}, "paired with the wrong call"),
        ("c8", {"call": None}, "paired with none"),
        ("c8", {"retracted": True}, "their calls: lost"),
        ("c8", {"id": "twin"}, "their calls: doubled"),
        ("c3", {"exit_status": 1}, "exit status: wrong"),
        ("x6", {"exit_status": None}, "exit status: missing"),
        ("c10", {"stopped": None, "failed": True}, "refused, stored as failed"),
        ("c3", {"stopped": "interrupted", "failed": False}, "failed, stored as interrupted"),
        ("x6", {"call": "x5"}, "write_stdin gets the blame for its command"),
        ("c15", {"undone": False}, "not marked"),
        ("x10", {"undone": False}, "not marked"),
        ("c14", {"undone": True}, "marked wrongly"),
        ("c", {"title": "/model opus"}, "empty of meaning"),
        (
            "x",
            {"usage": [{"model": "gpt", "input": 900, "output": 50, "cache_read": 800}]},
            "not equal",
        ),
        ("x", {"agent": "other"}, "once: missing"),
        ("x", {"id": "twin"}, "stored twice"),
        ("x", {"project": "other"}, "in another project"),
    ],
)
def test_each_check_can_fail(history, export, line, change, fault):
    changed = export[line] | change
    faults = find_faults(history, export | {changed["id"]: changed})
    assert any(found.endswith(fault) for found in faults), faults


def test_what_a_fork_repeats_counts_once(history, export):
    folder, records = write_claude(history, history / "shop")
    copied = [one if "uuid" in one else {"type": "progress"} for one in records]
    more = user("Rename the basket table", uuid="new", parentUuid="u18", padding=" " * 2000)
    write(folder / f"{FORK}.jsonl", [one | {"sessionId": FORK} for one in [*copied, more]])
    export["f"] = export["c"] | {"id": "f", "session_id": FORK, "usage": []}
    typed = {"text": "Rename the basket table", "at": (START + len(copied)) * 1000}
    export["f1"] = export["c16"] | {"id": "f1", "session": "f"} | typed
    assert find_faults(history, export) == []

    export["f"]["usage"] = export["c"]["usage"]
    assert find_faults(history, export) == ["Tokens: equal by model: not equal"]


def test_a_result_that_only_a_fork_holds_must_be_stored(history, export):
    folder, records = write_claude(history, history / "shop")
    write(folder / f"{CLAUDE}.jsonl", [one | {"sessionId": CLAUDE} for one in records[:3]])
    write(folder / f"{FORK}.jsonl", [one | {"sessionId": FORK} for one in records])
    export["f"] = export["c"] | {"id": "f", "session_id": FORK, "usage": []}
    assert find_faults(history, export) == []

    del export["c8"]
    assert find_faults(history, export) == ["Results: paired with their calls: lost"]


def test_a_title_needs_two_telling_words_and_no_preamble():
    empty = ["", "hi", "commit this", "/review 12", "can you help me?", PLAN, "<ide_selection>x y"]
    empty.append("/ship: Let me start by reading the changes.")
    telling = ["fix tests", "/review the cart's totals", "/srv/shop crashes", "修复购物车测试"]
    assert [title for title in empty + telling if titles.is_empty_of_meaning(title)] == empty


def run_audit(*arguments):
    command = [sys.executable, "-m", "tests.benchmarks.audit", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


@pytest.mark.slow
def test_recalletta_meets_every_target_on_the_small_history(history):
    done = run_audit(history, "--examples")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "none seen" not in done.stdout


@pytest.mark.slow
def test_the_command_only_reads_the_home_and_exits_with_1_on_a_miss(tmp_path):
    home = tmp_path / "history"
    fields = {"uuid": "u0", "parentUuid": None, "cwd": str(tmp_path), "sessionId": CLAUDE}
    transcript = home / f".claude/projects/-shop/{CLAUDE}.jsonl"
    write(transcript, [user("Deploy the basket service", **fields)])
    write(home / f".copilot/session-state/{FORK}/events.jsonl", [{"type": "session.start"}])
    before = sorted(home.rglob("*"))
    done = run_audit(home, "--data", tmp_path / "store")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Not yet supported: 1 Copilot sessions (22222222)" in done.stdout
    assert sorted(home.rglob("*")) == before

    transcript.unlink()
    done = run_audit(home, "--data", tmp_path / "store", "--examples")
    assert done.returncode == 1
    assert f"{CLAUDE}  Deploy the basket service" in done.stdout


def test_the_audit_loads_nothing_of_recalletta():
    probe = "import sys, tests.benchmarks.audit.__main__; print('recalletta' in sys.modules)"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", probe], text=True, cwd=root) == "False\n"
