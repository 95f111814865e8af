"""Finds the addresses of a session's pull requests."""

import re
from collections.abc import Iterator

from recalletta.history import tool_results
from recalletta.store import message_ranges, structure
from recalletta.store.database import Store

_CREATING_COMMAND = re.compile(
    r"(?:^\S+ |[\n;&|(]\s*|=\S* )(?:gh|glab|tea) (?:(?:-R|--repo) \S+ )?(?:pr|mr|pulls?) (?:create|new)\b"
)
_CREATING_TOOL = re.compile(r"create[_-]?(?:pull|merge)[_-]?request$", re.IGNORECASE)
_ADDRESS = r"https?://(?!api\.)[\w.:/-]{1,300}/(?:pulls?|merge_requests|pull-requests)/\d+"
_ADDRESS_ON_OWN_LINE = re.compile(rf"^\s*({_ADDRESS})\s*$", re.MULTILINE)
_ADDRESS_ANYWHERE = re.compile(_ADDRESS)
_WEB_ADDRESS = re.compile(r"https?://[!-~]{1,500}")


def list_addresses(store: Store, session: str) -> list[str]:
    """Return the pull requests that the agent recorded for a session, or that its calls created."""
    links = (link.text.strip() for link in structure.list_of_type(store, session, "link"))
    recorded = filter(_WEB_ADDRESS.fullmatch, links)
    return list(dict.fromkeys([*recorded, *_iter_created(store, session)]))


def _iter_created(store: Store, session: str) -> Iterator[str]:
    """Yield the addresses that were printed by the calls that created a pull request."""
    for call in reversed(message_ranges.list_latest_changing_calls(store, session, -1)):
        creates = _CREATING_TOOL.search(call.tool or "") or _CREATING_COMMAND.search(call.text)
        if creates and not call.edits:
            result = tool_results.find_result(store, call)
            if result and not result.failed:
                alone = _ADDRESS_ON_OWN_LINE.findall(result.text)
                yield from alone or _ADDRESS_ANYWHERE.findall(result.text)[:1]
