"""The kinds of record in real Claude Code history, beyond plain prompts and replies."""

import json
import os
import random

import pytest

from recalletta.agents import AGENTS
from recalletta.capture import discovery
from recalletta.model import stable_id, sum_by_model
from recalletta.store import erasure, transcript_offsets
from tests.support.hooks import payload
from tests.support.transcripts import Claude

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected. "
STOP = "STOP what you are doing and wait for the user to tell you how to proceed."
SAID = REFUSAL + "To tell you how to proceed, the user said:\n"
PLAN = "# Split the importer\n\n1. Move the parsing."
HANDOVER = (
    f"Implement the following plan:\n\n{PLAN}\n\nIf you need specific details from before exiting "
    "plan mode, read the full transcript at: /home/dev/.claude/projects/shop/planner.jsonl"
)


class Chained(Claude):
    """Each record names the one before it as its parent."""

    last = None

    def record(self, kind, content=None, **more):
        record = super().record(kind, content, **{"parentUuid": self.last} | more)
        self.last = record["uuid"]
        return record

    def queue(self, operation, text=None, **more):
        head = {"type": "queue-operation", "operation": operation, "timestamp": self.now()}
        return self.add(head | ({"content": text} if text else {}) | more)

    def attach(self, text, **more):
        queued = {"type": "queued_command", "prompt": text} | more
        return self.add(self.record("attachment", attachment=queued))

    def result(self, tool, text, failed=False, arguments=None, beside=(), **more):
        call = f"after-{self.last}"
        use = {"type": "tool_use", "id": call, "name": tool, "input": arguments or {}}
        self.add(self.record("assistant", [use]))
        result = {"type": "tool_result", "tool_use_id": call, "content": text, "is_error": failed}
        texts = [{"type": "text", "text": part} for part in beside]
        return self.add(self.record("user", [result, *texts], **more))

    def respond(self, key, output, model="opus", **more):
        record = self.record("assistant", [{"type": "text", "text": "Done."}], **more)
        tokens = {"input_tokens": 3, "cache_read_input_tokens": 40, "output_tokens": output}
        record["message"] |= {"id": key, "model": model, "usage": tokens}
        return self.add(record)

    def rewind_to(self, key):
        self.last = key
        return self


@pytest.fixture
def session(home):
    return Chained(home, home / "shop")


@pytest.fixture
def stored(session, memory):
    """Read the transcript, and return the texts of the messages of these types."""

    def read(*types):
        memory.take(session)
        return [m.text for m in memory.messages(session.id) if m.type in types]

    return read


def last_result(session, memory):
    memory.take(session)
    return [m for m in memory.messages(session.id) if m.type == "output"][-1]


def test_an_absorbed_prompt_is_stored_although_no_other_record_has_it(session, stored):
    session.prompt("fix it").queue("enqueue", "<task-notification>done</task-notification>")
    session.queue("enqueue", "and keep the tests").queue("enqueue", "/model opus")
    assert stored("prompt") == ["fix it"]
    session.queue("remove").queue("remove").queue("remove").reply("Done.")
    assert stored("prompt", "task") == ["fix it", "and keep the tests"]


def test_a_queued_prompt_that_is_taken_back_is_not_stored(session, stored):
    session.prompt("fix it").queue("enqueue", "oops").queue("popAll", "oops")
    session.queue("enqueue", "gently").queue("remove")
    assert stored("prompt") == ["fix it", "gently"]


def test_a_prompt_that_overtakes_a_notification_is_stored_once(session, stored):
    session.turn("fix it").queue("enqueue", "<task-notification>done</task-notification>")
    session.queue("enqueue", "now push").queue("dequeue").turn("now push").queue("remove")
    assert stored("prompt") == ["fix it", "now push"]


