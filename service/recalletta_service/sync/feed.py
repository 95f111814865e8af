"""`POST /v1/feed`: the changes that a client has not seen, waited for if it wishes."""

import time

from msgspec.structs import replace

from recalletta.model import LocalOnly, RedactPattern
from recalletta.protocol import FeedPage, FeedRequest, Group
from recalletta_service.http.routes import Call, Operation
from recalletta_service.model import as_json
from recalletta_service.storage import Records, shares
from recalletta_service.storage.shares import Stamp
from recalletta_service.sync import feed_page, long_poll


async def _pull(call: Call) -> FeedPage:
    asked: FeedRequest = call.asked
    deadline = time.monotonic() + asked.wait
    page, quiet_at = await call.run(_read, call, asked)
    # A wait that runs out leaves an empty page, and the watcher has just looked at the shares.
    while quiet_at and await long_poll.wait(
        call.database, call.user.id, quiet_at, deadline - time.monotonic()
    ):
        page, quiet_at = await call.run(_read, call, replace(asked, cursor=page.cursor))
    return page


def read(records: Records, asked: FeedRequest) -> tuple[FeedPage, bool]:
    """Return the page that was asked for, and whether to answer without waiting."""
    if not asked.only_choices:
        return feed_page.read(records, records.epoch(), asked)
    choices = [*map(as_json, records.every(LocalOnly)), *map(as_json, records.every(RedactPattern))]
    page = FeedPage(records.epoch(), asked.cursor or "", False, False, [], [Group(None, choices)])
    return page, True


def _read(call: Call, asked: FeedRequest) -> tuple[FeedPage, Stamp | None]:
    """A page and, if it holds no news, the stamp that will change when there is some."""
    with call.database.reading(call.user) as records:
        page, has_news = read(records, asked)
        if has_news or not asked.wait:
            return page, None
        return page, shares.stamps(records.db, [call.user.id])[call.user.id]


OPERATIONS = [
    Operation("POST", "/v1/feed", _pull, "Download changes", FeedRequest, {200: FeedPage})
]
