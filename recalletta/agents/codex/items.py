"""Reads the completed items in which current rollouts report commands, patches and MCP calls."""

from recalletta.agents import content
from recalletta.agents.codex.outcomes import Outcome, build_exit
from recalletta.agents.content import as_object, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json

TOOL_ITEMS = ("CommandExecution", "FileChange", "McpToolCall")


def parse_tool_item(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, Outcome]:
    """Return the call and the outcome of an item whose type is one of `TOOL_ITEMS`."""
    if item["type"] == "CommandExecution":
        call, text = _parse_command(key, at, item)
    elif item["type"] == "FileChange":
        call, text = _parse_file_change(key, at, item)
    else:
        call, text = _parse_mcp_call(key, at, item)
    if item.get("status") == "declined":
        return call, Outcome(text, stopped="refused", status="Declined")
    outcome = build_exit(text, item.get("exit_code"))
    if item.get("status") == "failed" or as_object(item.get("result")).get("isError"):
        outcome.failed = True
        outcome.status = outcome.status or "Failed"
    return call, outcome


def _parse_command(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, str]:
    """Return the shell call of a `CommandExecution` item, and its output."""
    call = content.build_call(key, at, "shell", {"command": item.get("command", "")})
    call.folder = as_string(item.get("cwd"))
    return call, as_string(item.get("aggregated_output"))


def _parse_file_change(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, str]:
    """Return the `apply_patch` call of a `FileChange` item, and its output."""
    changes = as_object(item.get("changes"))
    lines = [" ".join(changes)]
    for change in map(as_object, changes.values()):
        lines.append(as_string(change.get("unified_diff") or change.get("content")))
    call = content.build_call(key, at, "apply_patch", "\n".join(lines), edits=True)
    call.files = list(changes)
    return call, as_string(item.get("stdout")) + as_string(item.get("stderr"))


def _parse_mcp_call(key: str, at: int | None, item: Json) -> tuple[ParsedMessage, str]:
    """Return the call of an `McpToolCall` item, and its result or else its error."""
    tool = f"mcp__{item.get('server')}__{item.get('tool')}"
    call = content.build_call(key, at, tool, item.get("arguments"))
    result = content.join_text(as_object(item.get("result")).get("content"))
    return call, result or as_string(as_object(item.get("error")).get("message"))
