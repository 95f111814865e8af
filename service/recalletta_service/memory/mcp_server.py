"""The MCP server behind `/mcp`, as stateless Streamable HTTP.

The SDK is slow to load, so this module is imported only by the first request.
"""

import logging
from functools import cache
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from recalletta import __version__
from recalletta_service.http import api_keys, requests
from recalletta_service.http.errors import HttpError
from recalletta_service.http.operation import ApiCall
from recalletta_service.memory.mcp_tools import TOOLS
from recalletta_service.storage import Unavailable

_INSTRUCTIONS = (
    "The user's long-term memory. Look in it before you answer anything about the user, their "
    "preferences or their work, and add to it what they would want you to know next time."
)

_log = logging.getLogger(__name__)


def create_app(call: ApiCall) -> ASGIApp:
    """Return an ASGI application that serves one MCP request, for the caller's data only."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_declare_tools())

    async def call_tool(
        _: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        text, failed = await _run_tool(call, request.name, request.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        server: Server[Any] = Server(
            "recalletta",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        # No Host check: a rebound name gains nothing without a key, and Docker uses its own name.
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=requests.MAX_BODY
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return serve


async def _run_tool(call: ApiCall, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """Run a tool, and return its result or its error as JSON text, with True if it failed.

    Raise `MCPError` for an unknown tool, and log an unexpected error. Arguments are read leniently:
    models send null or "" for what they leave out, and "5" for 5.
    """
    if not (tool := TOOLS.get(name)):
        raise MCPError(types.INVALID_PARAMS, f"No such tool. The tools are: {', '.join(TOOLS)}.")
    present = {name: value for name, value in arguments.items() if value not in (None, "")}
    try:
        params: Any = msgspec.convert(present, tool.arguments_type, strict=False)
        return msgspec.json.encode(await tool.run(call._replace(params=params))).decode(), False
    except msgspec.ValidationError as error:
        problem = {"type": "invalid_request", "message": api_keys.mask_keys(str(error))}
    except HttpError as error:
        problem = {"type": error.type, "message": str(error)}
    except Unavailable:
        problem = {"type": "internal", "message": "The database is unavailable. Try again soon."}
    except Exception:
        _log.exception("The tool %s failed.", name)
        problem = {"type": "internal", "message": "The service failed, and its log says why."}
    return msgspec.json.encode({"error": problem}).decode(), True


@cache
def _declare_tools() -> list[types.Tool]:
    """Return the tools as `tools/list` describes them."""
    return [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=_build_input_schema(tool.arguments_type),
            annotations=types.ToolAnnotations(
                read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False
            ),
        )
        for name, tool in TOOLS.items()
    ]


def _build_input_schema(shape: type) -> dict[str, Any]:
    """Return a struct's JSON schema as one flat object with no unions, as some providers require."""
    [described] = msgspec.json.schema(shape)["$defs"].values()
    properties = {
        name: field["anyOf"][0] if "anyOf" in field else field
        for name, field in described["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": described["required"]}
