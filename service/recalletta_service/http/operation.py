"""How a route is declared, and what its handler receives and returns.

Routes are data, so that the server, the OpenAPI description and the tests all use one table.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from anyio import to_thread
from starlette.types import ASGIApp

from recalletta_service.storage import Database
from recalletta_service.storage.model import User

T = TypeVar("T")


class ApiCall(NamedTuple):
    """What a handler receives: the database, the authenticated user and the parsed request."""

    database: Database
    user: User
    path: Mapping[str, str]  # the parameters in the URL's path
    params: Any  # the parsed body or query: the operation's `request_type`, or None
    reserve_worker: Callable[[], AbstractAsyncContextManager[None]] = (
        nullcontext  # waits for a thread
    )

    async def run_in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        """Run blocking work, such as a database query, on a worker thread, and return its result.

        First wait for a thread within the concurrency limits, and raise 429 or 503 if that times
        out.
        """
        async with self.reserve_worker():
            return await to_thread.run_sync(work, *arguments)


class StatusResponse(NamedTuple):
    """A handler's result with an HTTP status of its own choosing. Other results are sent as 200."""

    status: int
    body: object


class AsgiResponse(NamedTuple):
    """A handler's result that leaves the response to an ASGI application, such as the MCP server.

    The application reads the call's `params` as JSON or, if there are none, the body as it was
    sent.
    """

    app: ASGIApp


@dataclass(frozen=True)
class Operation:
    """One route: its method, path and handler, and the types that the OpenAPI description shows.

    The handler runs on a worker thread, unless it is a coroutine function. It returns anything that
    msgspec can encode, a `StatusResponse` or an `AsgiResponse`, or raises `HttpError`.
    """

    method: str
    path: str
    handler: Callable[[ApiCall], object | Awaitable[object]]
    summary: str
    request_type: type | None = None  # the JSON body of a POST or PUT, else the query string
    response_types: Mapping[int, type] = field(default_factory=dict)  # besides the usual errors

    @property
    def has_body(self) -> bool:
        """Return True if the request's data comes as a JSON body, and False for a query string."""
        return self.method in ("POST", "PUT")
