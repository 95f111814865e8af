"""The HTTP client of a recalletta service."""

import math
import time
from collections import deque
from contextlib import suppress
from typing import Literal, TypeVar

import httpx
import msgspec
from msgspec import Struct
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from recalletta.errors import RecallettaError, UsageError
from recalletta.http_client import http_client, retry_after
from recalletta.model import Json
from recalletta.protocol import FeedPage, FeedRequest, Mark
from recalletta.text import one_line

T = TypeVar("T")
_TIMEOUT = httpx.Timeout(60, connect=4)
_BUSY = (429, 503)


class ServiceError(RecallettaError):
    """`status` is None if nothing answered as a recalletta service would."""

    def __init__(
        self, message: str, fix: str, status: int | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(message, fix=fix)
        self.status = status
        self.retry_after = retry_after


class Identity(Struct):
    service: Literal["recalletta"]
    user: str
    epoch: str


class Result(Struct):
    kind: str | None
    id: str | None
    status: str
    error: str = ""


class Receipt(Struct):
    epoch: str
    results: list[Result]
    mark: Mark | None = None
    restored: bool = False


class _Hits(Struct):
    hits: list[Json]


def parse_url(text: str) -> str:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        extras = url.userinfo or url.query or url.fragment or "/rcl_" in url.path
        if (
            url.scheme in ("http", "https")
            and url.host
            and 0 <= (url.port or 0) < 2**16
            and not extras
        ):
            return str(url).rstrip("/")
    raise UsageError(
        "That is not the address of a service.",
        fix="write it like http://127.0.0.1:4800, with no key or password in it",
    )


class Remote:
    """A request that is told to come back later does so for up to `patience` seconds."""

    def __init__(self, url: str, key: str, patience: float = 0) -> None:
        self.url, self._key, self._patience = url, key, patience
        base = httpx.URL(url)
        # `localhost` may resolve to an IPv6 address that nothing answers on, or the reverse.
        ambiguous = (base.scheme, base.host) == ("http", "localhost")
        self._bases = deque(
            [str(base.copy_with(host=host)).rstrip("/") for host in ("127.0.0.1", "::1")]
            if ambiguous
            else [url]
        )
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        if not (client := http_client(url, headers, _TIMEOUT)):
            raise ServiceError(
                f"Cannot reach {url}: the proxy or certificate settings cannot be used.",
                "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE; a SOCKS proxy needs `socksio`",
            )
        self._client = client

    def __enter__(self) -> "Remote":
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def whoami(self) -> Identity:
        return self.call("GET", "/v1/whoami", None, Identity)

    def send(self, changes: list[bytes], origin: str, mark: str | None) -> Receipt:
        body = {"changes": [*map(msgspec.Raw, changes)], "origin": origin}
        return self.call("POST", "/v1/changes", body | ({"mark": mark} if mark else {}), Receipt)

    def feed(self, request: FeedRequest) -> FeedPage:
        return self.call("POST", "/v1/feed", request, FeedPage)

    def search(self, request: Json) -> list[Json]:
        given = {name: value for name, value in request.items() if value is not None}
        return self.call("POST", "/v1/sessions/search", given, _Hits).hits

    def call(self, method: str, route: str, request: object, answer: type[T]) -> T:
        """Any route. It must be idempotent, since a dropped connection is simply tried again."""
        body = None if request is None else msgspec.json.encode(request)
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return self._request(method, route, body, answer)
            except ServiceError as error:
                is_short = 0 < error.retry_after < deadline - time.monotonic()
                if not (error.status in _BUSY and is_short):
                    raise
                time.sleep(error.retry_after)

    def _request(self, method: str, route: str, body: bytes | None, answer: type[T]) -> T:
        retrying = Retrying(
            retry=retry_if_exception_type((httpx.NetworkError, httpx.RemoteProtocolError)),
            stop=stop_after_attempt(3),
            wait=wait_random_exponential(0.05, 0.3),
            before_sleep=lambda _: self._bases.rotate(),
            reraise=True,
        )
        try:
            response = retrying(
                lambda: self._client.request(method, self._bases[0] + route, content=body)
            )
        except httpx.HTTPError as error:
            reason = self._quote(str(error) or type(error).__name__)
            raise ServiceError(
                f"Cannot reach {self.url}: {reason}.", "check that the service is running"
            ) from None
        if not response.is_success:
            raise self._refusal(response)
        try:
            return msgspec.json.decode(response.content or b"null", type=answer)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise ServiceError(
                f"What answers at {self.url} is not a recalletta service.", "check the address"
            ) from None

    def _refusal(self, response: httpx.Response) -> ServiceError:
        status = response.status_code
        if status == 401:
            fix = f"recalletta login {self.url} --key KEY"
            return ServiceError(f"{self.url} does not accept the key.", fix, status)
        detail = response.reason_phrase
        with suppress(ValueError, LookupError, TypeError):
            detail = str(response.json()["error"]["message"])
        message = f"{self.url} answered {status}: {self._quote(detail)}."
        fix = "check the address, and the service's log"
        if (seconds := retry_after(response.headers)) and status in _BUSY:
            fix = f"try again in {math.ceil(seconds):,} s"
        return ServiceError(message, fix, status, seconds)

    def _quote(self, text: str) -> str:
        return one_line(text.replace(self._key, "[key]"), 200).rstrip(".")
