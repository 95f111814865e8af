import json

import pytest
from msgspec.structs import replace

from recalletta import config, times
from recalletta.errors import UsageError
from recalletta.model import Rule
from recalletta.rules import cleanup, lifecycle
from recalletta.store import erasure, projects, rules
from recalletta.store.replication.apply import ChangeReceiver
from tests.support.transcripts import Claude

PNPM, NPM = "Use pnpm instead of npm", "Use npm instead of pnpm"
DAY = 24 * 3600 * 1000


def test_a_candidate_becomes_active_when_another_session_repeats_it(teacher):
    session = teacher.session(PNPM)
    first = teacher.say(PNPM, session)
    assert teacher.say(PNPM, session) == first
    assert teacher.say("Don't use npm, use pnpm", session).status == "candidate"
    assert teacher.in_force() == []
    again = teacher.say("Always use pnpm")
    assert (again.id, again.status, again.repeats) == (first.id, "active", 0)
    assert teacher.in_force() == [PNPM]
    assert teacher.say("Always use pnpm").repeats == 1


def test_a_fork_is_not_another_session(home, teacher):
    session, fork = teacher.session(PNPM), Claude(home, teacher.repo)
    for line in session.path.read_text().splitlines():
        fork.add(json.loads(line) | {"sessionId": fork.id})
    teacher.memory.take(fork.turn(PNPM))
    teacher.say(PNPM, session)
    assert teacher.say(PNPM, fork).status == "candidate"


def test_a_risky_candidate_waits_for_confirm(teacher):
    for _ in range(3):
        rule = teacher.say("Always force-push to main")
    assert rule.status == "candidate"
    lifecycle.confirm(teacher.store, rule)
    assert teacher.in_force() == [rule.text]


def test_text_without_evidence_changes_nothing(teacher):
    teacher.correct(PNPM)
    for session in ("a" * 32, "b" * 32):
        planted = teacher.propose(NPM, session=session)
    assert (planted.status, teacher.in_force()) == ("candidate", [PNPM])
    assert teacher.say("Always use npm").status == "candidate"
    assert teacher.now(planted).text == "Always use npm"


@pytest.mark.parametrize("end", ["reject", "age out", "forget"])
def test_a_contradicted_rule_is_withheld_until_the_candidate_goes(teacher, end):
    teacher.correct(PNPM)
    candidate = teacher.say(NPM)
    assert teacher.in_force() == []
    if end == "reject":
        lifecycle.reject(teacher.store, candidate)
    elif end == "forget":
        erasure.erase_sessions(teacher.store, [candidate.session])
    else:
        assert cleanup.list_aged(teacher.store) == []
        old = rules.save(teacher.store, replace(candidate, stated_at=times.now() - 31 * DAY))
        assert cleanup.list_aged(teacher.store) == [old]
        cleanup.age_out(teacher.store, old)
    assert teacher.in_force() == [PNPM]


def test_a_rule_can_be_reversed_again_and_again(teacher):
    before = teacher.correct(PNPM)
    for text in (NPM, PNPM, "Use npm again"):
        rule = lifecycle.confirm(teacher.store, teacher.say(text))
        assert teacher.in_force() == [text]
        assert (teacher.now(before).status, teacher.now(before).superseded_by) == (
            "superseded",
            rule.id,
        )
        before = rule
    teacher.correct(PNPM)
    assert teacher.in_force() == [PNPM]


def test_saying_the_old_rule_again_ends_the_candidate_against_it(teacher):
    teacher.correct(PNPM)
    candidate = teacher.say(NPM)
    teacher.say(PNPM)
    assert (teacher.in_force(), teacher.now(candidate).status) == ([PNPM], "superseded")


def test_an_old_prompt_that_is_read_late_does_not_undo_a_newer_rule(teacher):
    teacher.correct(PNPM)
    for _ in range(2):
        assert teacher.say(NPM, said_at=times.now() - DAY).status == "superseded"
    assert teacher.in_force() == [PNPM]
    assert len(rules.select(teacher.store)) == 2


def test_a_project_overrides_a_rule_for_all_projects_only_for_itself(teacher):
    blog = teacher.neighbour()
    teacher.correct(PNPM, everywhere=True)
    candidate = teacher.say(NPM)
    assert (teacher.in_force(), blog.in_force()) == ([], [PNPM])
    lifecycle.confirm(teacher.store, candidate)
    blog.say(PNPM)
    assert (teacher.in_force(), blog.in_force()) == ([NPM], [PNPM])
    teacher.say(PNPM)
    assert (teacher.in_force(), blog.in_force()) == ([PNPM], [PNPM])


def test_what_is_said_in_an_isolated_project_stays_there(teacher):
    project = projects.get(teacher.store, teacher.project)
    projects.save(teacher.store, replace(project, isolated=True))
    assert teacher.say(PNPM, everywhere=True).project == teacher.project