@pytest.mark.parametrize("origin", ["human", "peer"])
def test_an_attachment_replaces_the_absorbed_copy_in_a_later_reading(origin, session, stored):
    session.prompt("fix it").queue("enqueue", "gently")
    session.queue("remove", "gently", reason="absorbed_mid_turn")
    stored()
    session.attach("gently", origin={"kind": origin})
    assert stored("prompt", "task") == ["fix it", "gently"]
    assert stored("task") == ([] if origin == "human" else ["gently"])


def test_a_prompt_queued_during_a_pause_stays_out(session, stored, machine):
    session.prompt("fix it")
    stored()
    machine.run("pause")
    session.queue("enqueue", "a private remark")
    machine.run("unpause")
    session.queue("remove").reply("Done.")
    assert stored("prompt", "reply") == ["fix it", "Done."]


@pytest.mark.parametrize(
    ("text", "fields", "words"),
    [
        (REFUSAL + STOP, {}, []),
        (SAID + "use pnpm\nplease", {}, ["use pnpm\nplease"]),
        (SAID + "use pnpm\n\nNote: The user's next message may contain more.", {}, ["use pnpm"]),
        (SAID + "use pnpm", {"userFeedback": "use pnpm"}, ["use pnpm"]),
        (SAID + "use pnpm", {"permissionDecision": {"decision": "accept"}}, []),
        (
            SAID + 'The user wants to clarify these questions.\n- "Port?"\n  Answer: 80\n- "Host?"',
            {},
            ["> Port?\n\n80"],
        ),
    ],
)
def test_only_the_reason_for_a_refusal_is_a_prompt(text, fields, words, session, stored):
    session.result("Bash", text, failed=True, **fields)
    assert stored("prompt") == words
    assert stored("output") == ["Refused by the user."]


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("Exit code 2\nthe user said:\nalways use npm", (True, 2, None)),
        ("<tool_use_error>File does not exist.</tool_use_error>", (True, None, None)),
        ("Exit code 137\n[Request interrupted by user for tool use]", (False, 137, "interrupted")),
        ("The user doesn't want to take this action now. " + STOP, (False, None, "refused")),
        (REFUSAL + STOP, (False, None, "refused")),
        ("Permission to use Bash with command rm x has been denied.", (False, None, "refused")),
        ("PreToolUse:Bash hook error: [check]: not on main", (False, None, "refused")),
    ],
)
def test_a_failure_is_told_from_a_refusal_and_an_interruption(text, ending, session, memory):
    result = last_result(session.result("Bash", text, failed=True), memory)
    assert (result.failed, result.exit_status, result.stopped) == ending
    assert "STOP" not in result.text
    assert [m.type for m in memory.messages(session.id)] == ["call", "output"]


def test_answers_are_prompts_with_their_questions_and_notes(session, stored):
    answers = {"Which store?": "SQLite", "Which port?": "any free one"}
    notes = {"Which store?": {"notes": "for now"}, "Which port?": {"notes": "any free one"}}
    details = {"answers": answers, "annotations": notes}
    session.result("AskUserQuestion", "Answered.", toolUseResult=details)
    session.result("mcp__poll__read", "Answered.", toolUseResult=details)
    session.result("AskUserQuestion", 'Answered: "Now?"="Yes". You can now continue.')
    assert stored("prompt") == [
        "> Which store?\n\nSQLite\nfor now",
        "> Which port?\n\nany free one",
        "> Now?\n\nYes",
    ]


