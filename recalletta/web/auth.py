"""Access control for the dashboard, against other sites in the browser and other local users."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class AccessKeys:
    """The token for one run of the dashboard, and a one-time ticket that can be swapped for it.

    The token travels in a header, since a cookie would go to every other port of this machine too.
    """

    def __init__(self) -> None:
        """Make a new random token. There is no ticket until one is issued."""
        self.token = secrets.token_urlsafe(32)
        self._ticket: str | None = None

    def issue_ticket(self) -> str:
        """Make and return a new one-time ticket, which replaces any earlier ticket."""
        self._ticket = secrets.token_urlsafe(32)
        return self._ticket

    def has_token(self, headers: Headers) -> bool:
        """Return whether a request carries the token."""
        return _has_bearer_key(headers, self.token)

    def redeem_ticket(self, headers: Headers) -> bool:
        """Return whether a request carries the ticket, which is then used up, or the token."""
        if self._ticket and _has_bearer_key(headers, self._ticket):
            self._ticket = None
            return True
        return self.has_token(headers)


def _has_bearer_key(headers: Headers, key: str) -> bool:
    """Return whether the Authorization header holds this key, comparing in constant time."""
    scheme, _, presented = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(presented.encode(), key.encode())


def error_response(status: int, error: str, fix: str | None = None) -> JSONResponse:
    """Return a JSON response with an error message and its suggested fix."""
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": error, "fix": fix}, status, headers)


def protect_app(app: ASGIApp, port: int) -> ASGIApp:
    """Wrap an application so that it refuses other hosts and origins, and adds security headers."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        answer = app
        if (host := headers.get("host", "").lower()) not in hosts:
            answer = error_response(403, "That is not this server's name.", f"use {HOST}:{port}")
        elif headers.get("origin") not in (None, f"http://{host}"):
            answer = error_response(403, "Other sites may not use the dashboard.")
        await answer(scope, receive, send_with_headers)

    return guard
