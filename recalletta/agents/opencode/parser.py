"""The parser of the records that `database.py` reads from opencode's database."""

from collections.abc import Iterator

from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_EDIT_TOOLS = ("edit", "multiedit", "write")


class OpencodeParser(Parser):
    """Parses one opencode session: a header record, then a record for each message."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Fill in the facts from a session record, or yield the messages in a message record.

        What a fork copied from its parent is skipped. Raise `UnknownRecord` for any other record.
        """
        data = record.data or {}
        if data.get("type") == "session":
            self._parse_header(data)
        elif data.get("type") == "message":
            yield from self._parse_unless_copied(data)
        else:
            raise UnknownRecord

    def _parse_header(self, header: Json) -> None:
        """Fill in the session's facts from its header record."""
        facts = self.facts
        facts.session_id, facts.now_in = self.path.name, as_string(header.get("folder"))
        facts.cwd, facts.started_at = facts.cwd or facts.now_in, int(header["created"])
        if parent := as_string(header.get("parent")):
            facts.parent, facts.relation = parent, "subagent"
        elif original := as_string(header.get("forked_from")):
            facts.parent, facts.relation = original, "fork"

    def _parse_unless_copied(self, message: Json) -> Iterator[ParsedMessage]:
        """Yield the messages in a record, unless a fork copied the record from its parent.

        A fork begins with copies that are older than itself. They only move its `forked_at`.
        """
        facts = self.facts
        is_older = message["created"] < (facts.started_at or 0) and not message.get("is_backdated")
        for entry in self._parse_message(message):
            if facts.relation == "fork" and is_older:
                facts.forked_at = max(facts.forked_at or 0, entry.at or 0)
            else:
                yield entry

    def _parse_message(self, message: Json) -> Iterator[ParsedMessage]:
        """Yield a user's prompt (in a subagent, a task), or an assistant's replies, tool calls and
        results.

        A summary yields nothing, and another role raises `UnknownRecord`. Keys are made from times,
        which a fork keeps, and not from ids, which it changes.
        """
        info, parts = as_object(message.get("info")), as_objects(message.get("parts"))
        created = int(message["created"])
        key = f"{created}.{message.get('tie')}"
        if info.get("role") == "user":
            text = "\n".join(unquote_prompt(text) for text in map(_visible_text, parts) if text)
            if text:
                is_delegated = self.facts.relation == "subagent"
                yield ParsedMessage(key, "task" if is_delegated else "prompt", text, created)
        elif info.get("role") != "assistant":
            raise UnknownRecord
        elif info.get("summary") is not True:
            for number, part in enumerate(parts):
                if text := _visible_text(part):
                    yield ParsedMessage(
                        f"{key}:{number}", "reply", text, _read_time(part, "end") or created
                    )
                elif part.get("type") == "tool":
                    yield from _parse_tool_part(f"{key}:{number}", part, created)


def _visible_text(part: Json) -> str:
    """Return the text of a message's part, or "" if the part is not text, or is synthetic or ignored."""
    is_visible = part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    return as_string(part.get("text")) if is_visible else ""


def unquote_prompt(text: str) -> str:
    """Remove the quotes that `opencode run` puts around a prompt with spaces."""
    inner = text[1:-1]
    is_quoted = text == f'"{inner}"' and " " in inner and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else text


def _read_time(holder: Json, which: str) -> int | None:
    """Return the "start" or "end" time of a part or tool state, or None if it has none."""
    at = as_object(holder.get("time")).get(which)
    return at if isinstance(at, int) else None


def _parse_tool_part(key: str, part: Json, created: int) -> Iterator[ParsedMessage]:
    """Yield a tool's call once it has started, and its result once it has ended."""
    state, tool = as_object(part.get("state")), as_string(part.get("tool"))
    status, at = state.get("status"), _read_time(state, "start") or created
    if status != "pending":
        yield content.build_call(key, at, tool, state.get("input"), tool in _EDIT_TOOLS)
    if status in ("completed", "error"):
        text = as_string(state.get("output") or state.get("error"))
        failed = status == "error" or bool(as_object(state.get("metadata")).get("exit"))
        yield content.build_result(key, _read_time(state, "end") or at, tool, text, failed)
