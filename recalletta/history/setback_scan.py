"""Keeps the `setbacks` table up to date, so that a tool hook only has to look a path up."""

from collections import defaultdict

from recalletta.history import setbacks as detection
from recalletta.history.setbacks import REACH
from recalletta.store import setbacks
from recalletta.store.database import Store
from recalletta.store.messages import BLOCK_SIZE

VERSION = 2
_BATCH_BLOCKS = 64  # in one transaction, for which capture has to wait


def update(store: Store) -> None:
    """Scan all messages that changed since the last scan."""
    while scan_batch(store):
        pass


def scan_batch(store: Store) -> bool:
    """Scan the next 2,000 or so changed messages, and return whether more may be left.

    If the store is busy, full or read-only, leave them to the next call and return False.
    """
    blocks = []
    if setbacks.list_blocks_after(store, setbacks.get_progress(store, VERSION), 1):
        with store.optional_write(), store.transaction():
            done = setbacks.get_progress(store, VERSION)
            batch = setbacks.list_blocks_after(store, done, _BATCH_BLOCKS)
            for session, first, last in _list_spans(batch):
                steps = setbacks.list_steps(store, session, first - REACH, last + REACH)
                found = detection.find_between(steps, first, last)
                setbacks.replace_between(store, session, first, last, found)
            setbacks.set_progress(store, VERSION, batch[-1][0] if batch else done)
            blocks = batch
    return len(blocks) == _BATCH_BLOCKS


def _list_spans(blocks: list[tuple[int, str, int]]) -> list[tuple[str, int, int]]:
    """Return (session, first position, last position) of each run of messages whose setbacks can
    depend on these blocks.
    """
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for _, session, start in sorted(blocks, key=lambda block: block[2]):
        first, own = start - REACH, spans[session]
        if own and first <= own[-1][1]:
            first = own.pop()[0]
        own.append((first, start + BLOCK_SIZE + REACH))
    return [(session, *span) for session, own in spans.items() for span in own]
