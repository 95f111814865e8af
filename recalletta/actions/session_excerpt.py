"""Opens a session at a position or a query, and chooses a few thousand characters around it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise

from recalletta.errors import RecallettaError, UsageError
from recalletta.model import ROLES, SHORT_ID_LENGTH, Message, Session
from recalletta.search import in_session
from recalletta.search.query_parser import ParsedQuery, parse_query
from recalletta.store import message_positions as positions
from recalletta.store import sessions
from recalletta.store.database import Store
from recalletta.store.message_positions import Positioned
from recalletta.store.sessions import Scope
from recalletta.text import one_line

# All in characters.
_BUDGET = 3700
_PLACE_LENGTH = 2000
_REQUEST_LENGTH = 500
_FOLLOWING_LENGTH = 1200
_OUTCOME_LENGTH = 1000
_SHORTEST_PART = 300
_TOOL_LINE_LENGTH = 110
_LABEL_LENGTH = 55  # with the note on a gap

_MAX_MESSAGES = _BUDGET // _LABEL_LENGTH + 1  # more than can fit
_MAX_OTHER_MATCHES = 5
_WITH_POSITION = re.compile(r"(.+)@([0-9]{1,30})")


@dataclass(frozen=True)
class Part:
    """A message of an excerpt, and as much of its text as is shown."""

    position: int
    message: Message
    text: str
    is_cut: bool = False
    is_line: bool = False  # tool traffic, reduced to one line

    @property
    def size(self) -> int:
        """Return about how many characters this takes, with its label."""
        return len(self.text) + _LABEL_LENGTH


@dataclass(frozen=True)
class SessionExcerpt:
    """The messages around one place in a session, and the positions from which to read on."""

    position: int
    last_position: int
    parts: list[Part]
    omitted: dict[int, int]  # by a part's position: how many messages are left out just before it
    earlier: int | None
    later: int | None
    other_matches: list[int]
    missing_words: list[str]


def is_last(argument: str) -> bool:
    """Return whether an ID argument is `last`, with or without a position."""
    match = _WITH_POSITION.fullmatch(argument.strip())
    return (match[1] if match else argument.strip()).lower() == "last"


def resolve_place(
    store: Store, argument: str, scope: Scope, at: int | None
) -> tuple[Session, int | None]:
    """Return the session in scope that `ID` or `ID@N` names, and the position: N, or else `at`.

    An agent's own id may end in `@N` too. It then wins, unless it is a teammate's, whose choice of
    ids must not hide another session. Raise if no session fits, or N and `at` differ.
    """
    match = _WITH_POSITION.fullmatch(argument.strip())
    if not match:
        return sessions.resolve(store, argument, scope), at
    whole = None
    with suppress(RecallettaError):
        whole = sessions.resolve(store, argument, scope)
    if whole and not whole.owner:
        return whole, at
    try:
        session = sessions.resolve(store, match[1], scope)
    except RecallettaError:
        if whole:
            return whole, at
        raise
    if whole and whole.id == session.id:
        return whole, at
    if at not in (None, int(match[2])):
        raise UsageError(f"There are two positions, {match[2]} and {at}.", fix="give only one")
    return session, int(match[2])


def load_excerpt(
    store: Store, session: Session, at: int | None, query: str, *, full: bool
) -> SessionExcerpt:
    """Return the excerpt at a position, or without one at the message that best matches `query`.

    It has the request that opened the exchange, the message, what follows, and the exchange's last
    reply. With `full`, the message and what follows are whole, so it may be far longer. Only a
    query without a position reads the whole session. Raise if there is no such place.
    """
    parsed = parse_query(query) if query.strip() else None
    matches = _search(store, session, query) if at is None else in_session.Matches([at], [])
    last_position = positions.get_last(store, session.id)
    place = _find_place(store, session, matches.positions[0], last_position)
    focus = _to_part(place, None if full else _PLACE_LENGTH, parsed)
    parts = [*_list_lead_in(store, place), focus]
    room = _BUDGET - sum(part.size for part in parts)
    if full:
        following, later = _choose_whole(store, place, room)
    else:
        following, later = _choose_following(store, place, room, last_position, parsed)
    parts += following
    omitted = {
        part.position: positions.count_between(store, session.id, previous.position, part.position)
        for previous, part in pairwise(parts)
    }
    # Reading back starts at the first of the messages that lead up to the place without a gap.
    first = max(
        part.position
        for part in parts
        if part.position <= place.position and omitted.get(part.position, 1)
    )
    shown = {part.position for part in parts if not part.is_line}
    others = [position for position in matches.positions[1:] if position not in shown]
    return SessionExcerpt(
        position=place.position,
        last_position=last_position,
        parts=parts,
        omitted=omitted,
        earlier=_find_earlier(store, session, first),
        later=later,
        other_matches=others[:_MAX_OTHER_MATCHES],
        missing_words=matches.missing_words,
    )


def format_match_notes(excerpt: SessionExcerpt) -> Iterator[str]:
    """Yield a line for the query's words that the session lacks, and one for other good places."""
    if excerpt.missing_words:
        yield f"No message has: {one_line(', '.join(excerpt.missing_words), 200)}"
    if excerpt.other_matches:
        yield f"Also matches: {', '.join(f'@{each}' for each in excerpt.other_matches)}"


