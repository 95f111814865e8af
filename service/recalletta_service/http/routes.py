"""A route as data, so that the server, its description and its tests go by one table."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from anyio import to_thread
from starlette.types import ASGIApp

from recalletta_service.model import User
from recalletta_service.storage import Database

T = TypeVar("T")


class Call(NamedTuple):
    """A request that came with a valid key, and fits its operation's shape."""

    database: Database
    user: User
    path: Mapping[str, str]
    asked: Any  # an instance of the operation's `takes`, or None
    worker: Callable[[], AbstractAsyncContextManager[None]] = nullcontext  # waits for a thread

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        """How a coroutine does anything that blocks, such as using the database."""
        async with self.worker():
            return await to_thread.run_sync(work, *arguments)


class Answer(NamedTuple):
    """For a status other than 200."""

    status: int
    body: object


class Relay(NamedTuple):
    """Leaves the answer to an ASGI application, such as an MCP transport, after all the checks.

    The body that it reads is `asked` as JSON or, if the operation takes nothing, the one sent.
    """

    app: ASGIApp


@dataclass(frozen=True)
class Operation:
    """`handle` runs on a worker thread, unless it is a coroutine function.

    It returns anything that msgspec can encode, an `Answer` or a `Relay`, or raises `Refusal`.
    """

    method: str
    path: str
    handle: Callable[[Call], object | Awaitable[object]]
    summary: str
    takes: type | None = None  # the JSON body of a POST or PUT, else the query string
    answers: Mapping[int, type] = field(default_factory=dict)  # besides the usual errors

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT")
