"""A client's cursor in the feed, and the marks that reveal a restore from an older backup."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

import msgspec
from msgspec import Struct

from recalletta.model import Count
from recalletta_service.storage import Records
from recalletta_service.storage.feed import NO_MARK

OWN_STREAM = ""  # the name of the user's own stream; the others are named by their shares


class StreamPosition(Struct, array_like=True):
    """How far each lane of a stream has been read, and a mark that is no older than that."""

    lanes: tuple[Count, Count] = (0, 0)
    mark: str = NO_MARK


class FeedCursor(Struct, array_like=True):
    """A client's position in each stream of its feed.

    A cursor grants nothing: the key decides which streams are read, whichever ones the cursor
    names.
    """

    epoch: str
    streams: dict[str, StreamPosition] = {}

    def encode(self) -> str:
        """Return the cursor as the opaque string that a client sends back."""
        return urlsafe_b64encode(msgspec.json.encode(self)).decode()


def parse(text: str) -> FeedCursor | None:
    """Decode a cursor that a client sent, or return None if it is damaged."""
    try:
        return msgspec.json.decode(urlsafe_b64decode(text), type=FeedCursor)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def get_latest_mark(records: Records, epoch: str) -> str:
    """Return `EPOCH.MARK`: the database's id and the id of the user's latest write.

    A client sends this back later, so that `is_mark_lost` can detect a restore.
    """
    return f"{epoch}.{records.feed.get_head().mark}"


def is_mark_lost(records: Records, epoch: str, mark: str | None) -> bool:
    """Return True if this database lacks the write that a client last saw, as after a restore.

    `mark` is that write's id, from `get_latest_mark`. With no mark, return False.
    """
    if not mark:
        return False
    its_epoch, _, rest = mark.partition(".")
    return its_epoch != epoch or not records.feed.has_mark(rest)
