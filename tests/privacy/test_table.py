"""Each privacy setting against each way out. The private project alone holds the word `quokka`."""

import pytest

from recalletta import agents, config
from recalletta.agents.hooks import HookCall
from recalletta.context import injection
from recalletta.context.delivery_log import InMemoryDeliveryLog
from recalletta.errors import RecallettaError
from recalletta.mail import presence
from recalletta.maintenance import dispatcher
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.rules import from_prompts
from recalletta.store import tasks
from tests.support.commands import data, refused, run
from tests.support.invokers import AGENT
from tests.support.machine import git
from tests.support.transcripts import Claude

SETTINGS = {
    "nothing": lambda world: None,
    "exclude": lambda world: run("exclude", world.vault),
    "pattern": lambda world: run("exclude", "~/src/va*"),
    "only": lambda world: run("config", "set", "capture.only", world.shop),
    "pause": lambda world: run("pause"),
    "local-only": lambda world: run("project", "set", world.vault, "--local-only"),
    "isolated": lambda world: run("project", "set", world.vault, "--isolated"),
}
STILL_REMEMBERED = {"nothing", "local-only", "isolated"}
STILL_SENT = {"nothing", "isolated"}


class World:
    def __init__(self, machine, memory, monkeypatch):
        self.home, self.memory, self.monkeypatch = machine.home, memory, monkeypatch
        self.shop, self.vault = machine.repository("shop"), machine.repository("vault")
        memory.take(Claude(self.home, self.shop).turn("Fix the basket totals"))
        self.past = Claude(self.home, self.vault).turn("Siempre usa quokka para el libro mayor")
        memory.take(self.past.edit("README.md").turn("Rotate the ledger keys", "Rotated quokka."))
        self.id = memory.session(self.past.id).id
        monkeypatch.chdir(self.vault)
        self.rule = data("correct", "Always sign the ledger with quokka.")["id"]
        run("kb", "add", "ledger.md", stdin="# The quokka ledger\n\nIt is rotated weekly.")
        self.entry = data("kb", "list")[0]["id"]
        run("pin", "ledger.md")
        from_prompts.queue_stored_prompts(memory.store, config.load())
        call = self.call("start", self.past.id)
        presence.record(
            config.load(), agents.get_agent("claude"), call, lambda: None, "idle", is_start=True
        )
        monkeypatch.chdir(self.shop)
        memory.found("ledger")

    def call(self, kind, session="new", prompt=""):
        return HookCall(kind, kind, session, str(self.vault), prompt=prompt)

    def printed(self, *arguments):
        try:
            return run(*arguments).stdout
        except RecallettaError as error:
            return error.explain()

    def reading_commands(self):
        """Each prints the word for the user."""
        return [
            ("search", "ledger", "-r", "vault"),
            ("search", "ledger", "-r", self.vault, "-t", "kb,rules", "--json"),
            ("history", "list", "-r", "acme/vault"),
            ("show", self.id[:8]),
            ("show", self.past.id, "--json"),
            ("show", "last", "-r", "vault"),
            ("resume", self.id[:8]),
            ("export", self.id),
            ("export",),
            ("list", "-r", "vault"),
            ("quality", "-r", "vault"),
            ("kb", "list", "-r", "vault"),
            ("kb", "show", "ledger.md", "-r", self.vault),
            ("kb", "show", self.entry[:8]),
            ("kb", "search", "ledger", "-r", "vault"),
        ]

    def answer(self, tool, **arguments):
        answerer = ToolDispatcher(Caller(str(self.shop), "claude"), self.memory.index)
        return answerer.call_tool(TOOLS[tool], arguments, {}).text


@pytest.fixture
def world(machine, memory, monkeypatch):
    return World(machine, memory, monkeypatch)


@pytest.fixture(params=SETTINGS)
def setting(request, world):
    SETTINGS[request.param](world)
    return request.param


