"""Counts the tokens of each of Codex's responses once."""

from collections.abc import Iterator

from recalletta import times
from recalletta.agents import content
from recalletta.agents.content import as_count, as_object, as_string
from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json, Usage

_FIELDS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


class TokenCounter:
    """Parses usage records, or in older files `token_count` events, with state in the parser's memory."""

    def __init__(self, memory: Json) -> None:
        self._memory = memory

    def note_model(self, settings: Json) -> None:
        """Remember the model that a turn's settings name, since `token_count` names none."""
        if model := as_string(settings.get("model")):
            self._memory["model"] = model[:200]

    def note_inherited(self) -> None:
        """Remember that the thread has history from elsewhere, whose last count Codex may repeat."""
        self._memory["inherits_count"] = True

    def note_response(self) -> None:
        """Remember that the model has responded in this file, so that the next count is its own."""
        self._memory.pop("inherits_count", None)

    def parse_record(self, payload: Json, timestamp: object) -> Iterator[ParsedMessage]:
        """Yield the usage in a `token_usage_record`, and remember to ignore `token_count` events."""
        self._memory["has_usage_records"] = True
        key = as_string(payload.get("response_id")) or f"usage:{timestamp}"
        counts = _read_counts(payload.get("usage"))
        yield from self._build(key, timestamp, as_string(payload.get("model")), counts)

    def parse_count(self, event: Json, timestamp: object) -> Iterator[ParsedMessage]:
        """Yield the last response's usage from a `token_count` event, and remember the totals.

        Codex repeats the event, and writes none for an interrupted response, so what the totals
        have gained counts. The last response's own figures count where the totals begin or restart.
        """
        info = as_object(event.get("info"))
        if not info or self._memory.get("has_usage_records"):
            return
        last = _read_counts(info.get("last_token_usage"))
        totals = _read_counts(info.get("total_token_usage") or info.get("last_token_usage"))
        before = self._memory.get("totals", [0] * len(_FIELDS))
        self._memory["totals"] = totals
        if totals == before or self._memory.get("inherits_count"):
            return
        has_grown = 0 < before[0] < totals[0] and last != totals
        if has_grown or "last_token_usage" not in info:
            last = [max(0, now - then) for now, then in zip(totals, before, strict=True)]
        yield from self._build(f"usage:{timestamp}:{sum(totals)}", timestamp, "", last)

    def _build(
        self, key: str, timestamp: object, model: str, counts: list[int]
    ) -> Iterator[ParsedMessage]:
        """Yield one response's usage, unless it has no tokens. Codex's input includes cached ones."""
        sent, cache_read, cache_write, output = counts
        if sent or output:
            usage = Usage(
                model or self._memory.get("model", "unknown"),
                input=max(0, sent - cache_read - cache_write),
                output=output,
                cache_read=cache_read,
                cache_write=cache_write,
            )
            yield content.build_usage(key, times.from_iso(timestamp), usage)


def _read_counts(usage: object) -> list[int]:
    """Return the numbers that a usage object has for `_FIELDS`."""
    return [as_count(as_object(usage).get(name)) for name in _FIELDS]
