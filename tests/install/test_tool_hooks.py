"""The hooks on tool calls and subagents: their matchers, their setting, and an earlier set-up."""

import pytest

CLAUDE, CODEX = ".claude/settings.json", ".codex/hooks.json"
GEMINI = ".gemini/settings.json"
ADDED = ("SubagentStart", "PostToolUse", "PostToolUseFailure")


def list_matchers(user):
    return {
        (name, event): group["matcher"]
        for name in (CLAUDE, CODEX, GEMINI)
        for event, groups in user.read(name)["hooks"].items()
        for group in groups
        if "matcher" in group
    }


def list_faults(user):
    return [fault["problem"] for fault in user.json("doctor", code=1)["faults"]]


def test_only_some_tools_start_the_hook_and_none_does_with_hints_off(user):
    user.init()
    matchers = list_matchers(user)
    assert matchers[CLAUDE, "PostToolUseFailure"] == "Bash"
    assert "Bash" not in matchers[CLAUDE, "PostToolUse"]
    assert {(CODEX, "PostToolUse"), (GEMINI, "AfterTool")} < matchers.keys()

    assert "recalletta init" in user.run("config", "set", "hook.tool_hints", "false").stderr
    user.init()
    assert list_matchers(user) == {(GEMINI, "BeforeTool"): "^invoke_agent$"}
    assert user.read(CLAUDE)["hooks"].keys() & set(ADDED) == {"SubagentStart"}


def test_a_matcher_that_the_user_narrowed_stays(user):
    user.init()
    settings = user.read(CLAUDE)
    settings["hooks"]["PostToolUse"][0]["matcher"] = "Edit"
    user.write(CLAUDE, settings)
    assert user.init()["changes"] == []


@pytest.mark.slow
def test_doctor_names_the_hooks_that_an_earlier_set_up_lacks_until_they_are_approved(user):
    user.run("config", "set", "hook.tool_hints", "false")
    user.init("--trust")
    user.run("config", "set", "hook.tool_hints", "true")
    missing = sorted(problem.partition(" Missing: ")[2] for problem in list_faults(user))
    assert missing == ["AfterTool.", "PostToolUse, PostToolUseFailure.", "PostToolUse."]

    user.init()
    assert list_faults(user) == ["codex skips our hooks for PostToolUse until they are approved."]
    user.init("--trust")
    assert user.json("doctor")["faults"] == []
    user.uninstall()
    assert not any(b"recalletta-hook" in (content or b"") for _, content in user.files().values())