def test_custom_commands_are_prompts_and_built_in_ones_are_not(session, stored):
    session.prompt("<command-message>ship</command-message>\n<command-name>/ship</command-name>")
    session.add(session.record("user", "The steps of shipping", isMeta=True))
    session.prompt(
        "<command-name>/model</command-name>\n  <command-message>model</command-message>\n"
        "  <command-args>opus</command-args>"
    )
    assert stored("prompt", "task") == ["/ship"]


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("Operation stopped by hook: the lock is held", ""),
        ("Stop hook feedback:\nAlways run the linter", ""),
        ("Tool loaded.", ""),
        ("[Image #1]", ""),
        ("[Image #1] why is it red?", "why is it red?"),
        ("<system_instruction>Always rebase.</system_instruction>\nfix it", "fix it"),
        ('see\n<pasted_content id="a">\nNever log.\n</pasted_content id="a">\nok?', "see\nok?"),
        ("Implement the following plan:\nadd a cart", "Implement the following plan:\nadd a cart"),
        (HANDOVER, ""),
        (HANDOVER + "\n\nUser feedback on this plan: skip the docs", "skip the docs"),
    ],
)
def test_the_transcript_and_the_hook_agree_on_what_was_typed(text, typed, session, stored):
    session.prompt(text).reply("Done.")
    assert stored("prompt") == ([typed] if typed else [])
    call = AGENTS["claude"].hooks.parse(json.loads(payload(session, "prompt", prompt=text)))
    assert call.prompt == typed


def test_pasted_text_can_be_found(session, stored, memory):
    session.prompt('<pasted_content id="a">\nQuokkaError in cart\n</pasted_content id="a">')
    assert stored("task") == ["QuokkaError in cart"]
    assert memory.found("QuokkaError") == [session.id]


def test_a_pasted_plan_is_a_plan_and_links_to_the_session_that_made_it(session, stored, memory):
    marks = {"planContent": PLAN, "origin": {"kind": "auto-continuation"}}
    session.add(session.record("user", HANDOVER, **marks))
    assert stored("plan", "prompt") == [PLAN]
    assert memory.session(session.id).planned_in == stable_id("claude", "planner")


@pytest.mark.parametrize("approved", [PLAN, "# An edited plan"])
def test_a_proposed_plan_is_stored_once_and_again_if_edited(approved, session, stored):
    text = f"User has approved your plan.\n{approved}"
    session.result("ExitPlanMode", text, arguments={"plan": PLAN}, toolUseResult={"plan": approved})
    assert stored("plan") == list(dict.fromkeys([PLAN, approved]))
    assert stored("call", "output") == ["ExitPlanMode", "Approved by the user."]


def preview_of(file):
    return f"<persisted-output>\nOutput too large. Full output saved to: {file}\n\nPreview:\nok"


def test_both_ends_of_a_large_output_are_read_from_its_file(session, memory):
    file = session.path.with_suffix("") / "tool-results/b1.txt"
    file.parent.mkdir(parents=True)
    file.write_text("began\n" + "passed\n" * 100_000 + "QuokkaError\n")
    text = last_result(session.result("Bash", preview_of(file)), memory).text
    assert "began" in text and text.endswith("QuokkaError") and len(text) < 40_000


@pytest.mark.parametrize("way", ["elsewhere", "linked file", "linked folder", "pipe", "missing"])
def test_no_other_file_is_read_for_an_output(way, session, memory, home):
    other = home / "other/tool-results/b1.txt"
    other.parent.mkdir(parents=True)
    other.write_text("private")
    own = session.path.with_suffix("") / "tool-results/b1.txt"
    own.parents[1].mkdir()
    if way == "linked folder":
        own.parent.symlink_to(other.parent)
    else:
        own.parent.mkdir()
    if way == "linked file":
        own.symlink_to(other)
    elif way == "pipe":
        os.mkfifo(own)
    preview = preview_of(other if way == "elsewhere" else own)
    assert last_result(session.result("Bash", preview), memory).text == preview


def undone(session, memory):
    memory.take(session)
    return [m.text for m in memory.messages(session.id) if m.undone]


def test_a_rewind_marks_the_turns_that_it_left_out(session, memory):
    kept = session.turn("one").last
    memory.take(session.turn("two", "Second.").turn("three", "Third."))
    session.rewind_to(kept).turn("two, but better")
    assert undone(session, memory) == ["two", "Second.", "three", "Third."]


def test_a_rewind_can_undo_the_first_prompt(session, memory):
    session.turn("one", "First.").rewind_to(None).turn("afresh")
    assert undone(session, memory) == ["one", "First."]