def format_ways_on(
    session: Session, excerpt: SessionExcerpt, command: str, full_option: str
) -> str:
    """Return the line that says how to read earlier, later, and a shortened message whole.

    `command` is how the reader opens an id, with `{}` in the id's place.
    """
    short_id = session.id[:SHORT_ID_LENGTH]
    earlier = "This is the start."
    if excerpt.earlier is not None:
        earlier = f"Earlier: {command.format(f'{short_id}@{excerpt.earlier}')}."
    later = "This is the end."
    if excerpt.later is not None:
        later = f"Later: {command.format(f'{short_id}@{excerpt.later}')}."
    if any(part.is_cut for part in excerpt.parts):
        later += f" For all of a cut message, open its position with {full_option}."
    return f"{earlier} {later}"


def _search(store: Store, session: Session, query: str) -> in_session.Matches:
    """Return where a query matches in a session, or raise if it matches nowhere."""
    matches = in_session.find_matches(positions.iter_all(store, session.id), parse_query(query))
    if not matches.positions:
        raise RecallettaError(
            f"Nothing in session {session.id[:SHORT_ID_LENGTH]} matches {one_line(query, 80)!r}.",
            fix="try other words, or search all sessions, which covers subagents too",
        )
    return matches


def _find_place(store: Store, session: Session, at: int, last_position: int) -> Positioned:
    """Return the message at a position, or the nearest if that one is not shown, such as a title.

    Raise if the position is out of range or the session has no messages.
    """
    short_id = session.id[:SHORT_ID_LENGTH]
    if last_position >= 0 and not 0 <= at <= last_position:
        raise UsageError(
            f"Session {short_id} has no position {at}.",
            fix=f"give a position from 0 to {last_position}",
        )
    at = min(at, last_position)
    nearest = chain(
        positions.iter_after(store, session.id, at - 1, positions.ALL_TYPES, 1),
        positions.iter_before(store, session.id, at, positions.ALL_TYPES, 1),
    )
    if place := next(nearest, None):
        return place
    raise RecallettaError(f"Session {short_id} has no messages.")


def _to_part(found: Positioned, length: int | None, query: ParsedQuery | None = None) -> Part:
    """Return a message whole, or cut to about `length` characters at its start or best match."""
    text = found.message.text
    if length is None or len(text) <= length + 100:  # a smaller cut would save less than its notes
        return Part(*found, text)
    start = in_session.find_best_part(text, query, length) if query and query.terms else 0
    end = start + length
    if end < len(text):
        end = max(text.rfind(gap, end - 50, end) for gap in " \n") + 1 or end
    shown = text[start:end].rstrip()
    if start:
        shown = f"[{start:,} characters before] … {shown}"
    if end < len(text):
        shown += f" … [{len(text) - end:,} more characters]"
    return Part(*found, shown, is_cut=True)


def _to_line(found: Positioned) -> Part:
    """Return a tool call or result as one line."""
    line = one_line(found.message.text, _TOOL_LINE_LENGTH)
    return Part(*found, line, is_cut=line.endswith("…"), is_line=True)


