"""A file draws a warning only if a change to it did not stand, and the reason still helps."""

import random

import pytest

from recalletta import times
from recalletta.history import file_warnings, objections, restores, setback_scan
from recalletta.history.setbacks import REACH
from recalletta.store import erasure, sessions, setbacks
from recalletta.store.sessions import Scope
from tests.support.conversation import Conversation
from tests.support.structure import StructuredClaude

PATH = "billing/tax.py"
OLD, NEW = "rate = load_rate(country)", "rate = RATE_CACHE[country]"
FIRM = "Don't cache the rates, they change at midnight"
LASTING = "Never edit this by hand, run the generator"
PASSING = "can we call it vat_table instead?"


class Work(Conversation):
    def edit(self, old=OLD, new=NEW, path=PATH, **result):
        text = f"Edit {path}\nold_string: {old}\nnew_string: {new}"
        call = self.add("call", text, tool="Edit", files=[path], edits=True)
        self.answer(call, "Result", **result)
        return self

    def prompt(self, text):
        return self.say(("prompt", text))

    def reply(self, text="Done."):
        return self.say(("reply", text))

    def refuse(self, words):
        return self.edit(stopped="refused").prompt(words)

    def run(self, command, **result):
        self.answer(self.call(command), "", **result)
        return self


@pytest.fixture
def begin(memory, home):
    def begin(days_ago=2, request="Speed up the invoices"):
        at = times.now() - int(days_ago * times.DAY)
        return Work(memory.store, home, started_at=at, updated_at=at).prompt(request)

    return begin


@pytest.fixture
def warn(memory, begin):
    """Return the warning, as text, for a new session that was given this task."""

    def warn(task="Translate the footer", path=PATH, **scope):
        running = begin(0.01, task)
        setback_scan.update(memory.store)
        memory.index.update(memory.store, wait=30)
        within = Scope(running.session.project, **{"hidden_sessions": (running.id,)} | scope)
        hint = file_warnings.find(memory.store, memory.index, within, path, (running.id,))
        return "\n".join(hint.lines) if hint else ""

    return warn


def test_a_refusal_says_what_was_tried_what_the_user_said_and_when(begin, warn):
    work = begin().refuse(FIRM)
    assert warn().split("\n") == [
        f"On {times.format_day(work.messages[-1].at)} the user refused an edit to {PATH}.",
        f"The agent had tried adding `{NEW}`.",
        f'The user said then: "{FIRM}"',
    ]
    assert not warn(path="billing/other.py")


@pytest.mark.parametrize(
    "words",
    ["no", "sorry, go on", "where do the rates come from?", "No, make a feature branch first"],
)
def test_a_refusal_without_a_reason_teaches_nothing(begin, warn, words):
    begin().refuse(words)
    assert not warn("Speed up the rates in tax.py")


def test_a_refused_edit_that_was_made_after_all_teaches_nothing(begin, warn):
    work = begin().refuse(FIRM)
    assert warn()
    work.reply("They expire at midnight.").prompt("fine").edit()
    assert not warn()


def test_a_warning_ends_when_a_later_session_makes_the_same_change(begin, warn):
    begin(5).refuse(LASTING)
    begin(4).edit(stopped="refused")
    assert warn()
    begin(3).edit()
    assert not warn()


def test_the_next_task_is_no_reason_for_a_call_that_a_rule_denied(begin, warn):
    begin().edit(stopped="refused").reply("That is not allowed.").prompt("Use pytest for the docs")
    assert not warn()


def test_a_refused_deletion_warns_without_a_line(begin, warn):
    work, text = begin(), f"apply_patch *** Begin Patch\n*** Delete File: {PATH}\n*** End Patch"
    call = work.add("call", text, tool="apply_patch", files=[PATH], edits=True)
    work.answer(call, "Declined", stopped="refused")
    work.prompt("Keep it, the payroll export imports it")
    assert "refused" in warn()
    assert "tried" not in warn()


def test_a_rewound_edit_warns_unless_it_is_made_again(begin, warn):
    work = begin().edit().reply()
    work.revise(*work.messages, undone=True)
    work.prompt("Speed up the invoices with an index")
    assert "the user rewound a turn that edited" in warn()
    work.edit()
    assert not warn()