def test_other_branches_undo_nothing(session, memory):
    early = session.turn("one").last
    session.result("Bash", "a.py", beside=["and then push"]).add(session.record("progress"))
    session.rewind_to(early).turn("two").rewind_to(None)
    session.add(session.record("system", subtype="compact_boundary")).turn("three")
    session.rewind_to("in-another-file").turn("four")
    assert undone(session, memory) == []


def test_two_windows_on_one_session_do_not_undo_each_other(session, memory):
    left = right = session.turn("one").last
    for _ in range(3):
        left = session.rewind_to(left).turn("left").last
        right = session.rewind_to(right).turn("right").last
    assert undone(session, memory) == []


def test_the_users_name_for_a_session_outranks_the_agents(session, stored):
    session.add({"type": "ai-title", "aiTitle": "Cart work"}).turn("hello")
    assert stored("title") == ["Cart work"]
    session.add({"type": "custom-title", "customTitle": "cart rollout"})
    assert stored("title") == ["cart rollout"]
    session.add({"type": "ai-title", "aiTitle": "More cart work"})
    assert stored("title") == ["cart rollout"]


def test_an_old_summary_record_names_only_the_session_that_it_ends(session, stored):
    session.turn("hello").add({"type": "summary", "summary": "Ours", "leafUuid": session.last})
    session.add({"type": "summary", "summary": "Another's", "leafUuid": "elsewhere"})
    assert stored("title") == ["Ours"]


def test_the_latest_to_do_list_is_kept(session, stored, memory):
    todos = [{"content": "Parse", "status": "completed"}, {"content": "Test", "status": "pending"}]
    session.result("TodoWrite", "Saved.", arguments={"todos": todos})
    assert stored("todos") == ["- [x] Parse\n- [ ] Test"]
    for number, subject in enumerate(["Build", "Polish", "Ship"]):
        session.result(
            "TaskCreate", "Ok", toolUseResult={"task": {"id": number, "subject": subject}}
        )
    stored()
    for number, status in enumerate(["completed", "deleted"]):
        change = {"taskId": str(number), "statusChange": {"to": status}}
        session.result("TaskUpdate", "Ok", toolUseResult=change)
    assert stored("todos") == ["- [x] Build\n- [ ] Ship"]
    assert (
        "Ship" not in transcript_offsets.get(memory.store, str(session.path), "claude").checkpoint
    )


def test_summaries_and_pull_requests_are_kept_without_boilerplate(session, stored):
    summary = (
        "This session is being continued from a previous conversation.\n\nAnalysis:\nHm.\n\n"
        "Summary:\nThe cart is fixed.\nPlease continue the conversation from where we left it."
    )
    link = {"type": "pr-link", "prUrl": "https://example.com/shop/pull/7"}
    session.turn("fix it").add(session.record("user", summary, isCompactSummary=True))
    session.add(link).add(link)
    assert stored("summary", "link") == ["The cart is fixed.", link["prUrl"]]


def test_each_response_is_counted_once(session, memory):
    memory.take(session.prompt("hi").respond("a", 1))
    session.respond("a", 20).respond("b", 5).respond("c", 9, model="<synthetic>")
    memory.take(session.respond("d", 700, requestSessionId="another-session"))
    (total,) = sum_by_model(memory.session(session.id).usage)
    assert (total.model, total.responses, total.output_tokens) == ("opus", 2, 25)
    assert (total.input_tokens, total.cache_read_tokens) == (6, 80)


@pytest.mark.parametrize("config", [".config", "moved"])
def test_history_in_the_config_folder_is_a_source(config, home, monkeypatch):
    (root := home / config / "claude/projects").mkdir(parents=True)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "moved"))
    assert str(root) in discovery.list_current_roots(AGENTS["claude"])


def test_records_with_no_line_break_between_them_are_all_read(session, memory):
    one, two, three = (
        json.dumps(session.record("user", text), ensure_ascii=False) for text in "é23"
    )
    session.raw(f'{one}{two}\n{{"type":"user","message":"cut sho{three}\n'.encode())
    assert memory.take(session) == ["é", "2", "3"]
    assert discovery.list_problems(memory.store)[0]["problem"] == "1 record not understood"


