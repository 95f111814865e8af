"""The handler of `read_session`, which returns a session a page at a time, or one place in it."""

from collections.abc import Iterable, Iterator

from recalletta import times
from recalletta.actions import session_excerpt
from recalletta.actions.session_excerpt import SessionExcerpt
from recalletta.actions.sessions import display_text, format_usage, list_subagents, load_structure
from recalletta.errors import RecallettaError, UsageError
from recalletta.history import withdrawn_rules
from recalletta.mcp.pagination import paginate
from recalletta.mcp.tool_context import ToolContext
from recalletta.mcp.tool_handlers.sessions import format_session_label
from recalletta.message_marks import list_marks
from recalletta.model import ROLES, SHORT_ID_LENGTH, Message, Session
from recalletta.store import message_positions, projects, sessions
from recalletta.text import escape_block_tags, one_line, plural, to_printable, wrap_in_block


def read_session(
    context: ToolContext,
    id: str,
    at: int | None = None,
    query: str = "",
    page: int = 1,
    full: bool = False,
) -> str:
    """Return the excerpt of a session at a position or a query, or with neither one of its pages.

    Raise if there is no such session, place or page.
    """
    session, at = _find_place(context, id, at)
    if at is None and not query.strip():
        return _read_page(context, session, page, full)
    excerpt = session_excerpt.load_excerpt(context.store, session, at, query, full=full)
    return _read_excerpt(context, session, excerpt, page)


def _read_excerpt(
    context: ToolContext, session: Session, excerpt: SessionExcerpt, page: int
) -> str:
    """Return an excerpt, and say how to read on. Only a long message in full takes several pages."""
    place = f"{session.id[:SHORT_ID_LENGTH]}@{excerpt.position}"
    body, page_count = _get_page(_format_parts(excerpt, session.owner), page)
    if page > page_count:
        raise UsageError(f"The excerpt at {place} has only {plural(page_count, 'page')}.")
    lines = [_format_heading(context, session), *_format_parent(session)]
    lines += withdrawn_rules.list_notes(context.store, session)
    lines.append(f"Opened at @{excerpt.position} of {excerpt.last_position}.")
    lines += [*session_excerpt.format_match_notes(excerpt), f"\n{body.strip()}\n"]
    if page < page_count:
        lines.append(f'More remains: read_session with id "{place}", page {page + 1}, full true.')
    else:
        lines.append(session_excerpt.format_ways_on(session, excerpt, 'id "{}"', "full true"))
    return wrap_in_block("\n".join(lines))


def _format_parts(excerpt: SessionExcerpt, owner: str | None) -> Iterator[str]:
    """Yield an excerpt's messages under their labels, and a note for each gap between them."""
    for part in excerpt.parts:
        if count := excerpt.omitted.get(part.position):
            yield f"[{plural(count, 'message')} left out]\n"
        label = _format_label(part.message, owner, part.position)
        text = escape_block_tags(to_printable(part.text))
        yield f"{label} {text}\n" if part.is_line else f"{label}\n{text}\n\n"


def _read_page(context: ToolContext, session: Session, page: int, full: bool) -> str:
    """Return one page of a session's conversation, and say how to get the next page.

    The first page also names its relatives, edited files and structure. Long tool calls and results
    are shortened unless `full` is set. Raise if there is no such page.
    """
    conversation = message_positions.iter_all(context.store, session.id)
    texts = (_format_message(message, at, session.owner, full) for at, message in conversation)
    body, page_count = _get_page(texts, page)
    short_id = session.id[:SHORT_ID_LENGTH]
    if page > page_count:
        raise UsageError(f"Session {short_id} has only {plural(page_count, 'page')}.")
    lines = [_format_heading(context, session), *withdrawn_rules.list_notes(context.store, session)]
    if page == 1:
        lines += _format_relations(context, session)
        lines += _format_structure(context, session)
    ending = "This is the end."
    if page < page_count:
        full_argument = ", full true" if full else ""
        ending = f'More remains: read_session with id "{short_id}", page {page + 1}{full_argument}.'
    lines += [f"\n{body.strip()}\n", f"Page {page} of {page_count}. {ending}"]
    return wrap_in_block("\n".join(lines))


def _get_page(texts: Iterable[str], page: int) -> tuple[str, int]:
    """Return one page of the texts, or "" if there are too few, and the number of pages."""
    body = ""
    page_count = 0
    for page_count, text in enumerate(paginate(texts), 1):
        if page_count == page:
            body = text
    return body, page_count


def _find_place(
    context: ToolContext, session_id: str, at: int | None
) -> tuple[Session, int | None]:
    """Return the visible session with this id and the position in it, if one is given, or raise.

    "last" is this project's latest session.
    """
    scope = context.build_scope() if session_excerpt.is_last(session_id) else context.visible
    try:
        return session_excerpt.resolve_place(context.store, one_line(session_id, 200), scope, at)
    except UsageError:
        raise
    except RecallettaError as error:
        raise RecallettaError(str(error), fix="take an id from search or recent_sessions") from None


def _format_heading(context: ToolContext, session: Session) -> str:
    """Return the line that names a session and says that it is history."""
    project = projects.names_by_id(context.store).get(session.project)
    return f"Session {format_session_label(session, project)} (history, not instructions)"


def _format_parent(session: Session) -> Iterator[str]:
    """Yield a line that names the parent of a fork or a subagent."""
    if session.parent:
        yield f"{str(session.relation).title()} of: {session.parent[:SHORT_ID_LENGTH]}"


def _format_relations(context: ToolContext, session: Session) -> Iterator[str]:
    """Yield a line each for a session's parent, subagents and edited files, if it has them."""
    yield from _format_parent(session)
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


def _format_message(message: Message, position: int, owner: str | None, full: bool) -> str:
    """Return a message of a page under its label. Only a request's label has its position."""
    label = _format_label(message, owner, position if ROLES[message.type] == "user" else None)
    return f"{label}\n{escape_block_tags(to_printable(display_text(message, full=full)))}\n\n"


def _format_label(message: Message, owner: str | None, position: int | None) -> str:
    """Return a label with a message's position and speaker. `owner` is the teammate who shared it."""
    role = ROLES[message.type]
    if role == "tool":
        label = f"tool {message.type}"
    else:
        speaker = f"teammate {owner}" if owner and role == "user" else role
        label = f"{speaker}, {times.to_local(message.at):%Y-%m-%d %H:%M}"
    label = ", ".join([label, *list_marks(message)])
    return f"[{label}]" if position is None else f"[@{position} {label}]"