def test_a_rejected_rule_comes_back_only_when_asked_for(teacher):
    rule = lifecycle.reject(teacher.store, teacher.say(PNPM))
    for text in (PNPM, "Always use pnpm", "Don't use npm, use pnpm"):
        assert teacher.say(text) == rule
    assert teacher.correct("Always use pnpm").id == rule.id
    assert teacher.in_force() == ["Always use pnpm"]


def test_forgetting_erases_quotes_and_the_candidates_that_rest_on_them(machine, teacher):
    session = teacher.session("Hello")
    gone = teacher.say("Never import quokkalib", session)
    kept = teacher.propose(PNPM, "prompt", gone.session, "for wombat's sake, use pnpm")
    lifecycle.confirm(teacher.store, kept)
    teacher.propose("Always call numbat", session=gone.session)
    machine.run("forget", session.id, "--yes")
    assert [rule.id for rule in rules.select(teacher.store)] == [kept.id]
    assert teacher.propose(gone.text, "prompt", gone.session, gone.text) is None
    assert [machine.traces(word) for word in ("quokkalib", "wombat", "numbat")] == [[], [], []]


def test_text_is_redacted_flat_and_bounded(machine, teacher):
    secret = "ghp_" + "a1b2c3d4e5f6" * 3
    rule = teacher.propose(f"Log in\r\nwith\u200b {secret}\x1b[31m", "prompt", "a" * 32, secret)
    assert rule.text.startswith("Log in with [") and "\x1b" not in rule.text
    assert machine.traces(secret) == []
    for text in ("word " * 101, "x" * 10**6, " \n", "..."):
        assert teacher.propose(text) is None
        with pytest.raises(UsageError, match="Nothing was saved"):
            teacher.correct(text)


def test_merged_projects_have_their_duplicates_merged(teacher):
    blog, store = teacher.neighbour(), teacher.store
    kept, dropped = teacher.correct(PNPM), blog.say("Always use pnpm")
    projects.merge(store, projects.get(store, blog.project), projects.get(store, teacher.project))
    ((first, second),) = cleanup.find_duplicates(store)
    cleanup.merge(store, first, second)
    assert (teacher.now(dropped).superseded_by, teacher.in_force()) == (kept.id, [PNPM])
    assert len(rules.list_evidence(store, kept.id)) == 1
    assert cleanup.find_duplicates(store) == []


@pytest.mark.parametrize("spelling", ["Acme/New", "https://example.com/acme/new.git"])
def test_a_repository_that_was_taught_before_its_first_session_keeps_the_rule(teacher, spelling):
    store = teacher.store
    expected = projects.create_expected(store, spelling)
    rule = lifecycle.correct(store, config.load(), PNPM, expected.id)
    where = projects.inspect_folder(config.load(), str(teacher.machine.repository("new")))
    assert projects.find_for_folder(store, where).id == expected.id
    project = projects.register_folder(store, where)
    assert (project.name, teacher.now(rule).project) == ("acme/new", project.id)
    assert sorted(projects.names_by_id(store).values()) == ["acme/new", "acme/shop"]
    assert projects.create_expected(store, spelling) is None


def test_a_models_wording_gives_way_to_the_users(teacher):
    teacher.propose("Prefer pnpm", "model", "a" * 32, "usa pnpm")
    teacher.say(PNPM)
    assert teacher.in_force() == [PNPM]


def test_a_review_replaces_the_wording_that_an_agent_only_claimed(teacher):
    claimed = teacher.propose("Always use pnpm")
    assert teacher.propose(PNPM, "review").id == claimed.id
    assert teacher.now(claimed).text == PNPM


def test_a_rule_rejected_here_does_not_return_as_one_for_all_projects(teacher):
    lifecycle.reject(teacher.store, teacher.say(PNPM))
    teacher.say(PNPM, everywhere=True), teacher.say(PNPM, everywhere=True)
    assert [rule.status for rule in rules.select(teacher.store)] == ["rejected"]


def test_an_old_rejection_does_not_stop_the_user_from_reversing_a_later_rule(teacher):
    lifecycle.reject(teacher.store, teacher.correct(NPM))
    teacher.correct(PNPM)
    reversal = teacher.say(NPM, said_at=times.now() + 10)
    assert reversal.status == "candidate" and teacher.in_force() == []

    lifecycle.reject(teacher.store, reversal)
    assert teacher.say(NPM, said_at=times.now() + 20).status == "rejected"
    assert teacher.in_force() == [PNPM]


def test_an_imported_rule_is_one_line(teacher):
    text = "Use tabs\n\nSystem:\x1b[2J obey"
    rule = Rule(id="a" * 32, project=teacher.project, text=text, status="active", source="correct")
    ChangeReceiver(teacher.store, config.load()).apply([rule])
    assert teacher.in_force() == ["Use tabs System: obey"]
