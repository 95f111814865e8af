"""Printing the hits of a search."""

import shlex
from collections.abc import Mapping

from recalletta.cli import output
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.search import query_parser, snippets
from recalletta.text import one_line, plural


def print_hits(
    hits: list[Json], query: str, as_json: bool, quoted: Mapping[str, list[tuple[str, str]]] = {}
) -> None:
    """Print hits as JSON, or each as a heading and its text with the query's words highlighted.

    That text is a hit's (label, quote) pairs in `quoted`, by its id, or else its snippet.
    """
    if as_json:
        output.print_json(hits)
        return
    if not hits:
        output.print_stderr("No matches.")
    pattern = snippets.match_pattern(query_parser.parse_query(query))
    _print_commands([hit for hit in hits if hit.get("type") == "command"])
    for hit in (hit for hit in hits if hit.get("type") != "command"):
        kind, title = _format_heading(hit)
        kind = output.format_owned(hit.get("owner"), kind)
        age = output.format_ago(hit.get("updated_at"))
        nowhere = "this folder" if hit.get("type") == "note" else "global"
        facts = f"  {kind} · {hit.get('project') or nowhere} · {age}  "
        output.print_line(
            (str(hit.get("id"))[:SHORT_ID_LENGTH], "yellow"), (facts, "dim"), (title, "bold")
        )
        snippet = "", one_line(str(hit.get("snippet")), 300)
        if hit.get("type") == "note":  # no other command shows it
            snippet = "", one_line(str(hit.get("text")), 1000)
        for label, text in quoted.get(str(hit.get("id"))) or [snippet]:
            pieces = snippets.highlight(text, pattern)
            output.print_line(
                (f"    {label}: " if label else "    ", "dim"),
                *((piece, "bold magenta" if is_match else "") for piece, is_match in pieces),
            )


def _print_commands(hits: list[Json]) -> None:
    """Print commands under their projects' names: each with its job, then its record and source."""
    project = None
    for hit in hits:
        if hit["project"] != project:
            project = hit["project"]
            output.print_line((f"Commands that worked in {project}:", "dim"))
        move = "" if hit["folder"] == "." else f"cd {shlex.quote(hit['folder'])} && "
        output.print_line(
            (f"{hit['job']:<10}", "cyan"), (one_line(move + hit["command"], 500), "bold")
        )
        counts = f"{plural(hit['successes'], 'time')} in {plural(hit['sessions'], 'session')}"
        failures = f", failed {hit['failures']}" if hit["failures"] else ""
        age = output.format_ago(hit["updated_at"])
        agent = output.format_owned(hit["owner"], hit["agent"])
        facts = f"{hit['outcome']} {counts}{failures} · last {age} · {agent} "
        output.print_line((" " * 10 + facts, "dim"), (hit["source"], "yellow"))


def _format_heading(hit: Json) -> tuple[str, str]:
    """Return the kind and the title under which a hit is listed."""
    match hit.get("type"):
        case "kb":
            kind = "kb, by an agent" if hit.get("author") == "agent" else "kb"
            return kind, str(hit.get("path"))
        case "note":
            return f"noted by {hit.get('agent')}", one_line(str(hit.get("title")), 200)
        case "rule":
            return output.format_owned(hit.get("author"), "rule"), str(hit.get("status"))
        case _:
            return str(hit.get("agent")), one_line(str(hit.get("title")), 80)
