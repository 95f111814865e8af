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
from recalletta.http_client import create_http_client, retry_after_seconds
from recalletta.model import Json
from recalletta.protocol import FeedPage, FeedRequest, WriteMark
from recalletta.text import one_line

T = TypeVar("T")
_TIMEOUT = httpx.Timeout(60, connect=4)
_BUSY_STATUSES = (429, 503)


class ServiceError(RecallettaError):
    """A request to the service failed. `status` is None if no recalletta service answered."""

    def __init__(
        self, message: str, fix: str, status: int | None = None, retry_after: float = 0
    ) -> None:
        """Keep the message, the user's next step, any HTTP status, and the seconds to wait before a
        retry.
        """
        super().__init__(message, fix=fix)
        self.status = status
        self.retry_after = retry_after


class Identity(Struct):
    """The reply of `/v1/whoami`.

    It is stricter than the service's own struct on purpose: `service` must be "recalletta", so that
    another server's JSON is not mistaken for it.
    """

    service: Literal["recalletta"]
    user: str
    epoch: str


class ChangeResult(Struct):
    """The service's verdict on one uploaded change.

    It is more lenient than the service's own struct on purpose: a status from a later release
    counts as a rejection of this change, and does not fail the whole batch.
    """

    kind: str | None
    id: str | None
    status: str
    error: str = ""


class Receipt(Struct):
    """The service's reply to an upload.

    It is more lenient than the service's own struct on purpose: a reply without `mark` or
    `restored` still acknowledges its changes.
    """

    epoch: str
    results: list[ChangeResult]
    mark: WriteMark | None = None
    restored: bool = False
    format: int = 1  # see `protocol.CHANGE_FORMAT`; 0.1.0 names none


class _SearchReply(Struct):
    """The service's reply to a search of sessions."""

    hits: list[Json]


def parse_url(text: str) -> str:
    """Return a service's address without a final slash, or raise UsageError if it is not valid.

    An address with a password, a query or a key in it is refused, since it is stored and printed.
    """
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        has_extras = url.userinfo or url.query or url.fragment or "/rcl_" in url.path
        if (
            url.scheme in ("http", "https")
            and url.host
            and 0 <= (url.port or 0) < 2**16
            and not has_extras
        ):
            return str(url).rstrip("/")
    raise UsageError(
        "That is not the address of a service.",
        fix="write it like http://127.0.0.1:4800, with no key or password in it",
    )


