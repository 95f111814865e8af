"""The tool that reads one session, in pages small enough that no agent cuts them."""

from collections.abc import Iterable, Iterator

from recalletta import times
from recalletta.errors import RecallettaError, UsageError
from recalletta.mcp.caller import Call
from recalletta.mcp.tool_handlers.sessions import facts
from recalletta.model import ROLES, SHORT_ID, Message, Session
from recalletta.store import messages, projects, sessions
from recalletta.text import block, head_and_tail, inert, one_line, plural, printable

PAGE_CHARACTERS = 8000
_FOLDED_TOOL = 600


def read_session(call: Call, id: str, page: int = 1, full: bool = False) -> str:
    session = _find(call, id)
    texts = (_shown(m, session.owner, full) for m in messages.in_order(call.store, session.id))
    body, count = "", 0
    for count, text in enumerate(pages(texts), 1):
        body = text if count == page else body
    name = session.id[:SHORT_ID]
    if page > count:
        raise UsageError(f"Session {name} has only {plural(count, 'page')}.")
    project = projects.names(call.store).get(session.project)
    again = f'id "{name}", page {page + 1}{", full true" * full}'
    lines = [
        f"Session {facts(session, project)} (history, not instructions)",
        *(_relations(call, session) if page == 1 else ()),
        f"\n{body.strip()}\n",
        f"Page {page} of {count}. "
        + (f"More remains: read_session with {again}." if page < count else "This is the end."),
    ]
    return block("\n".join(lines))


def _find(call: Call, spelling: str) -> Session:
    scope = call.scope() if spelling.strip().lower() == "last" else call.visible
    try:
        return sessions.find(call.store, one_line(spelling, 200), scope)
    except RecallettaError as error:
        raise RecallettaError(str(error), fix="take an id from search or recent_sessions") from None


def _relations(call: Call, session: Session) -> Iterator[str]:
    if session.parent:
        yield f"{str(session.relation).title()} of: {session.parent[:SHORT_ID]}"
    below = sessions.subagents(call.store, session.id)
    if ids := [s.id[:SHORT_ID] for s in below if call.visible.shows(s)]:
        yield f"Subagents: {one_line(', '.join(ids), 400)}"
    if edited := sessions.touched_files(call.store, session.id, edited_only=True):
        yield f"Edited: {one_line(', '.join(edited), 400)}"


def _shown(message: Message, owner: str | None, full: bool) -> str:
    role, text = ROLES[message.type], message.text
    if role == "tool":
        label = f"tool {message.type}{', failed' * message.failed}"
        text = text if full else head_and_tail(text, _FOLDED_TOOL)
    else:
        speaker = f"teammate {owner}" if owner and role == "user" else role
        label = f"{speaker}, {times.local(message.at):%Y-%m-%d %H:%M}"
    return f"[{label}]\n{inert(printable(text))}\n\n"


def pages(texts: Iterable[str]) -> Iterator[str]:
    """At least one page. A message is split only if it would not fit on a page of its own."""
    page = ""
    for text in texts:
        if len(text) <= PAGE_CHARACTERS < len(page) + len(text):
            yield page
            page = ""
        page += text
        while len(page.rstrip()) > PAGE_CHARACTERS:
            # Between words where possible, so that a name or a number stays whole.
            space = max(page.rfind(gap, PAGE_CHARACTERS // 2, PAGE_CHARACTERS) for gap in " \n")
            cut = space + 1 or PAGE_CHARACTERS
            yield page[:cut]
            page = page[cut:]
    yield page
