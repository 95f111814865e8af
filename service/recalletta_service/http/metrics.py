"""What this process has done, for Prometheus. No label ever comes from a request's own text."""

import secrets
import time
from dataclasses import dataclass

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recalletta_service.http.auth import bearer, unauthorized
from recalletta_service.http.requests import Refusal

_registry = CollectorRegistry()
ProcessCollector(registry=_registry)

_REQUESTS = Counter(
    "recalletta_requests", "Requests answered", ["route", "status"], registry=_registry
)
_SECONDS = Histogram(
    "recalletta_request_seconds",
    "From a request's head to the end of its answer",
    ["route"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 5, 10, 30),
    registry=_registry,
)
_REFUSALS = Counter(
    "recalletta_refusals", "Requests answered with an error", ["reason"], registry=_registry
)
BYTES = Counter(
    "recalletta_bytes", "Bytes of bodies, for valid keys", ["direction"], registry=_registry
)
CHANGES = Counter("recalletta_changes", "Changes uploaded", ["status"], registry=_registry)
WAITING_FEEDS = Gauge(
    "recalletta_waiting_feeds", "Feed requests that wait for a change", registry=_registry
)


def refused(refusal: Refusal) -> None:
    _REFUSALS.labels(refusal.reason).inc()


def route(token: str) -> Route:
    async def scrape(request: Request) -> Response:
        if not secrets.compare_digest(bearer(request).encode(), token.encode()):
            raise unauthorized("Send the metrics token as `Authorization: Bearer TOKEN`.")
        return Response(generate_latest(_registry), media_type=CONTENT_TYPE_LATEST)

    return Route("/metrics", scrape)


@dataclass
class Measured:
    """Middleware that counts and times every request."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        status, started = 500, time.monotonic()

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, noting)
        finally:
            template = _template(scope)
            _REQUESTS.labels(template, status).inc()
            _SECONDS.labels(template).observe(time.monotonic() - started)


def _template(scope: Scope) -> str:
    found = scope.get("route")
    if isinstance(found, Route) and scope["method"] in (found.methods or ()):
        return f"{scope['method']} {found.path_format}"
    return "other"
