"""`import` proposes the preferences in past sessions, and `confirm` reviews them."""

import random

import pytest

from recalletta import config, times
from recalletta.rules import (
    agent_reports,
    cleanup,
    conflicts,
    from_prompts,
    instructions,
    lifecycle,
)
from recalletta.store import rules
from tests.support.hooks import fire
from tests.support.invokers import AGENT
from tests.support.structure import StructuredClaude
from tests.support.transcripts import Codex, Gemini

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}
TASKS = ("tidy the cart", "speed up checkout", "repair the coupon form", "restyle the invoice")
SQUASH = "merge with a squash commit"


class Past:
    """Sessions of one repository, each on a day of its own, long ago."""

    def __init__(self, machine, repo):
        self.machine, self.repo, self.days = machine, repo, 0

    def session(self, kind=StructuredClaude):
        self.days += 1
        return kind(self.machine.home, self.repo, f"2025-03-{self.days:02}T10:00:00.000Z")

    def repeat(self, words, count=3, kind=StructuredClaude):
        return [self.session(kind).turn(f"{task}, then {words}") for task in TASKS[:count]]

    def run_import(self):
        return self.machine.json("import", env=ALONE)

    def candidates(self):
        self.run_import()
        return self.machine.json("confirm")

    def texts(self):
        return [rule["text"] for rule in self.candidates()]


@pytest.fixture
def past(machine, teacher):
    return Past(machine, teacher.repo)


def test_a_repeated_instruction_is_proposed_with_its_quotes_and_reaches_no_agent(past, machine):
    past.repeat(SQUASH, 2)
    past.session(Codex).turn("please merge using a squash commit")
    printed = machine.run("import", env=ALONE).stdout
    assert "1 candidate waits for you: run `recalletta confirm`" in printed
    (rule,) = machine.json("confirm")
    assert (rule["text"], rule["status"]) == ("Merge with a squash commit", "candidate")
    assert (rule["project"], rule["sessions"], rule["source"]) == ("acme/shop", 3, "history")
    assert rule["evidence"][0]["quote"] == f"tidy the cart, then {SQUASH}"
    assert machine.json("compile", cwd=past.repo) == []
    assert rule["text"] not in fire(machine, Codex(machine.home, past.repo), "start", ALONE)


def test_init_says_how_many_candidates_wait(past, machine):
    past.repeat(SQUASH)
    printed = machine.run("init", "--yes", "--no-monitor", env=ALONE).stdout
    assert "1 candidate waits for you: run `recalletta confirm`" in printed


def test_routine_orders_and_topics_are_no_preferences(past):
    for task in TASKS:
        session = past.session().turn(task).turn("run the tests").turn("commit this and push")
        session.turn("fix the merge conflicts").turn("can you review the changes in this branch?")
        session.turn("why is the price cache stale?").turn("address the PR comments")
    assert past.texts() == []


def test_a_step_that_the_user_keeps_adding_is_a_preference(past):
    past.repeat("refresh the changelog")
    assert past.texts() == ["Refresh the changelog"]


def test_forks_copies_templates_and_scripts_are_no_repetition(past):
    first = past.session().turn(f"tidy the cart, then {SQUASH}")
    first.fork().turn("and the footer")
    first.fork().turn("and the header")
    template = (
        "Work through the ticket that is named below from top to bottom. Label the pull request "
        "with the sprint. Finish by writing a summary for the whole team."
    )
    for task in TASKS:
        past.session().turn(f"{template}\n{task}")
        past.session().turn(f"/ship {task}, then deploy with the canary script")
        past.session(Gemini).turn(f"{task}, then sign with the release key")
        scripted = past.session()
        scripted.add(scripted.record("user", f"{task}, then lint with biome", entrypoint="sdk-cli"))
        past.session().turn(task, "Next time, tag with the sprint number.")
    assert past.texts() == []


