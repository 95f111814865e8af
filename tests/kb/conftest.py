import pytest

from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from tests.support.transcripts import Claude


@pytest.fixture
def shop(machine, memory, monkeypatch):
    """A repository, which is the working folder."""
    monkeypatch.chdir(folder := machine.repository())
    return folder


@pytest.fixture
def blog(machine):
    return machine.repository("blog")


@pytest.fixture
def tell(home, memory, shop):
    """Store a session, and return its id."""

    def tell(prompt, reply="Done.", folder=shop):
        memory.take(transcript := Claude(home, folder).turn(prompt, reply))
        return memory.session(transcript.id).id

    return tell


@pytest.fixture
def tool(memory, shop):
    def tool(name, failed=False, cwd=shop, **arguments):
        answer = ToolDispatcher(Caller(str(cwd)), memory.index).call_tool(
            TOOLS[name], arguments, {}
        )
        assert answer.failed == failed, answer.text
        return answer.text

    return tool
