"""Authentication: a request needs a valid key that is within its rate limits."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from starlette.requests import Request

from recalletta_service.http import api_keys
from recalletta_service.http.concurrency import WeightedSemaphore
from recalletta_service.http.errors import unauthorized
from recalletta_service.http.rate_limits import RateLimiter, RateLimits
from recalletta_service.storage import Database
from recalletta_service.storage.model import User


class Authenticator:
    """Checks each request's key against the database, and applies that key's rate limits.

    A bad key leaves nothing in memory, and is looked up in a different queue from keys that have
    worked, so a flood of bad keys cannot hold up real users.
    """

    def __init__(self, database: Database, limits: RateLimits) -> None:
        """Start with no rate limiters, and with separate lookup queues for known and new keys."""
        self._database = database
        self._limits = limits
        self._limiters: dict[str, RateLimiter] = {}
        self._known_key_lookups = WeightedSemaphore(2)
        self._new_key_lookups = WeightedSemaphore(1)

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[tuple[User, RateLimiter]]:
        """Authenticate a request and charge it to its key's rate limit. Yield the user and the
        limiter.

        Raise 401 for a bad key, or 429 for a key that is over a limit. The request counts as open
        until the block ends.
        """
        digest = api_keys.hash_secret(get_bearer_token(request))
        with ExitStack() as stack:
            # A known key that is over its limit is refused without a database query.
            if limiter := self._limiters.get(digest):
                stack.enter_context(limiter.open_request())
            user = await self.authenticate(request)
            if limiter is None:
                limiter = self._limiters.setdefault(digest, RateLimiter(self._limits))
                stack.enter_context(limiter.open_request())
            yield user, limiter

    async def authenticate(self, request: Request) -> User:
        """Return the user whose key the request carries, or raise 401 and drop that key's rate
        limiter.

        The database is queried every time, so that revoking a key takes effect in all processes.
        """
        secret = get_bearer_token(request)
        if not api_keys.is_well_formed(secret):
            raise unauthorized(f"Send a key as `Authorization: Bearer {api_keys.PREFIX}...`.")
        digest = api_keys.hash_secret(secret)
        lookups = self._known_key_lookups if digest in self._limiters else self._new_key_lookups
        if user := await lookups.run_in_thread(self._database.find_key_user, digest):
            return user
        self._limiters.pop(digest, None)
        raise unauthorized("This key is unknown or has been revoked.")


def get_bearer_token(request: Request) -> str:
    """Return the token in the request's `Authorization: Bearer` header, or "" if there is none."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""