def test_words_typed_when_refusing_a_tool_are_proposed_if_they_instruct(past):
    session = past.session().prompt("load the fixtures")
    session.refuse("Bash", {"command": "psql live < seed.sql"}, "run seeds in the sandbox database")
    session.shell("psql sandbox < seed.sql", "ok")
    session.refuse("Bash", {"command": "make docs"}, "wait, what is that for?").reply("The docs.")
    session.refuse("Bash", {"command": "make docs"}, "skip it for now").reply("Skipped.")
    assert past.texts() == ["Run seeds in the sandbox database"]


def test_a_correction_counts_only_if_the_agent_then_follows_it(past):
    followed = past.session().prompt("add a date picker").shell("npm install flatpickr", "ok")
    followed.prompt("install with volta instead").shell("volta install flatpickr", "ok")
    ignored = past.session().prompt("add a chart").shell("curl example.com/chart.js", "ok")
    ignored.turn("download with aria2 instead", "That is not available.")
    past.session().prompt("build the report with matplotlib").shell("python -m matplotlib", "ok")
    assert past.texts() == ["Install with volta instead"]


def test_of_two_opposite_rules_only_the_later_is_proposed(past):
    past.session().turn("From now on use yarn, not npm")
    past.session().turn("From now on use npm, not yarn")
    assert past.texts() == ["Use npm, not yarn"]


def test_later_imports_add_quotes_but_propose_nothing_twice_and_promote_nothing(past):
    past.repeat("never deploy on a friday", 2)
    (rule,) = past.candidates()
    assert past.run_import()["proposed"] == 0
    past.session().turn("Never deploy on a Friday")
    assert [past.run_import()[key] for key in ("proposed", "candidates")] == [0, 1]
    assert [(r["id"], r["status"], r["sessions"]) for r in past.candidates()] == [
        (rule["id"], "candidate", 3)
    ]


def test_a_repetition_is_seen_across_imports(past):
    past.repeat(SQUASH, 1)
    assert past.texts() == []
    past.session().turn(f"rename the button and {SQUASH}").turn(SQUASH)
    assert past.texts() == ["Merge with a squash commit"]


def test_what_was_rejected_is_not_proposed_again_in_other_words(past, machine):
    past.repeat(SQUASH)
    machine.run("reject", past.candidates()[0]["id"])
    past.repeat("land it as a squash commit", 4)
    assert past.texts() == []


def test_a_candidate_from_the_past_changes_no_rule_and_waits_thirty_days(past, machine, teacher):
    past.session().turn("Always indent with tabs")
    (found,) = past.candidates()
    active = teacher.correct("Always indent with spaces", everywhere=True)
    teacher.store.run("INSERT INTO unsettled VALUES (?)", found["id"])  # as if it was pulled
    conflicts.reconcile_pulled(teacher.store)
    assert teacher.in_force() == [active.text]
    assert cleanup.list_aged(teacher.store) == []
    assert [rule.id for rule in cleanup.list_aged(teacher.store, days=-1)] == [found["id"]]
    assert rules.list_new_project_candidates(teacher.store, 0) == []  # no work for a model


def test_past_sessions_do_not_count_towards_making_a_rule_active(past, teacher):
    past.repeat("never deploy on a friday")
    past.run_import()
    assert teacher.say("Never deploy on a Friday").status == "candidate"
    assert teacher.say("Never deploy on a Friday").status == "active"


def test_what_contradicts_an_active_rule_is_left_out(past, teacher):
    lifecycle.correct(teacher.store, config.load(), "Use pnpm, not npm", None)
    past.session().turn("From now on use npm, not pnpm")
    assert past.texts() == []


def test_what_an_instruction_file_says_is_left_out_but_not_its_opposite(past):
    (past.repo / "CLAUDE.md").write_text("# Git\n\n- We merge branches with one squash commit.\n")
    (past.repo / ".cursorrules").write_text("Sign with the release key.\nUse lodash.\n")
    past.repeat(SQUASH)
    past.repeat("sign with the release key")
    past.session().turn("Never use lodash")
    assert past.texts() == ["Never use lodash"]


