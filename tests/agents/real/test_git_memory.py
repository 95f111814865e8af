"""What a real CLI edits and commits is found by `why`, and `resume` starts a real CLI."""

import json
import shlex
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.agents.real.conftest import CLIS
from tests.agents.real.runs import Terminal
from tests.agents.real.sandbox import AGENTS, dialogue
from tests.support.machine import BIN, git

PROMPT, REPLY = "Note down how the quokka is fed", "It is noted. The wombat still needs a note."


def resume(sandbox, prompt, *arguments):
    """Run `resume` in a terminal, where `claude` is the real one against the scripted model.

    `prompt` is shell text: the model server's options, for the arguments that `claude` gets.
    """
    runner = [sys.executable, Path(__file__).with_name("run_agent.py"), "claude", "--interactive"]
    runner += ["--bin", CLIS, "--home", sandbox.home, "--reply", "Going on."]
    (programs := sandbox.home.parent / "programs").mkdir()
    scripts = {
        "claude": f'exec {shlex.join(map(str, runner))} --cwd . --requests "$LOG" {prompt}',
        "begin": f'cd {sandbox.repo} && LOG="$2" PATH={programs}:$PATH '
        + shlex.join([str(BIN / "recalletta"), "resume", *arguments]),
    }
    for name, line in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{line}\n")
        (programs / name).chmod(0o755)
    return closing(Terminal(sandbox.home.parent / "resumed", ["sh", programs / "begin"], 0, False))


def test_work_begun_in_codex_is_explained_by_why_and_goes_on_in_claude(sandbox, tmux):
    sandbox.turn("codex", PROMPT, REPLY, tools=True)
    git(sandbox.repo, "add", "NOTES.txt")
    git(sandbox.repo, "commit", "-m", "Add notes")
    sandbox.run("import")
    text = sandbox.run("why", "NOTES.txt:1", cwd=sandbox.repo).stdout
    for fact in ("Add notes", " · codex · ", "inferred", f"Asked: {PROMPT}", f"Said: {REPLY}"):
        assert fact in text

    brief = sandbox.json("resume", cwd=sandbox.repo)["brief"]
    assert f"Goal: {PROMPT}" in brief
    with resume(sandbox, '--prompt "$1"', "--in", "claude") as terminal:
        terminal.wait_for("Going on.")
        assert json.dumps(brief)[1:-1] in json.dumps(terminal.requests()[0])
        sandbox.wait_until_written("claude", "Going on.")
    sandbox.run("import")
    assert dialogue(sandbox.captured()[-1]) == [brief.partition("\n")[0], "Going on."]


def test_claude_reopens_its_own_session(sandbox, tmux):
    sandbox.turn("claude", PROMPT, REPLY)
    sandbox.run("import")
    with resume(sandbox, '--prompt "And now?" -- "$@"') as terminal:
        terminal.wait_for("Going on.")
        request = json.dumps(terminal.requests()[0])
    assert REPLY in request
    assert "Hand-over" not in request


@pytest.mark.parametrize("agent", AGENTS)
def test_a_commit_made_by_an_agent_is_certain_also_after_an_amend(sandbox, agent):
    git(sandbox.repo, "config", "user.name", "Dev")
    git(sandbox.repo, "config", "user.email", "dev@example.com")
    command = "echo 'leaves twice a day' > food && git add food && git commit -m 'Add food'"
    sandbox.turn(agent, PROMPT, REPLY, tools=True, shell=command)
    git(sandbox.repo, "commit", "--amend", "-m", "Say what it eats")
    sandbox.run("import")
    for target, link in (("food:1", "certain"), ("NOTES.txt:1", "inferred")):
        (found,) = sandbox.json("why", target, cwd=sandbox.repo)["sessions"]
        assert (found["request"], found["link"], found["wrote"]) == (PROMPT, link, True)