@pytest.mark.parametrize("command", [f"git checkout -- {PATH}", "git revert --no-edit HEAD"])
def test_a_change_that_the_user_had_git_take_back_warns(begin, warn, command):
    begin().edit().reply().prompt("Revert that, the totals are stale").run(command)
    assert "asked to revert" in warn()


def test_a_restore_that_failed_took_nothing_back(begin, warn):
    work = begin().edit().reply().prompt("Revert that, the totals are stale")
    work.run(f"git restore {PATH}", failed=True)
    assert not warn()


def test_a_correction_counts_only_for_the_file_whose_change_it_ended(begin, warn):
    work = begin().edit().edit("title = None", "title = 'Your invoice'", "mail.py").reply()
    work.prompt(FIRM).edit(NEW, OLD)
    assert f"the user objected to an edit to {PATH}" in warn()
    assert not warn(path="mail.py")


def test_a_correction_may_name_its_file_but_not_a_namesake(begin, warn):
    begin().edit().reply().prompt("Don't touch the rates in legacy/tax.py")
    assert not warn()
    begin().edit().reply().prompt("Don't touch the rates in tax.py")
    assert "objected" in warn()


def test_ordinary_work_and_objections_to_something_else_draw_nothing(begin, warn):
    work = begin().edit().edit(NEW, OLD).edit().reply().prompt("No, don't amend pushed commits")
    work.run("git reset --soft HEAD~1").prompt("Now look rates up by region").edit(
        NEW, "by_region()"
    )
    assert not warn("Fix the rates in tax.py")


def test_each_file_of_a_patch_is_judged_by_its_own_lines(begin, warn):
    work = begin()
    patch = (
        f"*** Update File: /x/mail.py\n@@\n+send_rates_at_midnight()\n*** Update File: /x/{PATH}"
    )
    text = f"apply_patch *** Begin Patch\n{patch}\n@@\n-{OLD}\n+{NEW}\n*** End Patch"
    call = work.add("call", text, tool="apply_patch", files=["mail.py", PATH], edits=True)
    work.answer(call, "Declined", stopped="refused")
    work.prompt(FIRM)
    assert f"adding `{NEW}`." in warn()


def test_an_agents_own_clean_up_is_no_warning(begin, warn):
    why = "Cached rates go stale across midnight and fail the ledger test. Reverting it."
    begin().edit().reply(why).run("cd billing && git checkout tax.py")
    assert not warn("Cache the rates in tax.py")


def test_a_passing_remark_reaches_only_a_task_that_it_bears_on(begin, warn):
    begin().refuse(PASSING)
    assert not warn()
    assert PASSING in warn("Add Norway to the VAT table")
    assert PASSING in warn("Tidy up tax.py")


@pytest.mark.parametrize("many", [2, 200])
def test_a_busy_file_stops_warning_as_soon_as_it_moves_on(begin, warn, monkeypatch, many):
    monkeypatch.setattr(setbacks, "_MANY_EDITORS", many)
    for _ in range(5):
        begin(9).edit()
    begin(4).edit().reply().prompt("Revert that, the totals are stale").run(f"git restore {PATH}")
    assert not warn()
    begin(3).refuse(FIRM)
    assert warn()
    begin(2).edit(OLD, "rate = round(rate)")
    assert not warn()
    assert warn("Why do totals jump at midnight?")
    begin(1).edit(OLD, "expire_at_midnight(rate)")
    assert not warn("Why do totals jump at midnight?")


def test_a_document_warns_only_a_task_on_the_same_subject(begin, warn):
    begin().edit(path="GUIDE.md", stopped="refused").prompt(FIRM)
    assert not warn("Add the install steps to GUIDE.md", "GUIDE.md")
    assert warn("Explain what happens at midnight", "GUIDE.md")


@pytest.mark.parametrize(("words", "is_kept"), [(FIRM, False), (LASTING, True)])
@pytest.mark.parametrize(("days", "editors"), [(120, 0), (5, 3)])
def test_only_lasting_words_outlive_time_and_later_work(begin, warn, words, is_kept, days, editors):
    begin(days).refuse(words)
    for _ in range(editors):
        begin(1).edit(OLD, "rate = round(rate)")
    assert bool(warn()) == is_kept


