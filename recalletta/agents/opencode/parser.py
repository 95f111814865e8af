"""opencode."""

from collections.abc import Iterator

from recalletta.agents import content
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.parser import Entry, Event, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_EDITORS = ("edit", "multiedit", "write")


class OpencodeParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        if data.get("type") == "session":
            self._header(data)
        elif data.get("type") == "message":
            yield from self._own(data)
        else:
            raise UnknownRecord

    def _header(self, header: Json) -> None:
        facts = self.facts
        facts.session_id, facts.now_in = self.path.name, string(header.get("folder"))
        facts.cwd, facts.started_at = facts.cwd or facts.now_in, int(header["created"])
        if parent := string(header.get("parent")):
            facts.parent, facts.relation = parent, "subagent"
        elif original := string(header.get("forked_from")):
            facts.parent, facts.relation = original, "fork"

    def _own(self, message: Json) -> Iterator[Entry]:
        """A fork begins with copies, older than itself. They are their first session's."""
        facts = self.facts
        is_older = message["created"] < (facts.started_at or 0) and not message.get("is_backdated")
        for entry in self._entries(message):
            if facts.relation == "fork" and is_older:
                facts.forked_at = max(facts.forked_at or 0, entry.at or 0)
            else:
                yield entry

    def _entries(self, message: Json) -> Iterator[Entry]:
        """Keys are made of times, since those are the same in a fork and ids are not."""
        info, parts = mapping(message.get("info")), objects(message.get("parts"))
        created = int(message["created"])
        key = f"{created}.{message.get('tie')}"
        if info.get("role") == "user":
            text = "\n".join(unquote_prompt(text) for text in map(_said, parts) if text)
            if text:
                is_delegated = self.facts.relation == "subagent"
                yield Entry(key, "task" if is_delegated else "prompt", text, created)
        elif info.get("role") != "assistant":
            raise UnknownRecord
        elif info.get("summary") is not True:
            for number, part in enumerate(parts):
                if text := _said(part):
                    yield Entry(f"{key}:{number}", "reply", text, _time(part, "end") or created)
                elif part.get("type") == "tool":
                    yield from _tool_entries(f"{key}:{number}", part, created)


def _said(part: Json) -> str:
    is_said = part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    return string(part.get("text")) if is_said else ""


def unquote_prompt(text: str) -> str:
    """`opencode run` puts quotes around an argument that has spaces."""
    inner = text[1:-1]
    is_quoted = text == f'"{inner}"' and " " in inner and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else text


def _time(holder: Json, which: str) -> int | None:
    at = mapping(holder.get("time")).get(which)
    return at if isinstance(at, int) else None


def _tool_entries(key: str, part: Json, created: int) -> Iterator[Entry]:
    state, tool = mapping(part.get("state")), string(part.get("tool"))
    status, at = state.get("status"), _time(state, "start") or created
    if status != "pending":
        yield content.call(key, at, tool, state.get("input"), tool in _EDITORS)
    if status in ("completed", "error"):
        text = string(state.get("output") or state.get("error"))
        failed = status == "error" or bool(mapping(state.get("metadata")).get("exit"))
        yield content.output(key, _time(state, "end") or at, tool, text, failed)
