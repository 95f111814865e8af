"""The error that ends a request, and the JSON that every error response has."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from starlette.responses import Response

from recalletta.text import to_storable
from recalletta_service.http import api_keys


# The kind of an error, and its explanation for people.
class Problem(Struct):
    type: str
    message: str


# The body of every error response.
class Failure(Struct):
    error: Problem


class HttpError(Exception):
    """An error that ends a request with this status and a JSON body. The request changed nothing."""

    def __init__(
        self,
        status: int,
        type: str,
        message: str,
        headers: Mapping[str, str] | None = None,
        *,
        reason: str | None = None,
    ) -> None:
        """Store the response's parts. `reason` labels the error in the metrics, and defaults to
        `type`.
        """
        super().__init__(message)
        self.status = status
        self.type = type
        self.headers = headers
        self.reason = reason or type  # the label under which the metrics count it

    def to_problem(self) -> Problem:
        """Return the error's type and message, with any key in the message masked."""
        return Problem(self.type, api_keys.mask_keys(to_storable(str(self))))

    def to_response(self) -> Response:
        """Return the HTTP response that reports this error."""
        return json_response(Failure(self.to_problem()), self.status, self.headers)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Return a response with `body` encoded as JSON."""
    return Response(msgspec.json.encode(body), status, headers, "application/json")


def too_many_requests(reason: str, problem: str, seconds: int) -> HttpError:
    """Return a 429 that tells the client to retry in `seconds`. `reason` labels it in the metrics."""
    return _retry_later_error(429, "rate_limited", reason, problem, seconds)


def service_unavailable(reason: str, problem: str) -> HttpError:
    """Return a 503 that tells the client to retry in 2 seconds. `reason` labels it in the metrics."""
    return _retry_later_error(503, "internal", reason, problem, 2)


def _retry_later_error(
    status: int, type: str, reason: str, problem: str, seconds: int
) -> HttpError:
    """Return an error whose message and `Retry-After` header say when to send the request again."""
    message = f"{problem} Send this again in {seconds} s."
    return HttpError(status, type, message, {"Retry-After": str(seconds)}, reason=reason)


def unauthorized(problem: str) -> HttpError:
    """Return a 401 that asks for a bearer token."""
    return HttpError(401, "unauthorized", problem, {"WWW-Authenticate": "Bearer"})