def test_hidden_and_unfinished_sessions_and_their_subagents_give_no_warning(
    memory, home, begin, warn
):
    parent = begin()
    child = Work(memory.store, home, parent=parent.id, relation="subagent").refuse(FIRM)
    assert warn()
    assert not warn(hidden_sessions=(child.id,))
    assert not warn(hidden_sessions=(parent.id,))
    assert not warn(ended_before=parent.session.started_at)


def test_a_teammates_words_are_not_the_users(memory, begin, warn):
    begin().refuse(FIRM)
    memory.store.run("UPDATE sessions SET owner = 'ana'")
    assert "teammate ana refused" in warn()
    assert "user" not in warn()


def test_a_quote_goes_at_once_when_its_message_changes_or_is_forgotten(memory, begin, warn):
    work = begin().refuse(FIRM)
    assert warn()
    work.revise(work.messages[-1], text="Don't cache the rates of [REDACTED]")
    assert not memory.store.rows("SELECT * FROM setbacks")
    assert "[REDACTED]" in warn()
    erasure.delete_session_rows(memory.store, sessions.primary_key(memory.store, work.id))
    assert not memory.store.rows("SELECT * FROM setbacks")


def test_scanning_as_a_session_grows_finds_what_one_scan_finds(memory, begin):
    work, chance = begin(), random.Random(1)
    while len(work.messages) < 3 * REACH:
        line = f"rate = RATE_CACHE[{chance.randrange(40)}]"
        if chance.random() < 0.3:
            work.edit(OLD, line, stopped="refused").prompt(FIRM)
            setback_scan.update(memory.store)
        else:
            work.edit(OLD, line).reply()
    setback_scan.update(memory.store)
    grown = memory.store.rows("SELECT * FROM setbacks")
    memory.store.run("DELETE FROM setback_scan")
    setback_scan.update(memory.store)
    assert len(grown) > 5
    assert memory.store.rows("SELECT * FROM setbacks") == grown


def test_import_prepares_the_warnings(machine):
    shop = machine.repository()
    arguments = {"file_path": str(shop / PATH), "old_string": OLD, "new_string": NEW}
    StructuredClaude(machine.home, shop).prompt("Speed it up").refuse("Edit", arguments, FIRM)
    machine.run("import")
    assert machine.sql("SELECT path, said FROM setbacks") == [(PATH, FIRM)]


@pytest.mark.parametrize(
    ("command", "restored"),
    [
        ("git checkout HEAD -- a.py ./b/c.py && git status", ["a.py", "b/c.py"]),
        ("git -C shop restore --staged --worktree a.py", ["a.py"]),
        ("git reset --hard", ["."]),
        ("git restore --staged a.py", []),
        ("git checkout main -- a.py", []),
        ("git checkout --theirs a.py", []),
        ("git checkout v1.2", []),
        ("git checkout -b fix/a.py", []),
        ("git reset --hard origin/main", []),
        ("git stash && git checkout -- a.py && git stash pop", []),
        ("echo 'git restore a.py'", []),
    ],
)
def test_only_some_git_commands_throw_changes_away(begin, command, restored):
    assert restores.list_restored(begin().call(command)) == restored


def test_any_command_or_words_can_be_read(begin):
    work, chance = begin(), random.Random(2)
    parts = ["git", "checkout", "restore", "-C", "--", "HEAD", "a.py", "'", "&&", "?", "\n", "no"]
    for _ in range(200):
        text = " ".join(chance.choices(parts, k=chance.randrange(8)))
        assert all(path in f"{text}." for path in restores.list_restored(work.call(text)))
        assert objections.read_reason(text) in ("", " ".join(text.split()))


@pytest.mark.parametrize(
    "words", ["no, use tabs", "could we use the logger here?", "That broke the build, undo it"]
)
def test_a_short_or_polite_reason_is_still_a_reason(words):
    assert objections.read_reason(words) == words
    assert objections.is_firm(words)


def test_a_remark_that_the_user_came_back_to_is_not_their_last_word(begin, warn):
    work = begin().refuse("I want the currency shown before the amount")
    assert warn("Where is the currency printed?")
    work.reply().prompt("Second thoughts: let the locale place the currency")
    assert not warn("Where is the currency printed?")
