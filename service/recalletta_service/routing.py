"""A route as data, so that the server, its description and its tests go by one table."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recalletta_service.model import User
from recalletta_service.storage import Database


class Call(NamedTuple):
    """A request that came with a valid key, and fits its operation's shape."""

    database: Database
    user: User
    path: Mapping[str, str]
    asked: Any  # an instance of the operation's `takes`, or None


class Answer(NamedTuple):
    """For a status other than 200."""

    status: int
    body: object


@dataclass(frozen=True)
class Operation:
    """`handle` runs on a worker thread, unless it is a coroutine function."""

    method: str
    path: str
    handle: Callable[[Call], object | Awaitable[object]]
    summary: str
    takes: type | None = None  # the JSON body of a POST or PUT, else the query string
    answers: Mapping[int, type] = field(default_factory=dict)  # the body for each status of success
