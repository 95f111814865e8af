"""A reader's place in the feed, and the marks that show whether the service still has it."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

import msgspec
from msgspec import Struct

from recalletta.model import Count
from recalletta_service.storage import Records
from recalletta_service.storage.feed import NO_MARK

OWN = ""  # the name of the user's own stream; the others are named by their shares


class Position(Struct, array_like=True):
    """How far each lane of a stream has been read, and a mark that is no older than that."""

    lanes: tuple[Count, Count] = (0, 0)
    mark: str = NO_MARK


class Cursor(Struct, array_like=True):
    """It grants nothing: the streams to read are those of the key, whatever this names."""

    epoch: str
    streams: dict[str, Position] = {}

    def text(self) -> str:
        return urlsafe_b64encode(msgspec.json.encode(self)).decode()


def parse(text: str) -> Cursor | None:
    try:
        return msgspec.json.decode(urlsafe_b64decode(text), type=Cursor)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def latest_mark(records: Records, epoch: str) -> str:
    return f"{epoch}.{records.feed.head().mark}"


def is_lost(records: Records, epoch: str, mark: str | None) -> bool:
    """Whether the client was told of a write that this database does not have."""
    if not mark:
        return False
    its_epoch, _, rest = mark.partition(".")
    return its_epoch != epoch or not records.feed.knows(rest)