class ServiceClient:
    """An HTTP connection to a service, with the user's key. Every failure raises ServiceError.

    If a busy service says when to come back, a request waits for up to `max_wait` seconds in all.
    """

    def __init__(self, url: str, key: str, max_wait: float = 0) -> None:
        """Create an HTTP client that sends `key` to the service at `url`. No request is made yet.

        `http://localhost` is tried as both 127.0.0.1 and ::1. `max_wait` is how many seconds a
        request may wait for a busy service. Raise ServiceError if the proxy or certificate settings
        are unusable.
        """
        self.url = url
        self._key = key
        self._max_wait = max_wait
        base = httpx.URL(url)
        # `localhost` may resolve to an IPv6 address that nothing answers on, or the reverse.
        is_localhost = (base.scheme, base.host) == ("http", "localhost")
        self._base_urls = deque(
            [str(base.copy_with(host=host)).rstrip("/") for host in ("127.0.0.1", "::1")]
            if is_localhost
            else [url]
        )
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        if not (client := create_http_client(url, headers, _TIMEOUT)):
            raise ServiceError(
                f"Cannot reach {url}: the proxy or certificate settings cannot be used.",
                "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE; a SOCKS proxy needs `socksio`",
            )
        self._client = client

    def __enter__(self) -> "ServiceClient":
        return self

    def __exit__(self, *_: object) -> None:
        """Close the HTTP client's connections."""
        self._client.close()

    def whoami(self) -> Identity:
        """Return the user that the key belongs to, and the service's epoch."""
        return self.call("GET", "/v1/whoami", None, Identity)

    def send(self, changes: list[bytes], origin: str, mark: str | None) -> Receipt:
        """Upload JSON-encoded changes, and return the service's verdict on each.

        `origin` tags them, so that our own feed leaves them out. `mark` is the service's name for
        our previous upload, if any, by which it notices that it has lost data.
        """
        body = {"changes": [msgspec.Raw(change) for change in changes], "origin": origin}
        if mark:
            body["mark"] = mark
        return self.call("POST", "/v1/changes", body, Receipt)

    def feed(self, request: FeedRequest) -> FeedPage:
        """Fetch one page of the service's feed of changes."""
        return self.call("POST", "/v1/feed", request, FeedPage)

    def search(self, request: Json) -> list[Json]:
        """Search the sessions on the service, and return the hits. None values are not sent."""
        body = {name: value for name, value in request.items() if value is not None}
        return self.call("POST", "/v1/sessions/search", body, _SearchReply).hits

    def call(self, method: str, route: str, request: object, reply_type: type[T]) -> T:
        """Send a request to any route, and return the reply decoded as `reply_type`.

        The route must be idempotent, since a request is repeated after a dropped connection, and
        after a short `Retry-After` from a busy service.
        """
        body = None if request is None else msgspec.json.encode(request)
        deadline = time.monotonic() + self._max_wait
        while True:
            try:
                return self._request(method, route, body, reply_type)
            except ServiceError as error:
                is_worth_waiting = 0 < error.retry_after < deadline - time.monotonic()
                if not (error.status in _BUSY_STATUSES and is_worth_waiting):
                    raise
                time.sleep(error.retry_after)

    def _request(self, method: str, route: str, body: bytes | None, reply_type: type[T]) -> T:
        """Send one request, trying up to three times if the connection fails, and return the
        decoded reply.

        Each retry switches between localhost's two addresses. Raise ServiceError if the service
        cannot be reached, answers with an error, or sends something that is not a `reply_type`.
        """
        retrying = Retrying(
            retry=retry_if_exception_type((httpx.NetworkError, httpx.RemoteProtocolError)),
            stop=stop_after_attempt(3),
            wait=wait_random_exponential(0.05, 0.3),
            before_sleep=lambda _: self._base_urls.rotate(),
            reraise=True,
        )
        try:
            response = retrying(
                lambda: self._client.request(method, self._base_urls[0] + route, content=body)
            )
        except httpx.HTTPError as error:
            reason = self._sanitize(str(error) or type(error).__name__)
            raise ServiceError(
                f"Cannot reach {self.url}: {reason}.", "check that the service is running"
            ) from None
        if not response.is_success:
            raise self._build_error(response)
        try:
            return msgspec.json.decode(response.content or b"null", type=reply_type)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise ServiceError(
                f"What answers at {self.url} is not a recalletta service.", "check the address"
            ) from None

    def _build_error(self, response: httpx.Response) -> ServiceError:
        """Return the ServiceError for an HTTP error response, with the user's next step."""
        status = response.status_code
        if status == 401:
            fix = f"recalletta login {self.url} --key KEY"
            return ServiceError(f"{self.url} does not accept the key.", fix, status)
        detail = response.reason_phrase
        with suppress(ValueError, LookupError, TypeError):
            detail = str(response.json()["error"]["message"])
        message = f"{self.url} answered {status}: {self._sanitize(detail)}."
        fix = "check the address, and the service's log"
        if (seconds := retry_after_seconds(response.headers)) and status in _BUSY_STATUSES:
            fix = f"try again in {math.ceil(seconds):,} s"
        return ServiceError(message, fix, status, seconds)

    def _sanitize(self, text: str) -> str:
        """Return outside text as one short line without our key, to be quoted in an error."""
        return one_line(text.replace(self._key, "[key]"), 200).rstrip(".")
