"""Limits on the number of client connections, and on how long one may be idle.

uvicorn has neither, so this subclasses its protocol. That is internal to uvicorn, which is why
pyproject.toml gives uvicorn an upper bound.
"""

import asyncio
import sys
from functools import cache
from http import HTTPStatus

from uvicorn.protocols.http.h11_impl import H11Protocol

from recalletta_service.http import metrics, requests
from recalletta_service.http.errors import HttpError, service_unavailable

MAX_CONNECTIONS = 4096
_RESERVED_FILES = 128


@cache
def get_connection_limit() -> int:
    """Raise the process's limit on open files if it is low, and return how many connections fit.

    Only the first call does the work. The default limit is 1,024 files on Linux and 256 on macOS.
    """
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    wanted = 2 * MAX_CONNECTIONS  # a refused connection also needs a descriptor, for a moment
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        soft = wanted if hard < 0 else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return min(MAX_CONNECTIONS, max(soft - _RESERVED_FILES, soft // 2))
    return MAX_CONNECTIONS


class LimitedConnection(H11Protocol):
    """An HTTP connection that is refused if there are too many, and dropped if the client is idle.

    Idle means sending no request, or reading no response, for `requests.IDLE_SECONDS`.
    """

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Set up the connection and start its idle timer. If there are too many, answer 503 and
        close it.
        """
        super().connection_made(transport)
        self._restart_idle_timer()
        if len(self.connections) > get_connection_limit():
            self._close_with_error(
                service_unavailable("connections", "The service has too many clients.")
            )

    def connection_lost(self, exc: Exception | None) -> None:
        """Let uvicorn clean up the closed connection, then cancel the idle timer."""
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def on_response_complete(self) -> None:
        """Let uvicorn finish the request, then restart the idle timer to wait for the next request."""
        super().on_response_complete()
        self._restart_idle_timer()

    def pause_writing(self) -> None:
        """Pause writing to a full socket, and restart the idle timer to wait for the client to
        read.
        """
        super().pause_writing()
        self._restart_idle_timer()

    def send_400_response(self, msg: str) -> None:
        """Answer broken HTTP with our usual JSON error and close the connection. `msg` is ignored."""
        self._close_with_error(
            HttpError(400, "invalid_request", "This is not a valid HTTP request.")
        )

    def _restart_idle_timer(self) -> None:
        """Schedule the idle check afresh, cancelling the earlier one."""
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(requests.IDLE_SECONDS, self._abort_if_idle)

    def _abort_if_idle(self) -> None:
        """Abort the connection, unless the client is waiting for the service to answer."""
        if self.flow.write_paused or self.cycle is None or self.cycle.response_complete:
            self.transport.abort()

    def _close_with_error(self, error: HttpError) -> None:
        """Count an error in the metrics, send it unless a response has begun, and close the
        connection.
        """
        metrics.count_error(error)
        if self.cycle is None or self.cycle.response_complete or not self.cycle.response_started:
            response, status = error.to_response(), HTTPStatus(error.status)
            head = [f"HTTP/1.1 {status.value} {status.phrase}".encode(), b"connection: close"]
            head += [b": ".join(header) for header in response.raw_headers]
            self.transport.write(b"\r\n".join([*head, b"", response.body]))
        self.transport.close()