def test_capture(world, setting):
    stored = world.memory.take(Claude(world.home, world.vault).turn("More on quokka"))
    assert bool(stored) == (setting in STILL_REMEMBERED)


def test_a_read_from_another_project(world, setting):
    session = Claude(world.home, world.shop).prompt("Compare them")
    session.tool("Read", {"file_path": f"{world.vault}/README.md"}, "quokka")
    assert ("quokka" in world.memory.take(session)) == (setting == "nothing")


def test_rule_learning(world, setting):
    call = world.call("prompt", prompt="Never use tabs.")
    prompt = from_prompts.get_hook_prompt(
        world.memory.store, config.load(), agents.get_agent("claude"), call
    )
    assert bool(prompt) == (setting in STILL_REMEMBERED)


def test_provider(world, setting):
    store = world.memory.store
    sendable = dispatcher.filter_sendable(store, config.load(), tasks.select_pending(store))
    assert any("quokka" in task.subject for task in sendable) == (setting in STILL_SENT)


def test_upload(world, setting, uploaded):
    sent = uploaded()
    assert ("quokka" in sent, "vault" in sent) == (setting in STILL_SENT,) * 2
    assert ("basket" in sent) == (setting != "pause")


def test_injection_into_the_project_itself(world, setting):
    memory, claude = world.memory, agents.get_agent("claude")
    call, log = world.call("start"), InMemoryDeliveryLog("new")
    text = injection.build_for_start(
        memory.store, memory.index, config.load(), claude, call, log
    ).text
    assert ("quokka" in text) == (setting in STILL_REMEMBERED)


def test_mcp_in_another_project(world, setting):
    answers = [
        world.answer("search", query="ledger", project="all"),
        world.answer("search", query="ledger", project="vault"),
        world.answer("recent_sessions", project="all"),
        world.answer("read_session", id=world.id[:8]),
        world.answer("read_entry", path=world.entry[:8]),
        world.answer("live_sessions", project="all"),
    ]
    assert ["quokka" in answer for answer in answers] == [setting == "nothing"] * len(answers)


def test_an_agents_commands_in_another_project(world, setting, monkeypatch):
    monkeypatch.setenv(*next(iter(AGENT.items())))
    named = world.reading_commands()
    unnamed = [("search", "ledger"), ("history", "list"), ("kb", "search", "ledger"), ("sessions",)]
    leaking = [command for command in named + unnamed if "quokka" in world.printed(*command)]
    assert leaking == (named + unnamed if setting == "nothing" else [])
    if setting not in ("nothing", "pause"):
        others = [
            ("project", "list"),
            ("maintenance", "list"),
            ("pin", "--list"),
            ("start", "ledger"),
            ("forget", world.id, "--dry-run", "--json"),
        ]
        assert [command for command in others if "vault" in world.printed(*command)] == []


def test_the_users_commands_in_another_project(world, setting):
    assert [c for c in world.reading_commands() if "quokka" not in world.printed(*c)] == []


@pytest.mark.parametrize("flag", ["--local-only", "--isolated"])
def test_an_agent_reads_its_own_private_project_but_none_that_it_only_changes_to(
    world, flag, monkeypatch
):
    run("project", "set", world.vault, flag)
    visitor = Claude(world.home, world.shop).turn("Look around")
    world.memory.take(visitor)
    monkeypatch.chdir(world.vault)
    commands = [("search", "ledger"), ("start",), ("list",), ("kb", "list"), ("resume",)]
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", world.past.id)
    assert [c for c in commands if "quokka" not in world.printed(*c)] == []
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", visitor.id)
    assert [c for c in commands if "quokka" in world.printed(*c)] == []


def test_sharing_a_local_only_project_is_refused(world, uploaded):
    run("project", "set", world.vault, "--local-only")
    uploaded()
    assert "local-only" in refused("project", "share", "bob", "-r", "vault")


