"""The tests play the user, also when an agent runs them."""

import pytest

from tests.mail.live import Live

pytestmark = pytest.mark.slow

PLAYS_THE_USER = (
    "tests/kb/test_entries.py::test_a_command_run_from_an_agents_shell_is_marked_as_its"
)


def test_a_run_below_an_agent_passes_and_gives_its_status(machine, pytestconfig, tmp_path):
    agent = Live(machine, pytestconfig.rootpath, env={"CLAUDE_CODE_SESSION_ID": "outer"})
    command = "python", "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'run'}"
    try:
        status, out, _ = agent.run(*command, PLAYS_THE_USER).result()
        assert status == 0 and "1 passed" in out, out
        assert agent.run(*command, PLAYS_THE_USER, "-k", "no_such_test").result()[0] == 5
    finally:
        agent.kill()
