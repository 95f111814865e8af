"""The plugin and the extension under Node, with a stand-in host and a hook that misbehaves."""

import json
import shutil
import subprocess

import pytest

from recalletta.install import command_lines
from recalletta.install.plan import find_installed_targets

NODE = shutil.which("node")  # looked for now, because each test's PATH is cleared
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NODE, reason="needs Node")]

# Each plays one session with one turn, and prints what the model would be given. A host that is
# not told to stay until it is woken also notes each waiter that starts.
HOSTS = {
    "opencode": """
        const promptAsync = async ({ body }) => woken(body.parts[0].text + " in " + body.agent);
        const client = { session: { get: async () => ({ data: {} }), promptAsync } };
        const hooks = await plugin.Recalletta({ client, directory: "/" });
        const input = { sessionID: "s" }, system = [];
        const parts = [{ id: "p", type: "text", text: "Hi" }];
        await hooks["chat.message"](input, { message: { id: "m", agent: "plan" }, parts });
        await hooks["experimental.chat.system.transform"](input, { system });
        heard.push(...system, ...parts.slice(1).map((part) => part.text));
        for (const [tool, exit] of calls) {
            const result = { output: "out", metadata: { exit } };
            const args = { command: "make", filePath: "a.py" };
            await hooks["tool.execute.after"]({ ...input, tool, args }, result);
            if (result.output !== "out") heard.push(result.output.replace("out\\n\\n", ""));
        }
        await hooks.event({ event: { type: "session.idle", properties: input } });
    """,
    "pi": """
        const on = {}, sessionManager = { getSessionId: () => "s", getEntries: () => [] };
        sessionManager.getSessionFile = () => undefined;
        const sendMessage = ({ content }, how) => (how?.triggerTurn ? woken(content) : heard.push(content));
        plugin.default({ on: (event, handler) => (on[event] = handler), sendMessage });
        const ctx = { cwd: "/", sessionManager, hasUI: !process.argv.includes("run") };
        await on.session_start({ reason: "startup" }, ctx);
        const added = await on.before_agent_start({ prompt: "Hi" }, ctx);
        if (added) heard.push(added.message.content);
        for (const [toolName, exit] of calls) {
            const input = { command: "make", path: "a.py" }, content = [{ text: "out" }];
            await on.tool_result({ toolName, input, content, isError: exit > 0 }, ctx);
        }
        await on.agent_settled({}, ctx);
    """,
}
FRAME = """
    import * as plugin from "./plugin.mjs";
    const heard = [], user = process.argv.includes("stay") && setInterval(() => {}, 1000);
    const { prototype } = (await import("node:child_process")).ChildProcess, { spawn } = prototype;
    prototype.spawn = function (options) {
        if (!user && options.args.includes("--wait")) heard.push("waiter");
        return spawn.call(this, options);
    };
    const tools = [["bash", 0], ["grep"], ["read"], ["edit"], ["bash", 2]];
    const calls = process.argv.includes("tools") ? tools : [];
    const woken = (text) => heard.push(text) && !clearInterval(user);
    process.on("exit", () => console.log(JSON.stringify(heard)));
"""
HOOK = """
import json, os, select, sys
event = json.load(sys.stdin)["hook_event_name"]
if "--wait" in sys.argv:
    %s
print(json.dumps({"hookSpecificOutput": {"additionalContext": event}}))
"""


@pytest.fixture(params=HOSTS)
def play(user, request, monkeypatch):
    agent, hook = request.param, user.home.parent / "bin" / command_lines.HOOK_PROGRAM
    user.has_only(agent)
    monkeypatch.setattr(command_lines, "hook_command", lambda name: [str(hook), name])

    def play(source, *arguments, flags=(), deadline=20_000):
        user.init(*flags)
        if source is not None:
            user.program(command_lines.HOOK_PROGRAM, source)
        (target,) = find_installed_targets(None)
        text = target.profile.hooks.path.read_text()
        user.write("plugin.mjs", text.replace("= 3000;", f"= {deadline};"))
        command = [NODE, user.write("host.mjs", FRAME + HOSTS[agent]), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    play.agent = agent
    return play


@pytest.mark.parametrize(
    "source",
    [None, "import gone", "print('{')", "import time; time.sleep(99)"],
    ids=["missing", "broken", "garbled", "hanging"],
)
def test_a_faulty_hook_costs_only_the_context(play, source):
    flags = ["--no-messages"] * ("sleep" in str(source))  # or a waiter would outlast the test
    assert set(play(source, "tools", flags=flags, deadline=300)) <= {"waiter"}


def test_the_program_runs_by_itself_once_the_shortcuts_python_is_gone(play, monkeypatch):
    shortcut, plain = ["/gone/python", "-ESP", "-c", "", "", ""], command_lines.hook_command
    monkeypatch.setattr(command_lines, "hook_command", lambda name: [*shortcut, *plain(name)])
    assert play(HOOK % "pass", "run") == ["SessionStart", "UserPromptSubmit"]


def test_a_waiters_text_begins_a_turn_with_the_rights_of_the_last_one(play):
    heard = play(HOOK % "sys.stderr.write('mail'); sys.exit(2 * (event == 'Stop'))", "stay")
    mail = {"opencode": "mail in plan", "pi": "mail"}[play.agent]
    assert heard == ["SessionStart", "UserPromptSubmit", mail]


def test_only_a_new_file_or_a_failed_command_starts_the_hook_and_only_with_hints_on(play, user):
    assert play(HOOK % "pass", "run", "tools")[2:] == ["PostToolUse", "PostToolUseFailure"]
    user.run("config", "set", "hook.tool_hints", "false")
    assert play(HOOK % "pass", "run", "tools")[2:] == []


def test_a_waiter_does_not_keep_its_host_alive(play):
    until_the_host_is_gone = "select.select([2], [], [], 60); sys.exit(0)"
    assert play(HOOK % until_the_host_is_gone)[-1] == "waiter"


@pytest.mark.parametrize(("arguments", "flags"), [(["run"], []), ([], ["--no-messages"])])
def test_no_waiter_starts_in_a_headless_run_or_without_messages(play, arguments, flags):
    assert play(HOOK % "pass", *arguments, flags=flags) == ["SessionStart", "UserPromptSubmit"]
