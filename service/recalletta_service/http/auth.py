"""Who may come in: a valid key that is within its limits."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from starlette.requests import Request

from recalletta_service import keys
from recalletta_service.http.concurrency import Room
from recalletta_service.http.rate_limits import Allowance, Limits
from recalletta_service.http.requests import Refusal
from recalletta_service.model import User
from recalletta_service.storage import Database


class Gate:
    """Nothing is remembered of a bad key, and bad keys do not queue with those seen to be good."""

    def __init__(self, database: Database, limits: Limits) -> None:
        self._database, self._limits = database, limits
        self._allowances: dict[str, Allowance] = {}
        self._familiar, self._unfamiliar = Room(2), Room(1)

    @asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[tuple[User, Allowance]]:
        digest = keys.digest(bearer(request))
        with ExitStack() as held:
            if allowance := self._allowances.get(digest):  # then a refusal needs no database
                held.enter_context(allowance.request())
            user = await self.holder(request)
            if allowance is None:
                allowance = self._allowances.setdefault(digest, Allowance(self._limits))
                held.enter_context(allowance.request())
            yield user, allowance

    async def holder(self, request: Request) -> User:
        """Asks the database every time, so that revoking a key takes effect in all processes."""
        secret = bearer(request)
        if not keys.is_well_formed(secret):
            raise unauthorized(f"Send a key as `Authorization: Bearer {keys.PREFIX}...`.")
        digest = keys.digest(secret)
        room = self._familiar if digest in self._allowances else self._unfamiliar
        if user := await room.run(self._database.key_holder, digest):
            return user
        self._allowances.pop(digest, None)
        raise unauthorized("This key is unknown or has been revoked.")


def bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def unauthorized(problem: str) -> Refusal:
    return Refusal(401, "unauthorized", problem, {"WWW-Authenticate": "Bearer"})