def _list_lead_in(store: Store, place: Positioned) -> list[Part]:
    """Return the request that opened a message's exchange and, for a tool's result, its call."""
    position, message = place
    if ROLES[message.type] == "user":
        return []
    requests = positions.iter_before(
        store, message.session, position, positions.REQUEST_TYPES, 1, undone_too=message.undone
    )
    parts = [_to_part(request, _REQUEST_LENGTH) for request in requests]
    if message.type == "output":
        calls = positions.iter_before(store, message.session, position, ("call",), _MAX_MESSAGES)
        if call := next((c for c in calls if message.call in (None, c.message.id)), None):
            parts.append(_to_line(call))
    return sorted(parts, key=lambda part: part.position)


def _choose_whole(store: Store, place: Positioned, room: int) -> tuple[list[Part], int | None]:
    """Return the whole messages after a place that fit in `room`, and the next one's position."""
    parts: list[Part] = []
    for found in positions.iter_after(
        store, place.message.session, place.position, positions.ALL_TYPES, _MAX_MESSAGES
    ):
        part = _to_part(found, None)
        room -= part.size
        if room < 0:
            return parts, part.position
        parts.append(part)
    return parts, None


def _choose_following(
    store: Store, place: Positioned, room: int, last_position: int, query: ParsedQuery | None
) -> tuple[list[Part], int | None]:
    """Return what follows a place in about `room` characters, and the position to read on from.

    A call's result and the exchange's last reply get room first, then the next prompts and
    replies. Lines of tool traffic fill the rest.
    """
    session = place.message.session
    chosen: dict[int, Part] = {}
    tools = list(
        positions.iter_after(store, session, place.position, positions.TOOL_TYPES, _MAX_MESSAGES)
    )
    if result := next((t for t in tools if t.message.call == place.message.id), None):
        chosen[result.position] = _to_part(result, max(_SHORTEST_PART, room // 3), query)
    if outcome := _find_outcome(store, place, last_position):
        chosen[outcome.position] = _to_part(outcome, _OUTCOME_LENGTH)
    room -= sum(part.size for part in chosen.values())
    tool_reserve = room // 3 if ROLES[place.message.type] == "tool" else room // 8
    later = None
    for found in positions.iter_after(
        store, session, place.position, positions.SPOKEN_TYPES, _MAX_MESSAGES
    ):
        reserved = chosen[found.position].size if found.position in chosen else 0
        length = min(_FOLLOWING_LENGTH, room + reserved - tool_reserve - _LABEL_LENGTH)
        if length >= max(reserved, min(_SHORTEST_PART, len(found.message.text))):
            chosen[found.position] = _to_part(found, length, query)
            room += reserved - chosen[found.position].size
        elif not reserved:
            later = found.position
            break
    for found in tools:
        if later is not None and found.position > later:
            break
        if found.position not in chosen:
            line = _to_line(found)
            room -= line.size
            if room < 0:
                break
            chosen[found.position] = line
    if later is None:
        end = max(chosen, default=place.position)
        rest = positions.iter_after(store, session, end, positions.ALL_TYPES, 1)
        later = next((found.position for found in rest), None)
    return [chosen[position] for position in sorted(chosen)], later


def _find_outcome(store: Store, place: Positioned, last_position: int) -> Positioned | None:
    """Return the last reply or plan of a message's exchange, or None if none follows it."""
    position, message = place
    requests = positions.iter_after(store, message.session, position, positions.REQUEST_TYPES, 1)
    end = next((request.position for request in requests), last_position + 1)
    replies = positions.iter_before(
        store, message.session, end, ("reply", "plan"), 1, undone_too=message.undone
    )
    return next((reply for reply in replies if reply.position > position), None)


def _find_earlier(store: Store, session: Session, position: int) -> int | None:
    """Return a position whose excerpt leads about up to this one, or None if nothing precedes."""
    room = _BUDGET - _REQUEST_LENGTH - _OUTCOME_LENGTH
    earlier = None
    for found in positions.iter_before(
        store, session.id, position, positions.SPOKEN_TYPES, _MAX_MESSAGES
    ):
        room -= _to_part(found, _FOLLOWING_LENGTH).size
        if room < 0:
            break
        earlier = found.position
    if earlier is not None:
        return earlier
    tools = positions.iter_before(store, session.id, position, positions.TOOL_TYPES, 10)
    return min((found.position for found in tools), default=None)
