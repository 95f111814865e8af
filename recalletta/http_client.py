"""HTTP helpers that the clients of the sync service and of model providers share."""

import ipaddress
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from recalletta import __version__, times

if TYPE_CHECKING:
    import httpx

_MAX_RETRY_AFTER_SECONDS = 86_400


def is_loopback(url: str) -> bool:
    """Return whether a URL's host is this machine: `localhost` or a loopback address."""
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def create_http_client(
    url: str, headers: dict[str, str], timeout: "httpx.Timeout"
) -> "httpx.Client | None":
    """Return an HTTPX client for a URL, or None if the proxy or certificate settings are unusable.

    The reason is not passed on, since it may quote a password. A local server gets no proxy.
    """
    import ssl

    import httpx  # slow to load, and the other functions are needed without it

    is_local = is_loopback(url)
    # Loading the certificates takes 50 ms. A context without them trusts no server.
    needs_no_tls = is_local and url.startswith("http://")
    try:
        return httpx.Client(
            headers=headers | {"User-Agent": f"recalletta/{__version__}"},
            timeout=timeout,
            trust_env=not is_local,  # a proxy has no business with a local server
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if needs_no_tls else True,
        )
    except (ImportError, ValueError, OSError, httpx.InvalidURL):
        return None


def retry_after_seconds(headers: Mapping[str, str]) -> float:
    """Return how many seconds a response asks us to wait: 0 if it does not say, and at most a day.

    `Retry-After` holds seconds or a date. Azure and OpenAI may add the more exact `Retry-After-Ms`.
    """
    from email.utils import parsedate_to_datetime  # slow to load, and seldom needed

    seconds = 0.0
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(headers.get("retry-after", ""))
        until = until.replace(tzinfo=until.tzinfo or UTC)  # one of HTTP's forms names no zone
        seconds = until.timestamp() - times.now() / times.SECOND
    for header, per_second in (("retry-after", 1), ("retry-after-ms", 1000)):
        with suppress(ValueError):
            seconds = float(headers.get(header, "")) / per_second
    return 0 if math.isnan(seconds) else min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)
