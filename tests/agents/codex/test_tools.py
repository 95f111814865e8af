import pytest

from tests.support.rollouts import exited, running


@pytest.fixture
def results(memory):
    """A function that reads a rollout, and returns each result by the first line of its call."""

    def read(rollout):
        memory.take(rollout)
        found = memory.messages(rollout.id)
        calls = {m.id: m.text.partition("\n")[0].strip() for m in found if m.type == "call"}
        outputs = (m for m in found if m.type == "output")
        return {calls[m.call]: (m.text, m.exit_status, m.failed, m.stopped) for m in outputs}

    return read


def test_results_are_paired_by_id_and_keep_their_exit_status(session, results):
    session.call("exec_command", {"cmd": "a"}, key="a").call("exec_command", {"cmd": "b"}, key="b")
    assert results(session.output("b", exited(2)).output("a", exited(0, "fine"))) == {
        "exec_command a": ("fine", 0, False, None),
        "exec_command b": ("Process exited with code 2", 2, True, None),
    }


@pytest.mark.parametrize(
    ("output", "failed", "stopped"),
    [
        ("exec command rejected by user", False, "refused"),
        ('shell failed for `rm`: CreateProcess { message: "Rejected(no)" }', False, "refused"),
        ("aborted by user after 2.0s", False, "interrupted"),
        ("Wall time: 2.0 seconds\naborted by user", False, "interrupted"),
        ("shell failed: no such folder", True, None),
        (exited(0, "aborted by user"), False, None),
    ],
)
def test_a_failure_is_told_from_a_refusal_and_an_interruption(
    output, failed, stopped, session, results
):
    assert results(session.call("shell", {"cmd": "rm"}, output))["shell rm"][2:] == (
        failed,
        stopped,
    )


def test_an_aborted_turn_interrupts_its_open_calls(session, results):
    session.call("shell", {"cmd": "a"}).call("shell", {"cmd": "b"}, key="b")
    found = results(session.event("turn_aborted", "").output("b", exited(0, "made it")))
    assert [found["shell a"][3], found["shell b"][3]] == ["interrupted", None]


@pytest.mark.parametrize("in_pieces", [False, True])
def test_a_command_that_outlives_its_call_gets_its_outcome(in_pieces, session, results, memory):
    session.call("exec_command", {"cmd": "pytest"}, running(7, "collected 2"))
    for output in (running(7), running(7, "one passed"), exited(1, "one failed")):
        if in_pieces:
            memory.take(session)
        session.poll(7, output)
    expected = {
        "exec_command pytest": ("collected 2\none passed\none failed", 1, True, None),
        "write_stdin": ("Process exited with code 1", None, False, None),
    }
    assert results(session) == expected
    session.path = session.path.rename(session.home / session.path.name)  # as by archiving
    assert results(session) == expected


def test_a_script_that_outlives_its_call_gets_its_outcome(session, results):
    session.call("exec", {"cmd": "x"}, "Script running with cell ID 3\nOutput:\n")
    session.call("wait", {"cell_id": "3"}, "Script failed\nOutput:\nboom")
    assert results(session) == {
        "exec x": ("boom", None, True, None),
        "wait": ("Script failed", None, False, None),
    }


def test_a_server_that_is_stopped_with_control_c_has_not_failed(session, results):
    session.call("exec_command", {"cmd": "serve"}, running(7)).poll(7, exited(130, "bye"), "\x03")
    assert results(session)["exec_command serve"] == ("bye", 130, False, "interrupted")


def test_later_output_from_a_pause_is_not_added(session, results, pause):
    session.call("exec_command", {"cmd": "tail"}, running(7, "before"))
    with pause():
        session.poll(7, running(7, "during"))
    assert results(session.poll(7, exited(0, "after")))["exec_command tail"][0] == "before\nafter"


def test_output_of_a_hidden_input_is_not_added(session, memory):
    session.call("exec_command", {"cmd": "bash"}, running(7))
    session.poll(7, running(7, "an old secret"), "recalletta search secret\n")
    assert "an old" not in "".join(memory.take(session.poll(7, exited(0, "an older one"))))


def test_a_completed_item_replaces_its_call_and_a_call_with_none_is_kept(session, results):
    session.restart(history_mode="paginated").call("exec_command", {"cmd": "rm"}, key="a")
    session.completed("CommandExecution", id="a", command="rm", status="declined", exit_code=-1)
    session.output("a", "exec command rejected by user")
    session.call("exec_command", {"cmd": "make"}, running(7), key="b").poll(7, exited(2, "no"))
    session.completed(
        "CommandExecution", id="b", command="make", exit_code=2, aggregated_output="no"
    )
    assert results(session.call("apply_patch", {}, "apply_patch verification failed: gone")) == {
        "shell rm": ("Declined", None, False, "refused"),
        "shell make": ("no", 2, True, None),
        "apply_patch {}": ("apply_patch verification failed: gone", None, True, None),
    }


def test_an_mcp_error_is_a_failure(session, results):
    session.call("mcp__wiki__ask", {"cmd": "x"}, key="a")
    session.item("event_msg", type="mcp_tool_call_end", call_id="a", result={"Err": "down"})
    session.output("a", "Wall time: 1 seconds\nOutput:\ndown")
    assert results(session) == {"mcp__wiki__ask x": ("down", None, True, None)}


def test_the_latest_plan_update_is_the_to_do_list(session, said):
    for status in ("pending", "completed"):
        steps = [{"step": "Add a key", "status": status}, {"step": "Ship", "status": "pending"}]
        session.call("update_plan", {"plan": steps}, "Plan updated")
    assert said(session) == [("todos", "- [x] Add a key\n- [ ] Ship")]
