"""Printing what a search found."""

from recalletta.cli import output
from recalletta.model import SHORT_ID, Json
from recalletta.search import query_parser, snippets
from recalletta.text import one_line


def show(hits: list[Json], query: str, as_json: bool) -> None:
    if as_json:
        output.as_json(hits)
        return
    if not hits:
        output.note("No matches.")
    wanted = snippets.pattern(query_parser.read(query))
    for hit in hits:
        kind, title = _heading(hit)
        kind = output.of(hit.get("owner"), kind)
        age = output.ago(hit.get("updated_at"))
        facts = f"  {kind} · {hit.get('project') or 'global'} · {age}  "
        output.say((str(hit.get("id"))[:SHORT_ID], "yellow"), (facts, "dim"), (title, "bold"))
        pieces = snippets.highlight(one_line(str(hit.get("snippet")), 300), wanted)
        output.say("    ", *((text, "bold magenta" * is_match) for text, is_match in pieces))


def _heading(hit: Json) -> tuple[str, str]:
    match hit.get("type"):
        case "kb":
            return "kb" + ", by an agent" * (hit.get("author") == "agent"), str(hit.get("path"))
        case "rule":
            return output.of(hit.get("author"), "rule"), str(hit.get("status"))
        case _:
            return str(hit.get("agent")), str(hit.get("title"))
