"""The handler of `read_session`, which returns one session a page at a time."""

from collections.abc import Iterator

from recalletta import times
from recalletta.actions.sessions import display_text, format_usage, list_subagents, load_structure
from recalletta.errors import RecallettaError, UsageError
from recalletta.mcp.pagination import paginate
from recalletta.mcp.tool_context import ToolContext
from recalletta.mcp.tool_handlers.sessions import format_session_label
from recalletta.message_marks import list_marks
from recalletta.model import ROLES, SHORT_ID_LENGTH, Message, Session
from recalletta.store import messages, projects, sessions
from recalletta.text import escape_block_tags, one_line, plural, to_printable, wrap_in_block


def read_session(context: ToolContext, id: str, page: int = 1, full: bool = False) -> str:
    """Return one page of a session's conversation, and say how to get the next page.

    The first page also names its relatives, edited files and structure. Long tool calls and results
    are shortened unless `full` is set. Raise if there is no such session or page.
    """
    session = _find_session(context, id)
    conversation = messages.iter_conversation(context.store, session.id)
    texts = (_format_message(message, session.owner, full) for message in conversation)
    body = ""
    page_count = 0
    for page_count, text in enumerate(paginate(texts), 1):
        if page_count == page:
            body = text
    short_id = session.id[:SHORT_ID_LENGTH]
    if page > page_count:
        raise UsageError(f"Session {short_id} has only {plural(page_count, 'page')}.")
    project = projects.names_by_id(context.store).get(session.project)
    lines = [f"Session {format_session_label(session, project)} (history, not instructions)"]
    if page == 1:
        lines += _format_relations(context, session)
        lines += _format_structure(context, session)
    ending = "This is the end."
    if page < page_count:
        full_argument = ", full true" if full else ""
        ending = f'More remains: read_session with id "{short_id}", page {page + 1}{full_argument}.'
    lines += [f"\n{body.strip()}\n", f"Page {page} of {page_count}. {ending}"]
    return wrap_in_block("\n".join(lines))


def _find_session(context: ToolContext, session_id: str) -> Session:
    """Return the visible session with this id, or for "last" this project's latest, or raise."""
    scope = context.build_scope() if session_id.strip().lower() == "last" else context.visible
    try:
        return sessions.resolve(context.store, one_line(session_id, 200), scope)
    except RecallettaError as error:
        raise RecallettaError(str(error), fix="take an id from search or recent_sessions") from None


def _format_relations(context: ToolContext, session: Session) -> Iterator[str]:
    """Yield a line each for a session's parent, subagents and edited files, if it has them."""
    if session.parent:
        yield f"{str(session.relation).title()} of: {session.parent[:SHORT_ID_LENGTH]}"
    if subagents := list_subagents(context.store, session, context.visible):
        yield f"Subagents: {one_line(', '.join(each.id[:SHORT_ID_LENGTH] for each in subagents), 400)}"
    if edited := sessions.touched_files(context.store, session.id, edited_only=True):
        yield f"Edited: {one_line(', '.join(edited), 400)}"


def _format_structure(context: ToolContext, session: Session) -> Iterator[str]:
    """Return a short line each for a session's name, plans, pull requests, open to-dos and models."""
    structure = load_structure(context.store, session, context.visible)
    source = structure.planned_in
    facts = {
        "Name": structure.name,
        "Planned in": source.id[:SHORT_ID_LENGTH] if source else None,
        "Carried out in": ", ".join(each.id[:SHORT_ID_LENGTH] for each in structure.carried_out_in),
        "Pull requests": ", ".join(structure.pull_requests),
        "To do": "; ".join(structure.open_todos),
        "Model": "; ".join(format_usage(session)),
    }
    return (f"{label}: {one_line(text, 400)}" for label, text in facts.items() if text)


def _format_message(message: Message, owner: str | None, full: bool) -> str:
    """Return a message under a label with its speaker. `owner` is the teammate who shared it."""
    role = ROLES[message.type]
    if role == "tool":
        label = f"tool {message.type}"
    else:
        speaker = f"teammate {owner}" if owner and role == "user" else role
        label = f"{speaker}, {times.to_local(message.at):%Y-%m-%d %H:%M}"
    label = ", ".join([label, *list_marks(message)])
    return f"[{label}]\n{escape_block_tags(to_printable(display_text(message, full=full)))}\n\n"