def test_forget_removes_a_sessions_quotes_and_its_wording(past, machine):
    sessions = past.repeat("merge with a squash commit quietly", 1) + past.repeat(SQUASH, 2)
    past.session().turn(f"polish the zeppelin, then {SQUASH} on wombat")
    (rule,) = past.candidates()
    worded_in = machine.sql("SELECT session FROM rules")[0][0]
    for session in (worded_in, rule["evidence"][-1]["session"], sessions[0].id):
        machine.run("forget", session, "--yes", env=ALONE)
    (left,) = past.candidates()
    assert machine.sql("SELECT session FROM rules")[0][0] == left["evidence"][0]["session"]
    assert left["sessions"] == 1 and not machine.traces("zeppelin")
    machine.run("forget", left["evidence"][0]["session"], "--yes", env=ALONE)
    assert past.texts() == [] and not machine.traces("squash")


def test_a_preference_of_several_projects_is_for_all_but_private_ones_stay_out(past, machine):
    blog, vault = (Past(machine, machine.repository(name)) for name in ("blog", "vault"))
    vault.days = blog.days = 10
    vault.session().turn("hello there")
    past.run_import()
    machine.run("project", "set", "acme/vault", "--isolated")
    past.repeat(SQUASH, 2)
    blog.repeat(SQUASH, 1)
    vault.repeat(SQUASH, 1)
    assert [(rule["project"], rule["sessions"]) for rule in past.candidates()] == [(None, 3)]


def test_sessions_of_teammates_and_other_machines_propose_nothing(past, machine, tmp_path):
    for session in past.repeat(SQUASH):
        session.path.rename(tmp_path / session.path.name)
    machine.run("import", tmp_path, env=ALONE)
    for change in ("sessions SET owner = 'ann'", "messages SET source = NULL"):
        machine.sql("DELETE FROM rules")
        machine.sql("DELETE FROM meta WHERE key = 'examined_for_rules'")
        machine.sql("UPDATE sessions SET owner = NULL")
        machine.sql(f"UPDATE {change}")
        assert past.texts() == []


def test_sessions_in_a_folder_that_was_excluded_since_propose_nothing(past, machine):
    past.repeat(SQUASH, 1)
    past.run_import()
    machine.run("exclude", past.repo)
    Past(machine, machine.repository("blog")).repeat(SQUASH, 2)
    assert [(rule["project"], rule["sessions"]) for rule in past.candidates()] == [("acme/blog", 2)]


def test_an_option_that_the_agent_wrote_is_no_preference_but_a_typed_answer_is(past):
    options = ["Always use yarn, not npm", "Never sign commits"]
    for answer in (options[0], ", ".join(options), f"{options[1]}, always indent with tabs"):
        past.session().prompt("set it up").ask("How shall I go on?", options, answer)
    assert past.texts() == ["Always indent with tabs"]


def test_an_option_that_was_picked_today_teaches_nothing_either(past, machine, teacher):
    option = "From now on use yarn, not npm"
    for _ in range(2):
        session = StructuredClaude(machine.home, past.repo, times.to_iso(times.now()))
        session.prompt("set it up").ask("How shall I go on?", [option, "No"], option)
    session.ask("Anything else?", [option], "From now on indent with tabs")
    past.run_import()
    from_prompts.learn_without_daemon(teacher.store, config.load())
    assert [rule["text"] for rule in machine.json("list", cwd=past.repo)] == ["Indent with tabs"]
    typed = agent_reports.iter_recent_prompts(teacher.store, teacher.project, ())
    assert agent_reports.verify_report(option, option, typed) is None


@pytest.mark.parametrize("frame", ["Always use {}", "Avoid using {}", "Always run {} first"])
def test_rules_that_share_only_their_frame_stay_apart(past, frame):
    said = [frame.format(tool) for tool in ("ripgrep", "terraform", "shellcheck")]
    for text in said * 2:
        past.session().turn(text)
    assert sorted((r["text"], r["sessions"]) for r in past.candidates()) == [
        (text, 2) for text in sorted(said)
    ]


@pytest.fixture
def vault(past, machine):
    """A third project, beside two that have led to a candidate for all projects."""
    blog, vault = (Past(machine, machine.repository(name)) for name in ("blog", "vault"))
    vault.days = blog.days = 10
    vault.session().turn("hello there")
    past.repeat(SQUASH, 2)
    blog.repeat(SQUASH, 1)
    past.run_import()
    return vault


