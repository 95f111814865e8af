"""One client's connection. uvicorn alone would keep any number of them, silent, for ever."""

import asyncio
import sys
from functools import cache
from http import HTTPStatus

from uvicorn.protocols.http.h11_impl import H11Protocol

from recalletta_service.http import metrics, rate_limits, requests
from recalletta_service.http.requests import Refusal

MOST_CONNECTIONS = 4096
_OTHER_FILES = 128


@cache
def most_connections() -> int:
    """As many as the system allows, which by default is 1,024 files on Linux and 256 on macOS."""
    if sys.platform == "win32":
        return MOST_CONNECTIONS
    import resource

    wanted = 2 * MOST_CONNECTIONS  # those that are turned away need one too, for a moment
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        soft = wanted if hard < 0 else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return min(MOST_CONNECTIONS, max(soft - _OTHER_FILES, soft // 2))
    return MOST_CONNECTIONS


class Connection(H11Protocol):
    """Dropped if the client sends no request, or reads no answer, for `wire.SILENCE` seconds."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()
        if len(self.connections) > most_connections():
            self._refuse(
                rate_limits.unavailable("connections", "The service has too many clients.")
            )

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._watch()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch()

    def send_400_response(self, msg: str) -> None:
        self._refuse(Refusal(400, "invalid_request", "This is not a valid HTTP request."))

    def _watch(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(requests.SILENCE, self._drop_unless_in_use)

    def _drop_unless_in_use(self) -> None:
        if self.flow.write_paused or self.cycle is None or self.cycle.response_complete:
            self.transport.abort()

    def _refuse(self, refusal: Refusal) -> None:
        metrics.refused(refusal)
        if self.cycle is None or self.cycle.response_complete or not self.cycle.response_started:
            response, status = refusal.response(), HTTPStatus(refusal.status)
            head = [f"HTTP/1.1 {status.value} {status.phrase}".encode(), b"connection: close"]
            head += [b": ".join(header) for header in response.raw_headers]
            self.transport.write(b"\r\n".join([*head, b"", response.body]))
        self.transport.close()
