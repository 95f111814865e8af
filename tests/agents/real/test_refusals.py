"""What the user types when refusing a real CLI's command."""

import time

from tests.agents.real.runs import PATIENCE
from tests.support.machine import eventually

REASON = "no, always use pnpm here"


def test_the_reason_for_a_refusal_is_a_prompt_and_a_rule_candidate(sandbox, tmux):
    sandbox.init("--trust", "--no-monitor")
    calls = [{"name": "Bash", "input": {"command": "npm install"}}]
    claude = sandbox.begin("claude", "Set it up", "Noted.", calls=calls, tui=True, approvals=True)
    claude.wait_for("Do you want to proceed?")

    def has_chosen_no():  # the dialog ignores keys for its first moments
        lines = claude.output().splitlines()
        is_chosen = any("❯" in line and line.rstrip().endswith(". No") for line in lines)
        if not is_chosen:
            claude.press("Up")
            time.sleep(0.5)
        return is_chosen

    eventually(has_chosen_no, PATIENCE)
    claude.press("Tab")
    claude.wait_for("tell Claude what to do differently")
    claude.enter(REASON)
    claude.wait_for("Noted.")
    claude.quit()

    (rule,) = eventually(lambda: sandbox.json("list"), PATIENCE)
    assert rule["status"] == "candidate" and "pnpm" in rule["text"]
    (session,) = sandbox.captured()
    prompts = [m["text"] for m in session["messages"] if m["type"] == "prompt"]
    assert prompts == ["Set it up", REASON]
    (result,) = (m for m in session["messages"] if m["type"] == "output")
    assert (result["stopped"], result["failed"]) == ("refused", False)
    assert session["usage"] and not sandbox.json("status")["problems"]
