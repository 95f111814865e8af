"""What the clients of the service and of model providers both need to know about a server."""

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

_LONGEST_RETRY_AFTER = 86_400


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def http_client(
    url: str, headers: dict[str, str], timeout: "httpx.Timeout"
) -> "httpx.Client | None":
    """None if the proxy or certificate settings cannot be used. Why may quote a password."""
    import httpx  # slow to load, and the other functions are needed without it

    try:
        return httpx.Client(
            headers=headers | {"User-Agent": f"recalletta/{__version__}"},
            timeout=timeout,
            trust_env=not is_loopback(url),  # a proxy has no business with a local server
        )
    except (ImportError, ValueError, OSError, httpx.InvalidURL):
        return None


def retry_after(headers: Mapping[str, str]) -> float:
    """In seconds. `Retry-After` holds those or a date; Azure and OpenAI may be more exact."""
    from email.utils import parsedate_to_datetime  # slow to load, and seldom needed

    seconds = 0.0
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(headers.get("retry-after", ""))
        until = until.replace(tzinfo=until.tzinfo or UTC)  # one of HTTP's forms names no zone
        seconds = until.timestamp() - times.now() / times.SECOND
    for header, per_second in (("retry-after", 1), ("retry-after-ms", 1000)):
        with suppress(ValueError):
            seconds = float(headers.get(header, "")) / per_second
    return 0 if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_RETRY_AFTER)
