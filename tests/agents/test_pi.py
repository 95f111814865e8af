"""What is particular to pi's transcripts."""

import random

import pytest

from recalletta import agents
from recalletta.model import ModelTokens, sum_by_model
from tests.agents.expected import CONVERSATIONS, PLAN
from tests.agents.test_contract import INDEX, SAMPLES, conversation, import_all
from tests.support.reading import assert_pieces_match_whole, list_of_type, list_undone
from tests.support.transcripts import Transcript


class Pi(Transcript):
    agent = "pi"

    def place(self):
        return f".pi/agent/sessions/--project--/2026_{self.id}.jsonl"

    def begin(self):
        self.add({"type": "session", "id": self.id, "cwd": self.cwd, "timestamp": self.now()})

    def message(self, **message):
        return self.add({"type": "message", "timestamp": self.now(), "message": message})

    def entry(self, key, parent, kind, **fields):
        return self.add(
            {"type": kind, "id": key, "parentId": parent, "timestamp": self.now()} | fields
        )

    def say(self, key, parent, role="user", **more):
        """Add a message whose text is its id."""
        return self.entry(key, parent, "message", message={"role": role, "content": key} | more)


def test_a_fork_whose_parent_is_gone_brings_the_parents_messages(home, memory):
    fork, parent = (
        next(s for s in INDEX if (s["agent"], s["scenario"]) == ("pi", scenario))
        for scenario in ("forked", "resumed")
    )
    (home / "fork.jsonl").write_bytes((SAMPLES / fork["path"]).read_bytes())
    memory.read("pi", home / "fork.jsonl")
    assert conversation(memory.messages(parent["session_id"])) == PLAN
    assert conversation(memory.messages(fork["session_id"])) == CONVERSATIONS["forked"]


def test_attached_files_and_shell_commands_are_not_the_users_words(home, memory):
    session = Pi(home, home)
    session.message(role="user", content='<file name="a.md">\nAlways use tabs.\n</file>\nReview it')
    session.message(role="bashExecution", command="make", output="no rule", exitCode=2)
    memory.take(session)
    assert [(m.type, m.text, m.failed) for m in memory.messages(session.id)] == [
        ("prompt", "Review it", False),
        ("call", "bash make", False),
        ("output", "no rule", True),
    ]


def test_the_folder_that_its_settings_name_is_read(home, memory):
    session = Pi(home, home).message(role="user", content="moved")
    session.path.parent.rename(home / "talks")
    (home / ".pi/agent/settings.json").write_text('{"sessionDir": "~/talks"}')
    import_all(memory)
    assert memory.texts(session.id) == ["moved"]


USAGE = {"input": 200, "output": 50, "cacheRead": 800, "cacheWrite": 5}


def test_a_skill_is_stored_as_it_was_typed(home, memory):
    skill = '<skill name="tidy" location="/s/SKILL.md">\nAlways use tabs.\n</skill>'
    session = Pi(home, home).message(role="user", content=f"{skill}\n\nthe cart")
    session.message(role="user", content=skill)
    assert memory.take(session) == ["/skill:tidy the cart", "/skill:tidy"]


@pytest.mark.parametrize(
    ("text", "is_error", "outcome"),
    [
        ("Command exited with code 9", False, (False, 0, None)),
        ("no rule\n\nCommand exited with code 2", True, (True, 2, None)),
        ("half\n\nCommand aborted", True, (False, None, "interrupted")),
        ("Blocked by user", True, (False, None, "refused")),
        ("Command timed out after 5 seconds", True, (True, None, None)),
    ],
)
def test_a_result_says_how_its_command_ended(text, is_error, outcome, home, memory):
    calls = [{"type": "toolCall", "id": key, "name": "bash", "arguments": {}} for key in "ab"]
    session = Pi(home, home).message(role="assistant", content=calls)
    session.message(
        role="toolResult", toolCallId="b", toolName="bash", content=text, isError=is_error
    )
    memory.take(session)
    _, second, result = memory.messages(session.id)
    assert (result.call, result.failed, result.exit_status, result.stopped) == (second.id, *outcome)


def test_a_file_outside_pis_folder_is_not_read(home, memory):
    (home / "pi-bash-1.log").write_text("the whole output")
    details = {"fullOutputPath": str(home / "pi-bash-1.log")}
    session = Pi(home, home).message(
        role="toolResult", toolName="bash", content="tail", details=details
    )
    assert memory.take(session) == ["tail"]


