"""Printing the hits of a search."""

from recalletta.cli import output
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.search import query_parser, snippets
from recalletta.text import one_line


def print_hits(hits: list[Json], query: str, as_json: bool) -> None:
    """Print hits as JSON, or each as a heading and a snippet with the query's words highlighted."""
    if as_json:
        output.print_json(hits)
        return
    if not hits:
        output.print_stderr("No matches.")
    pattern = snippets.match_pattern(query_parser.parse_query(query))
    for hit in hits:
        kind, title = _format_heading(hit)
        kind = output.format_owned(hit.get("owner"), kind)
        age = output.format_ago(hit.get("updated_at"))
        facts = f"  {kind} · {hit.get('project') or 'global'} · {age}  "
        output.print_line(
            (str(hit.get("id"))[:SHORT_ID_LENGTH], "yellow"), (facts, "dim"), (title, "bold")
        )
        pieces = snippets.highlight(one_line(str(hit.get("snippet")), 300), pattern)
        output.print_line(
            "    ", *((text, "bold magenta" if is_match else "") for text, is_match in pieces)
        )


def _format_heading(hit: Json) -> tuple[str, str]:
    """Return the kind and the title under which a hit is listed."""
    match hit.get("type"):
        case "kb":
            kind = "kb, by an agent" if hit.get("author") == "agent" else "kb"
            return kind, str(hit.get("path"))
        case "rule":
            return output.format_owned(hit.get("author"), "rule"), str(hit.get("status"))
        case _:
            return str(hit.get("agent")), str(hit.get("title"))
