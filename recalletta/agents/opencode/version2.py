"""Converts the messages of opencode 2 to the shape of opencode 1, so that one parser reads both."""

from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.model import Json

# The types of message that hold no conversation.
BOOKKEEPING = (
    "agent-switched",
    "idle",
    "location-switched",
    "model-switched",
    "skill",
    "synthetic",
    "system",
)
_FILE_TOOLS = ("read", "edit", "write")


def convert_message(kind: str, data: Json) -> Json | None:
    """Return a message's `info` and `parts`, or None if its type or shape is not known."""
    info = {
        "role": "assistant",
        "modelID": as_object(data.get("model")).get("id"),
        "tokens": data.get("tokens"),
    }
    match kind, data:
        case "user", {"text": str(text)}:
            return {"info": {"role": "user"}, "parts": [{"type": "text", "text": text}]}
        case "assistant", {"content": list(items)}:
            return {"info": info, "parts": [*map(_convert_part, as_objects(items))]}
        case "compaction", _:
            is_done = data.get("status", "completed") == "completed"
            parts = [{"type": "text", "text": data.get("summary")}] if is_done else []
            return {"info": info | {"summary": True}, "parts": parts}
        case "shell", {"command": str()}:
            return {"info": info, "parts": [_convert_shell(data)]}
    return None


def _convert_part(part: Json) -> Json:
    """Return an item of a response as a part. Only a tool call has a new shape."""
    if part.get("type") != "tool":
        return part
    state, tool = as_object(part.get("state")), as_string(part.get("name"))
    time, error = as_object(part.get("time")), as_object(state.get("error"))
    arguments = state.get("input")
    if tool in _FILE_TOOLS:
        arguments = content.rename_arguments(arguments, {"path": "filePath"})
    output = content.text_parts(state.get("content") or [])
    converted = {
        "status": "pending" if state.get("status") == "streaming" else state.get("status"),
        "input": arguments,
        "output": "\n".join(filter(None, [as_string(error.get("message")), *output])),
        "error_type": error.get("type"),
        "metadata": state.get("metadata") or state.get("structured"),
        "time": {"start": time.get("created"), "end": time.get("completed")},
    }
    return {"type": "tool", "tool": tool, "state": converted}


def _convert_shell(data: Json) -> Json:
    """Return a command that the user ran as a tool part, which is how opencode 1 records one."""
    output = data.get("output")
    state = {
        "status": "running" if data.get("status") == "running" else "completed",
        "input": {"command": data["command"]},
        "output": as_string(output) or as_object(output).get("output"),
        "metadata": {"exit": data.get("exit"), "interrupted": data.get("status") == "killed"},
        "time": {"end": as_object(data.get("time")).get("completed")},
    }
    return {"type": "tool", "tool": "shell", "state": state}