def test_a_private_project_adds_no_quote_to_a_candidate_for_all(vault, machine):
    machine.run("project", "set", "acme/vault", "--isolated")
    vault.repeat(SQUASH)
    found = {(rule["project"], rule["sessions"]) for rule in vault.candidates()}
    assert found == {(None, 3), ("acme/vault", 3)}


def test_forget_gives_a_candidate_for_all_no_private_words(vault, machine):
    vault.repeat(f"{SQUASH} on wombat", 2)
    (rule,) = vault.candidates()
    machine.run("project", "set", "acme/vault", "--local-only")
    machine.run("forget", "-r", "acme/shop", "--yes", env=ALONE)
    assert [(r["project"], r["text"]) for r in vault.candidates()] == [(None, rule["text"])]
    machine.run("forget", "-r", "acme/blog", "--yes", env=ALONE)
    assert [rule["project"] for rule in vault.candidates()] == ["acme/vault"]


def test_prompts_in_one_project_do_not_activate_an_imported_candidate_for_all(
    past, machine, teacher
):
    past.repeat("never deploy on a friday", 2)
    Past(machine, machine.repository("blog")).repeat("never deploy on a friday", 1)
    assert [rule["project"] for rule in past.candidates()] == [None]
    teacher.say("Never deploy on a Friday")
    rule = teacher.say("Never deploy on a Friday")
    assert (rule.status, rule.project) == ("active", teacher.project)


def test_a_new_pattern_reaches_the_word_that_a_candidate_has_capitalized(past, machine):
    past.repeat("zebracorp invoices should always be rounded up", 2)
    assert past.texts() == ["Zebracorp invoices should always be rounded up"]
    machine.run("config", "set", "redact.patterns", "zebra[c]orp", env=ALONE)
    assert past.texts() == ["[REDACTED:custom] invoices should always be rounded up"]
    assert not machine.traces("ebracorp")


def test_an_agent_is_shown_no_candidate_from_an_excluded_folder_nor_any_in_a_pause(past, machine):
    (past.repo / "vault").mkdir()
    Past(machine, past.repo / "vault").session().turn("Never use wombatlib")
    past.session().turn("Always indent with tabs")
    past.run_import()
    machine.run("exclude", past.repo / "vault")
    assert len(machine.json("confirm")) == 2
    for command in ("confirm", "list"):
        shown = machine.json(command, cwd=past.repo, env=AGENT)
        assert [rule["text"] for rule in shown] == ["Always indent with tabs"]
    machine.run("pause")
    assert not machine.run("confirm", cwd=past.repo, env=AGENT, code=1).stdout


def test_any_text_gives_instructions_that_fit_a_rule():
    pick = random.Random(1)
    words = "use don't never we should make sure to the cache , ; ( ) ? ! \n […] in tests é 常 ` -"
    for _ in range(1500):
        text = " ".join(pick.choices(words.split(" "), k=pick.randint(1, 12)))
        for said in instructions.find_instructions(instructions.split_sentences(text)):
            assert said.quote in " ".join(text.split())
            assert any(map(str.isalnum, said.text)) and "[…]" not in said.text


def test_recent_sessions_are_not_promoted_by_the_hooks_that_follow(machine, teacher):
    for task in TASKS:
        StructuredClaude(machine.home, teacher.repo).turn(f"{task}. Never deploy on a Friday.")
    machine.run("import", env=ALONE)
    from_prompts.learn_without_daemon(teacher.store, config.load())
    assert [rule["status"] for rule in machine.json("list")] == ["candidate"]


def test_few_of_the_instructions_that_were_given_only_once_are_proposed(past):
    past.repeat(SQUASH)
    chance = random.Random(1)
    for _ in range(25):
        tool, place = ("".join(chance.sample("bcdfghklmnprstvz", 7)) for _ in range(2))
        past.session().turn(f"From now on, always use {tool} for {place}")
    texts = past.texts()
    assert len(texts) == 21
    assert "Merge with a squash commit" in texts
