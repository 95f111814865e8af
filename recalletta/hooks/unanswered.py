"""The requests that hooks saved as files because no daemon answered. `hook.py` writes them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recalletta import daemon_client, paths
from recalletta.hooks.request import HookRequest


def drain() -> Iterator[HookRequest]:
    """Yield each saved request, oldest first, and delete its file once the caller is done with it."""
    for path in sorted(Path(paths.data_dir(), daemon_client.UNANSWERED_FOLDER).glob("*[0-9a-f]")):
        with suppress(OSError):
            yield HookRequest.decode(path.read_bytes())
            path.unlink()
