"""Who may ask: other sites in the user's browser and other users of the machine may not."""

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


class Keys:
    """The token travels in a header. A cookie would go to every other port of this machine too."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self._ticket: str | None = None

    def ticket(self) -> str:
        self._ticket = secrets.token_urlsafe(32)
        return self._ticket

    def admits(self, headers: Headers) -> bool:
        return _bears(headers, self.token)

    def redeems(self, headers: Headers) -> bool:
        if self._ticket and _bears(headers, self._ticket):
            self._ticket = None
            return True
        return self.admits(headers)


def _bears(headers: Headers, key: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), key.encode())


def refusal(status: int, error: str, fix: str | None = None) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": error, "fix": fix}, status, headers)


def guarded(app: ASGIApp, port: int) -> ASGIApp:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, answer = Headers(scope=scope), app
        if (host := headers.get("host", "").lower()) not in hosts:
            answer = refusal(403, "That is not this server's name.", f"use {HOST}:{port}")
        elif headers.get("origin") not in (None, f"http://{host}"):
            answer = refusal(403, "Other sites may not use the dashboard.")
        await answer(scope, receive, send_with_headers)

    return guard
