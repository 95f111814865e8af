"""Making, checking and revoking keys. Only a key's digest and last four characters are kept."""

import re
import secrets
import string
from hashlib import sha256

from msgspec.structs import replace

from recalletta import times
from recalletta.errors import RecallettaError, UsageError
from recalletta_service.model import Key, User
from recalletta_service.storage import Database

PREFIX = "rcl_"
_LENGTH = 40
_LONGEST_NAME = 64
_KEY = re.compile(PREFIX + "[A-Za-z0-9]{16,}")
_LIST = "recalletta-service keys list"
USER_NAME_RULE = f"A user's name has 1 to {_LONGEST_NAME} printable characters, and is not a key."


def is_user_name(name: str) -> bool:
    well_formed = 0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()
    return well_formed and not _KEY.search(name)


def create(database: Database, user: str) -> tuple[Key, str]:
    """A new key for `user`, who is created if need be, and the only copy of its secret."""
    if not is_user_name(user):
        raise UsageError(USER_NAME_RULE, fix="recalletta-service keys create alice")
    alphabet = string.ascii_letters + string.digits
    secret = PREFIX + "".join(secrets.choice(alphabet) for _ in range(_LENGTH))
    key = Key(f"key_{secrets.token_hex(6)}", user, secret[-4:], times.now())
    database.add_key(key, digest(secret))
    return key, secret


def revoke(database: Database, name: str) -> list[Key]:
    """Revoke a key, given whole or by its id or last four characters, or all of a user's keys."""
    active = [key for key in database.keys() if key.revoked_at is None]  # noqa: SIM118
    if owner := holder(database, name) if is_well_formed(name) else None:
        active, name = [key for key in active if key.user == owner.name], name[-4:]
    chosen = [key for key in active if key.id == name] or [
        key for key in active if name in (key.user, key.last_four)
    ]
    if not chosen:
        raise RecallettaError(
            f"No active key matches {masked(name)!r}. Nothing was revoked.", fix=_LIST
        )
    if len(chosen) > 1 and any(key.user != name for key in chosen):
        raise RecallettaError(
            f"{name!r} could mean {len(chosen)} different keys. Nothing was revoked.",
            fix=f"revoke one by its id, from `{_LIST}`",
        )
    now = times.now()
    database.revoke_keys([key.id for key in chosen], now)
    return [replace(key, revoked_at=now) for key in chosen]


def holder(database: Database, secret: str) -> User | None:
    return database.key_holder(digest(secret))


def is_well_formed(secret: str) -> bool:
    return bool(_KEY.fullmatch(secret))


def shown(last_four: str) -> str:
    return f"{PREFIX}••••{last_four}"


def masked(text: str) -> str:
    """The text with any key in it reduced to its last four characters."""
    return _KEY.sub(lambda key: shown(key[0][-4:]), text)


def digest(secret: str) -> str:
    """A key has 238 random bits, so a slow hash would add nothing."""
    return sha256(secret.encode()).hexdigest()
