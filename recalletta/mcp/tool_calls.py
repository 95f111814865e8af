"""Answers the tool calls of a relay that has made the handshake. A test compares it with the SDK."""

import json
import threading
from contextlib import suppress
from typing import Any, BinaryIO, Literal

import msgspec

from recalletta.mcp.dispatch import NO_SUCH_TOOL, ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.model import Json

_PARSE_ERROR, _INVALID_REQUEST, _NO_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602


class _Request(msgspec.Struct):
    """A JSON-RPC request, less its id."""

    jsonrpc: Literal["2.0"]
    method: str
    params: dict[str, Any] | None = None


class _ToolCall(msgspec.Struct):
    """The parameters of `tools/call`."""

    name: str
    arguments: dict[str, Any] | None = None
    meta: dict[str, Any] | None = msgspec.field(default=None, name="_meta")


def serve(dispatcher: ToolDispatcher, reader: BinaryIO, writer: BinaryIO) -> None:
    """Answer each request in a thread of its own, until the relay disconnects and all have ended."""
    lock = threading.Lock()

    def answer(request_id: object, line: bytes) -> None:
        """Write the response to one request, unless the relay has left."""
        response = {"jsonrpc": "2.0", "id": request_id} | _respond(dispatcher, line)
        text = json.dumps(response, ensure_ascii=False) + "\n"
        with lock, suppress(OSError):
            writer.write(text.encode(errors="backslashreplace"))
            writer.flush()

    threads: list[threading.Thread] = []
    with suppress(OSError):
        for line in reader:
            # The relay has parsed each whole line in the same way. A notification has no id.
            if line.endswith(b"\n") and (request_id := json.loads(line).get("id")) is not None:
                thread = threading.Thread(target=answer, args=(request_id, line), daemon=True)
                threads = [*filter(threading.Thread.is_alive, threads), thread]
                thread.start()
    for thread in threads:
        thread.join()


def _respond(dispatcher: ToolDispatcher, line: bytes) -> Json:
    """Run a request, and return the `result` or the `error` of its response."""
    try:
        request = msgspec.json.decode(line, type=_Request)
    except msgspec.ValidationError:
        return _format_error(_INVALID_REQUEST, "Invalid request")
    except (ValueError, RecursionError):  # such as half of a surrogate pair, which `json` accepts
        return _format_error(_PARSE_ERROR, "Parse error")
    if request.method == "initialize":  # the relay's own, whose answer it drops
        return {"result": {}}
    if request.method != "tools/call":
        return _format_error(_NO_METHOD, "Method not found")
    try:
        call = msgspec.convert(request.params, _ToolCall)
    except msgspec.ValidationError:
        return _format_error(_INVALID_PARAMS, "Invalid request parameters")
    if not (tool := TOOLS.get(call.name)):
        return _format_error(_INVALID_PARAMS, NO_SUCH_TOOL)
    return {"result": dispatcher.call_tool(tool, call.arguments or {}, call.meta or {}).to_json()}


def _format_error(code: int, message: str) -> Json:
    """Return the `error` member of a response."""
    return {"error": {"code": code, "message": message}}
