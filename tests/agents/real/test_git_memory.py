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
NEXT = "Going on."


def resume(sandbox, agent, *arguments):
    """Run `resume` in a terminal, where the agent is the real one against the scripted model.

    run_agent.py prepares the settings and the model, but the CLI gets the arguments of `resume`.
    """
    folder = sandbox.home.parent / "programs"
    (inner := folder / "inner").mkdir(parents=True)
    runner = [sys.executable, Path(__file__).with_name("run_agent.py"), agent, "--interactive"]
    runner += ["--bin", inner, "--home", sandbox.home, "--cwd", ".", "--prompt=-", "--reply", NEXT]
    runner += ["--env", f"PATH={CLIS}/bin:/usr/bin:/bin", "--env", "GEMINI_MODEL=gemini-2.5-pro"]
    command = shlex.join([str(BIN / "recalletta"), "resume", *arguments])
    scripts = {
        folder / "begin": f'cd {sandbox.repo} && LOG="$2" PATH={folder}:$PATH {command}',
        folder / agent: f'printf "%q " "$@" > {folder}/arguments\n'
        f'exec {shlex.join(map(str, runner))} --requests "$LOG"',
        inner / agent: f'eval "exec {CLIS}/bin/{agent} $(cat {folder}/arguments)"',
    }
    for path, text in scripts.items():
        path.write_text(f"#!/usr/bin/env bash\n{text}\n")
        path.chmod(0o755)
    return closing(Terminal(sandbox.home.parent / "resumed", ["bash", folder / "begin"], 0, False))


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
    with resume(sandbox, "claude", "--in", "claude") as terminal:
        terminal.wait_for(NEXT)
        assert json.dumps(brief)[1:-1] in json.dumps(terminal.requests()[0])
        sandbox.wait_until_written("claude", NEXT)
    sandbox.run("import")
    assert dialogue(sandbox.captured()[-1]) == [brief.partition("\n")[0], NEXT]


@pytest.mark.parametrize("agent", ["codex", "gemini", "opencode", "pi"])
def test_work_begun_in_claude_goes_on_in_another_agent(sandbox, tmux, agent):
    sandbox.turn("claude", PROMPT, REPLY)
    sandbox.run("import")
    with resume(sandbox, agent, "--in", agent) as terminal:
        terminal.wait_for(NEXT)
        assert f"Goal: {PROMPT}" in json.dumps(terminal.requests()[0])


@pytest.mark.parametrize("agent", [*AGENTS, "opencode", "pi"])
def test_an_agent_reopens_its_own_session(sandbox, tmux, agent):
    sandbox.turn(agent, PROMPT, REPLY)
    sandbox.run("import")
    with resume(sandbox, agent) as terminal:
        terminal.wait_for(REPLY)
        assert "Hand-over" not in terminal.output()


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