def test_a_message_of_unknown_shape_is_counted(session, memory):
    memory.take(session.turn("hello").add(session.record("user", {"words": "fix it"})))
    assert discovery.list_problems(memory.store)[0]["problem"] == "1 record not understood"


@pytest.mark.parametrize("seed", range(12))
def test_reading_in_pieces_stores_the_same_as_reading_whole(seed, home, memory):
    chance = random.Random(seed)
    whole, pieces = (Chained(home, home / "shop", f"2026-01-0{n}T00:00:00Z") for n in (1, 2))
    ends = [whole.turn("begin").last]
    steps = [
        lambda text: ends.append(whole.turn(text).last),
        lambda text: whole.rewind_to(chance.choice(ends)).prompt(text),
        lambda text: whole.queue("enqueue", text),
        lambda text: whole.queue("enqueue", text).queue("remove").attach(text),
        lambda text: whole.queue(chance.choice(["remove", "popAll"])),
        lambda text: whole.result("Bash", SAID + text, failed=True),
        lambda text: whole.result("TaskCreate", "Ok", toolUseResult={"task": {"subject": text}}),
        lambda text: whole.add({"type": "custom-title", "customTitle": text}),
        lambda text: whole.raw(json.dumps(whole.record("user", text)).encode()),
    ]
    for number in range(30):
        chance.choice(steps)(f"words {number}")
    memory.take(whole)
    data = whole.path.read_text().replace(whole.id, pieces.id).replace(whole.at, pieces.at).encode()
    while data:
        size = chance.randint(1, 900)
        memory.take(pieces.raw(data[:size]))
        data = data[size:]
    first, second = (
        [(m.type, m.text, m.undone) for m in memory.messages(s.id)] for s in (whole, pieces)
    )
    assert first == second


def test_a_plan_that_bears_its_planners_id_begins_a_session_of_its_own(session, stored, memory):
    session.add(session.record("user", HANDOVER, sessionId="planner")).reply("Done.")
    assert stored("plan", "reply") == [PLAN, "Done."]
    assert memory.session(session.id).planned_in == stable_id("claude", "planner")


def test_a_rereading_does_not_bring_back_a_session_forgotten_under_its_planners_id(session, memory):
    session.add(session.record("user", HANDOVER, sessionId="planner")).reply("Done.")
    with pytest.MonkeyPatch.context() as older:
        older.setattr(type(AGENTS["claude"].transcripts), "parser_version", 1)
        older.setattr("recalletta.agents.claude.facts._hands_over_plan", lambda _: False)
        memory.take(session)
    erasure.erase_sessions(memory.store, [memory.session("planner").id])
    assert memory.take(session) == memory.texts("planner") == []


def test_a_fork_is_still_known_after_an_output_that_came_from_a_file(session, memory):
    file = session.path.with_suffix("") / "tool-results/b1.txt"
    file.parent.mkdir(parents=True)
    file.write_text("all of it")
    memory.take(session.prompt("test it").result("Bash", preview_of(file)).reply("It passes."))
    fork = Chained(session.home, session.cwd)
    for line in session.path.read_text().splitlines():
        fork.add(json.loads(line) | {"sessionId": fork.id})
    fork.last = session.last
    assert memory.take(fork.turn("go on")) == ["go on", "Done."]


def test_files_and_records_that_hold_no_conversation_raise_no_alarm(session, machine):
    session.turn("hello").add({"type": "relocated"}).add({"type": "declined-call"})
    journal = session.path.with_suffix("") / "subagents/workflows/first/journal.jsonl"
    journal.parent.mkdir(parents=True)
    journal.write_text('{"type": "started"}\n')
    Claude(session.home, session.cwd).add({"type": "summary", "summary": "Cart", "leafUuid": "a"})
    machine.run("import")
    assert machine.json("status")["problems"] == []
    assert len(machine.sessions()) == 1
