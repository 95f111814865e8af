"""API keys: create, look up, mask and revoke them. Only a digest and four characters are stored."""

import re
import secrets
import string
from hashlib import sha256

from msgspec.structs import replace

from recalletta import times
from recalletta.errors import RecallettaError, UsageError
from recalletta_service.storage import Database
from recalletta_service.storage.model import ApiKey, User

PREFIX = "rcl_"
_SECRET_LENGTH = 40
_MAX_NAME_LENGTH = 64
_KEY = re.compile(PREFIX + "[A-Za-z0-9]{16,}")
_LIST_COMMAND = "recalletta-service keys list"
USER_NAME_RULE = (
    f"A user's name has 1 to {_MAX_NAME_LENGTH} printable characters, and is not a key."
)


def is_user_name(name: str) -> bool:
    """Return True if `name` is short, printable, has no outer spaces and contains no key."""
    well_formed = 0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable() and name == name.strip()
    return well_formed and not _KEY.search(name)


def create(database: Database, user: str) -> tuple[ApiKey, str]:
    """Store a new key, creating its user if need be. Return the key and its secret.

    The secret itself is not stored. Raise `UsageError` if `user` is not a valid name.
    """
    if not is_user_name(user):
        raise UsageError(USER_NAME_RULE, fix="recalletta-service keys create alice")
    alphabet = string.ascii_letters + string.digits
    secret = PREFIX + "".join(secrets.choice(alphabet) for _ in range(_SECRET_LENGTH))
    key = ApiKey(f"key_{secrets.token_hex(6)}", user, secret[-4:], times.now())
    database.add_key(key, hash_secret(secret))
    return key, secret


def revoke(database: Database, name: str) -> list[ApiKey]:
    """Revoke the active keys that `name` selects, and return them.

    `name` is a secret, a key's id or last four characters, or a user (for all of that user's keys).
    Raise if `name` matches no active key, or is ambiguous.
    """
    active = [key for key in database.list_keys() if key.revoked_at is None]
    if is_well_formed(name) and (owner := find_user(database, name)):
        active = [key for key in active if key.user == owner.name]
        name = name[-4:]
    chosen = [key for key in active if key.id == name]
    if not chosen:
        chosen = [key for key in active if name in (key.user, key.last_four)]
    if not chosen:
        raise RecallettaError(
            f"No active key matches {mask_keys(name)!r}. Nothing was revoked.", fix=_LIST_COMMAND
        )
    if len(chosen) > 1 and any(key.user != name for key in chosen):
        raise RecallettaError(
            f"{name!r} could mean {len(chosen)} different keys. Nothing was revoked.",
            fix=f"revoke one by its id, from `{_LIST_COMMAND}`",
        )
    now = times.now()
    database.revoke_keys([key.id for key in chosen], now)
    return [replace(key, revoked_at=now) for key in chosen]


def find_user(database: Database, secret: str) -> User | None:
    """Return the user whose key this is, or None if the key is unknown or revoked."""
    return database.find_key_user(hash_secret(secret))


def is_well_formed(secret: str) -> bool:
    """Return True if the text looks like a key, whether or not such a key exists."""
    return bool(_KEY.fullmatch(secret))


def format_masked(last_four: str) -> str:
    """Return a key as it is displayed: the prefix, dots and its last four characters."""
    return f"{PREFIX}••••{last_four}"


def mask_keys(text: str) -> str:
    """Return the text with every key in it reduced to its last four characters."""
    return _KEY.sub(lambda key: format_masked(key[0][-4:]), text)


def hash_secret(secret: str) -> str:
    """Return the SHA-256 under which a key is stored. With 238 random bits, it needs no slow hash."""
    return sha256(secret.encode()).hexdigest()
