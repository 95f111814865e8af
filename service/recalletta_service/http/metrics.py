"""Prometheus metrics for this process. No label ever comes from a request's own text."""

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

from recalletta_service.http.auth import get_bearer_token
from recalletta_service.http.errors import HttpError, unauthorized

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


def count_error(error: HttpError) -> None:
    """Count an error response under its reason."""
    _REFUSALS.labels(error.reason).inc()


def create_route(token: str) -> Route:
    """Return the `/metrics` route, which answers only requests that carry `token`."""

    async def scrape(request: Request) -> Response:
        if not secrets.compare_digest(get_bearer_token(request).encode(), token.encode()):
            raise unauthorized("Send the metrics token as `Authorization: Bearer TOKEN`.")
        return Response(generate_latest(_registry), media_type=CONTENT_TYPE_LATEST)

    return Route("/metrics", scrape)


@dataclass
class MetricsMiddleware:
    """Middleware that counts and times every request."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Run the application, then record an HTTP request's duration and count it by route and
        status.

        A request that ends with no response counts as a 500.
        """
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        status = 500
        started = time.monotonic()

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, send_and_record_status)
        finally:
            template = _get_route_label(scope)
            _REQUESTS.labels(template, status).inc()
            _SECONDS.labels(template).observe(time.monotonic() - started)


def _get_route_label(scope: Scope) -> str:
    """Return the request's method and path template, such as `GET /v1/sessions/{id}`, or "other"."""
    found = scope.get("route")
    if isinstance(found, Route) and scope["method"] in (found.methods or ()):
        return f"{scope['method']} {found.path_format}"
    return "other"
