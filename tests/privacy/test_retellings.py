"""Each gap in a session against each message that could retell it. Those alone hold `quokka`."""

import time

import pytest

from recalletta.model import stable_id
from tests.support.commands import data, run
from tests.support.invokers import AGENT
from tests.support.structure import StructuredClaude
from tests.support.transcripts import Codex

PLAN = "# Feed the quokka\n\n1. Buy leaves."


class Scene:
    def __init__(self, machine, memory):
        self.home, self.memory = machine.home, memory
        self.shop, self.vault = machine.repository("shop"), machine.repository("vault")
        memory.take(StructuredClaude(self.home, self.vault).turn("Open the ledger"))
        self.session = self.begin().turn("Fix the basket totals")

    def begin(self):
        return StructuredClaude(self.home, self.shop)

    def during(self, begin, end):
        time.sleep(0.002)
        run(*begin)
        self.session.turn("Something private")
        time.sleep(0.002)
        run(*end)

    def read_vault(self, *choice):
        run(*choice)
        self.session.tool("Read", {"file_path": f"{self.vault}/README.md"}, "The ledger")

    def forget_text(self):
        self.memory.take(self.begin().turn("Meet the wombat"))
        run("forget", "--text", "--yes", stdin="wombat")
        self.session.turn("Ask the wombat")

    def structure(self, transcript):
        """The types of the stored messages, other than calls, that hold the word."""
        self.memory.take(transcript)
        stored = self.memory.messages(transcript.id)
        found = {m.type for m in stored if "quokka" in m.text and m.type != "call"}
        assert ("quokka" in self.memory.session(transcript.id).title) == bool(
            found & {"title", "plan"}
        )
        return found


def retell(transcript):
    return transcript.compact("A quokka").name("The quokka").todo("Ask the quokka").turn("Go on")


# Each gap, and what is still stored after it.
GAPS = {
    "nothing": (lambda s: None, {"summary", "title", "todos", "plan"}),
    "pause": (lambda s: s.during(["pause"], ["unpause"]), set()),
    "exclusion": (lambda s: s.during(["exclude", s.shop], ["exclude", "--remove", s.shop]), set()),
    "excluded file": (lambda s: s.read_vault("exclude", s.vault), {"plan"}),
    "local-only file": (
        lambda s: s.read_vault("project", "set", s.vault, "--local-only"),
        {"plan"},
    ),
    "isolated file": (lambda s: s.read_vault("project", "set", s.vault, "--isolated"), {"plan"}),
    "our command": (lambda s: s.session.shell("recalletta search x", "Hits"), {"todos", "plan"}),
    "our tool": (
        lambda s: s.session.tool("mcp__recalletta__search", {}, "Hits"),
        {"todos", "plan"},
    ),
    "forgotten string": (Scene.forget_text, {"todos", "plan"}),
}


@pytest.fixture
def scene(machine, memory):
    return Scene(machine, memory)


@pytest.fixture(params=GAPS)
def kept(request, scene):
    make_gap, kept = GAPS[request.param]
    make_gap(scene)
    return kept


def test_the_session_and_those_that_continue_it(scene, kept):
    scene.memory.take(scene.session)
    fork, builder = scene.session.fork(), scene.begin().carry_out(PLAN, scene.session)
    assert scene.structure(retell(scene.session)) == kept - {"plan"}
    assert scene.structure(retell(fork.turn("Try another way"))) == kept - {"plan"}
    assert scene.structure(retell(builder.reply("Bought."))) == kept
    assert "Fix the basket totals" not in scene.memory.texts(fork.id)


def test_a_gap_takes_back_what_was_stored_before_it_but_not_the_users_own_name(scene):
    assert scene.structure(retell(scene.session)) == {"summary", "title", "todos"}
    scene.during(["pause"], ["unpause"])
    assert scene.structure(scene.session) == set()
    scene.memory.take(scene.session.turn("Back again").rename("My basket"))
    assert scene.memory.session(scene.session.id).title == "My basket"


def test_a_plan_from_a_session_that_is_still_excluded_is_not_stored(scene):
    run("exclude", scene.vault)
    planner = StructuredClaude(scene.home, scene.vault).turn("Plan it")
    scene.memory.take(planner)
    assert scene.structure(retell(scene.begin().carry_out(PLAN, planner).reply("Bought."))) == set()


def test_a_session_that_carries_out_a_private_projects_plan_becomes_that_projects(scene):
    run("project", "set", scene.vault, "--local-only")
    planner = StructuredClaude(scene.home, scene.vault).turn("Plan it")
    builder = scene.begin().carry_out(PLAN, planner).reply("Bought.")
    for transcript in (planner, builder):
        scene.memory.take(transcript)
    assert scene.memory.session(builder.id).project == scene.memory.session(planner.id).project


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_forgotten_session_is_retold_by_none_that_continues_it(scene, machine, is_read_first):
    scene.memory.take(scene.session)
    fork = retell(scene.session.fork().turn("Try another way"))
    builder = retell(scene.begin().carry_out(PLAN, scene.session).reply("Bought."))
    if is_read_first:
        assert scene.structure(fork) and scene.structure(builder)
    run("forget", stable_id("claude", scene.session.id), "--yes")
    assert scene.structure(fork) == scene.structure(builder) == set()
    assert machine.traces("Buy leaves") == []


def test_forgetting_a_string_erases_the_summaries_and_names_of_its_sessions(scene, machine):
    other = scene.begin().turn("Something else").compact("All is well")
    scene.memory.take(other)
    scene.session.turn("Ask the wombat").compact("A quokka").name("The quokka")
    assert scene.structure(scene.session) == {"summary", "title"}
    run("forget", "--text", "--yes", stdin="wombat")
    assert machine.traces("quokka") == []
    assert scene.structure(scene.session.compact("A quokka again")) == set()
    assert "All is well" in " ".join(scene.memory.texts(other.id))


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [("ls", True), ("recalletta search x", True), ("cat {vault}/README.md", False)],
)
def test_words_typed_to_refuse_a_private_call_are_hidden_with_it(scene, command, is_kept):
    run("exclude", scene.vault)
    arguments = {"command": command.format(vault=scene.vault)}
    scene.session.refuse("Bash", arguments, "No, that is the quokka's").turn("Go on")
    assert scene.structure(scene.session) == ({"prompt"} if is_kept else set())
    assert "Go on" in scene.memory.texts(scene.session.id)


def test_a_pasted_plan_that_names_no_session_is_erased_with_the_one_that_proposed_it(
    scene, machine
):
    planner = Codex(scene.home, scene.shop).turn(
        "Plan it", f"<proposed_plan>\n{PLAN}\n</proposed_plan>"
    )
    builder = Codex(scene.home, scene.shop).turn(f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}", "Bought.")
    assert scene.structure(builder) == {"plan"} and PLAN in scene.memory.take(planner)
    run("forget", stable_id("codex", planner.id), "--yes")
    assert (scene.memory.texts(builder.id), machine.traces("quokka")) == (["Bought."], [])


def test_an_agent_is_not_shown_the_hidden_session_that_made_a_plan(scene, monkeypatch):
    planner = StructuredClaude(scene.home, scene.vault).turn("Plan it")
    builder = scene.begin().carry_out(PLAN, planner).reply("Bought.")
    for transcript in (planner, builder):
        scene.memory.take(transcript)
    run("project", "set", scene.vault, "--isolated")
    assert data("show", builder.id)["planned_in"] == stable_id("claude", planner.id)
    monkeypatch.chdir(scene.shop)
    monkeypatch.setenv(*next(iter(AGENT.items())))
    assert data("show", builder.id)["planned_in"] is None