def test_an_excluded_part_of_a_project_is_no_longer_recalled_in_the_rest(world):
    (part := world.shop / "payroll").mkdir()
    world.memory.take(Claude(world.home, part).turn("Raise the wombat salaries"))
    assert "wombat" in world.answer("start_context") + world.answer("search", query="salaries")
    run("exclude", part)
    assert "wombat" not in world.answer("start_context") + world.answer("search", query="salaries")


def test_an_agent_in_a_private_project_saves_nothing_outside_it(world, monkeypatch):
    run("project", "set", world.vault, "--local-only")
    monkeypatch.chdir(world.vault)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", world.past.id)
    for where in (["--global"], ["-r", "shop"]):
        assert "Only the user" in refused("kb", "add", "keys.md", "The quokka keys", *where)
    assert "Only the user" in refused("review", "Never log the quokka keys", "-r", "shop")
    assert data("kb", "add", "keys.md", "The quokka keys")["project"] == "acme/vault"


def test_an_agent_neither_scans_nor_publishes_a_private_project_from_outside(world, monkeypatch):
    run("project", "set", world.vault, "--local-only")
    world.memory.take(visitor := Claude(world.home, world.shop).turn("Look around"))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", visitor.id)
    monkeypatch.chdir(world.vault)
    assert "private" in refused("scan")
    assert "Only the user" in refused("publish", notes := world.home / "notes.md")
    assert not notes.exists()


def test_a_session_that_moved_into_a_private_project_writes_its_entries_there(world):
    run("project", "set", world.vault, "--local-only")
    session = Claude(world.home, world.shop).turn("Look around")
    session.cwd = str(world.vault)
    world.memory.take(session.turn("And here"))
    caller = Caller(str(world.shop), "claude", {"CLAUDE_CODE_SESSION_ID": session.id})
    note = {"path": "keys.md", "text": "The quokka keys"}
    assert (
        not ToolDispatcher(caller, world.memory.index)
        .call_tool(TOOLS["write_entry"], note, {})
        .failed
    )
    assert data("kb", "list", "-r", "shop") == []
    assert "keys.md" in run("kb", "list", "-r", "vault").stdout


def test_an_agent_cannot_erase_another_private_projects_sessions(world, monkeypatch):
    run("project", "set", world.vault, "--local-only")
    monkeypatch.setenv(*next(iter(AGENT.items())))
    for what in ([world.id], ["-r", "vault"], ["--before", "2100"]):
        assert "Only the user" in refused("forget", *what, "--yes")
    assert world.memory.texts(world.past.id)


def test_a_short_list_of_tasks_does_not_betray_the_hidden_ones(world, monkeypatch):
    run("project", "set", world.vault, "--isolated")
    world.memory.take(Claude(world.home, world.shop).turn("Siempre usa tabuladores en el carrito"))
    from_prompts.queue_stored_prompts(world.memory.store, config.load())
    monkeypatch.setenv(*next(iter(AGENT.items())))
    listed = data("maintenance", "list", "-n", "1")
    listed += data("maintenance", "dispatch", "--dry-run", "--max", "1")["tasks"]
    assert [task["project"] for task in listed] == ["acme/shop"] * 2


def test_the_users_patterns_apply_to_the_subjects_of_commits(world):
    session = (
        Claude(world.home, world.shop).prompt("Add a till").edit("till.py", "TILL = open_till()")
    )
    (world.shop / "till.py").write_text("TILL = open_till()\n")
    git(world.shop, "add", "till.py")
    git(world.shop, "commit", "-qm", "Close ticket-4711")
    world.memory.take(session.reply("Added."))
    run("config", "set", "redact.patterns", "ticket-[0-9]+")
    commands = [("start",), ("why", "till.py:1"), ("why", "till.py:1", "--json")]
    assert all("Close [REDACTED:custom]" in world.printed(*command) for command in commands)
    assert "4711" not in world.printed("show", session.id) + world.printed("resume", session.id)
