"""`POST /v1/feed`: the changes that a client has not seen, with an optional wait for new ones."""

import time

from msgspec.structs import replace

from recalletta.model import LocalOnly, RedactPattern
from recalletta.protocol import FeedPage, FeedRequest, Group
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.storage import Records, shares
from recalletta_service.storage.model import to_json
from recalletta_service.storage.shares import FeedFingerprint
from recalletta_service.sync import feed_page, long_poll


async def _handle_pull(call: ApiCall) -> FeedPage:
    """Handle `POST /v1/feed`: return the next page, waiting up to `wait` seconds if it has no news."""
    request: FeedRequest = call.params
    deadline = time.monotonic() + request.wait
    page, fingerprint = await call.run_in_thread(_read_page_and_fingerprint, call, request)
    # After a timeout the empty page is still right, as the watcher has just checked the shares.
    while fingerprint and await long_poll.wait(
        call.database, call.user.id, fingerprint, deadline - time.monotonic()
    ):
        page, fingerprint = await call.run_in_thread(
            _read_page_and_fingerprint, call, replace(request, cursor=page.cursor)
        )
    return page


def read(records: Records, request: FeedRequest) -> tuple[FeedPage, bool]:
    """Return the next page of the feed, and True if it should be sent without waiting for more.

    With `only_choices`, the page instead holds all of the user's privacy settings (local-only
    choices and redaction patterns), and the cursor does not move.
    """
    if not request.only_choices:
        return feed_page.read(records, records.epoch(), request)
    choices = [
        *map(to_json, records.list_changes(LocalOnly)),
        *map(to_json, records.list_changes(RedactPattern)),
    ]
    page = FeedPage(records.epoch(), request.cursor or "", False, False, [], [Group(None, choices)])
    return page, True


def _read_page_and_fingerprint(
    call: ApiCall, request: FeedRequest
) -> tuple[FeedPage, FeedFingerprint | None]:
    """Return the next page, and a fingerprint of the user's feed that changes when there is news.

    The fingerprint is None if the page is to be sent at once: it has news, or the client won't
    wait.
    """
    with call.database.reading(call.user) as records:
        page, has_news = read(records, request)
        if has_news or not request.wait:
            return page, None
        return page, shares.read_feed_fingerprints(records.db, [call.user.id])[call.user.id]


OPERATIONS = [
    Operation("POST", "/v1/feed", _handle_pull, "Download changes", FeedRequest, {200: FeedPage})
]