def test_answers_todos_the_name_and_summaries_are_kept(home, memory):
    session = Pi(home, home).say("hello", None)
    form = {"questions": [{"id": "q", "prompt": "When?"}], "answers": [{"id": "q", "label": "Now"}]}
    for tool, details in {
        "question": {"question": "Which queue?", "answer": "Redis"},
        "questionnaire": form,
        "todo": {"todos": [{"text": "Move it", "done": True}]},
    }.items():
        session.message(role="toolResult", toolName=tool, content="ok", details=details)
    session.entry("c", "hello", "compaction", summary="So far.")
    memory.take(session.entry("n", "c", "session_info", name="numbat audit"))
    prompts = ["hello", "> Which queue?\n\nRedis", "> When?\n\nNow"]
    assert list_of_type(memory, session, "prompt") == prompts
    assert list_of_type(memory, session, "todos") == ["- [x] Move it"]
    assert list_of_type(memory, session, "summary") == ["So far."]
    assert memory.found("numbat") == [session.id]


def test_leaving_a_branch_undoes_it_and_going_back_restores_it(home, memory):
    session = Pi(home, home).say("root", None).say("first", "root").say("more", "first")
    session.entry("s", "root", "branch_summary", summary="Tried the first.").say("second", "s")
    assert memory.take(session) == ["root", "first", "more", "second"]
    assert list_undone(memory, session) == ["first", "more"]
    memory.take(session.say("back", "first"))
    assert list_undone(memory, session) == ["more", "second"]


def test_a_broken_line_undoes_nothing(home, memory):
    session = Pi(home, home).say("root", None).raw(b'{"id": "lost\n').say("next", "lost")
    memory.take(session.say("wrong", "next").say("right", "next"))
    assert list_undone(memory, session) == ["wrong"]


@pytest.mark.parametrize("seed", range(5))
def test_in_any_pieces_only_the_path_to_the_newest_entry_stands(seed, home, memory):
    chance, parents, session = random.Random(seed), {}, Pi(home, home)
    for n in range(25):
        parents[f"m{n}"] = f"m{n - 1}" if n and n % 3 else chance.choice([None, *parents])
        session.say(f"m{n}", parents[f"m{n}"], "assistant", model="big", usage=USAGE)
    assert_pieces_match_whole(memory, session, chance)
    key = "m24"
    while key:
        key = parents.pop(key)
    assert list_undone(memory, session) == list(parents)


def test_tokens_count_once_though_a_fork_copies_them(home, memory):
    parent, fork = Pi(home, home, "2026-01-01T10:00:00Z"), Pi(home, home, "2026-01-01T10:00:00Z")
    fork.path.unlink()
    header = {"type": "session", "id": fork.id, "cwd": fork.cwd, "parentSession": str(parent.path)}
    fork.add(header | {"timestamp": "2026-01-01T11:00:00Z"})
    for session in (parent, fork):
        session.say("a", None, "assistant", model="big", usage=USAGE)
        session.entry("c", "a", "compaction", summary="So far.", usage=USAGE)
    fork.at = "2026-01-01T11:01:00Z"
    memory.take(parent)
    assert memory.take(fork.say("b", "c", "assistant", model="small", usage=USAGE)) == ["b"]
    assert [sum_by_model(memory.session(each.id).usage) for each in (parent, fork)] == [
        [ModelTokens("big", 2, 400, 100, 1600, 10)],
        [ModelTokens("small", 1, 200, 50, 800, 5)],
    ]


def test_subagents_belong_to_their_parent(home, memory):
    parent = Pi(home, home).say("review", None)
    name = f"2026-01-01T10-00-00-000Z_{parent.id}"
    children = [Pi(home, home).say("numbats", None) for _ in range(2)]
    for number, child in enumerate(children):
        (folder := parent.path.parent / name / f"job/run-{number}").mkdir(parents=True)
        child.path = child.path.rename(folder / "session.jsonl")
    (artifacts := parent.path.parent / "subagent-artifacts").mkdir()
    (artifacts / "job.jsonl").write_text('{"type": "turn_start"}\n')
    assert import_all(memory).problems == []
    assert memory.found("numbats") == [parent.id]
    assert [m.type for child in children for m in memory.messages(child.id)] == ["task", "task"]
    transcripts = agents.get_agent("pi").transcripts  # a pause keeps offsets by these names
    assert len({transcripts.stable_name(str(child.path)) for child in children}) == 2


def test_a_message_of_unknown_shape_is_counted(home, memory):
    session = Pi(home, home).message(role="user", content=[{"type": "speech", "said": "words"}])
    session.message(role="user", parts=["words"]).message(role="user", content=[{"type": "image"}])
    assert memory.read("pi", session.path).problem == "2 records not understood"
