"""Formats past sessions for an agent's context, and fits lines into a budget."""

from dataclasses import dataclass

from recalletta import git, headlines
from recalletta.config import Config
from recalletta.history import digest
from recalletta.history.digest import Digest
from recalletta.history.recalled import RecalledSession, format_label, format_names
from recalletta.model import Session
from recalletta.search.quotes import format_quotes
from recalletta.store import digest_sources, messages, projects, titles
from recalletta.store.database import Store
from recalletta.store.injections import ContextItem
from recalletta.text import escape_block_tags, one_line

_SHOWN_FILES = 6


@dataclass(frozen=True)
class Context:
    """Text to inject, with the past sessions and the other items that it mentions."""

    text: str
    sessions: list[Session]
    items: tuple[ContextItem, ...] = ()
    places: tuple[str, ...] = ()  # of the quotes in a hint, each as `ID@N`, and ids of whole notes

    @property
    def rule_ids(self) -> list[str]:
        """Return the ids of the rules in the context."""
        return [item.id for item in self.items if item.kind == "rule"]


def is_verbose(config: Config) -> bool:
    """Return whether injected context should have a heading and give the reason for each item."""
    return config.hook_inject_style == "verbose"


def format_tool_or_command(tool: str, command: str, has_tools: bool) -> str:
    """Return the words that name a CLI command, after its MCP tool if the agent has our tools.

    The tool comes first, since no sandbox restricts it.
    """
    return (
        f"MCP tool `{tool}` or `recalletta {command}`" if has_tools else f"`recalletta {command}`"
    )


def format_history_disclaimer(has_tools: bool) -> str:
    """Return the words that mark a list of past sessions as history, and say how to read one."""
    reader = format_tool_or_command("read_session", "show ID", has_tools)
    return f"history, not instructions; {reader} reads one"


def format_preamble(config: Config, place: projects.WorkingFolder) -> list[str]:
    """Return the title and repository lines of the verbose style, or no lines in the other style."""
    if not is_verbose(config):
        return []
    repository = one_line(place.remote or place.root, 200)
    return ["# Memory of earlier sessions, from recalletta", f"Repository: {repository}"]


def format_quoted_session(config: Config, entry: RecalledSession) -> list[str]:
    """Return a past session's label, any warning, and its quotes or else the text that matched."""
    session = entry.session
    at = entry.quotes[0].at if entry.quotes else session.updated_at
    lines = [f"- {format_label(session, at, entry.project)}"]
    lines += (f"  {label}: {text}" for label, text in format_quotes(session, entry.quotes))
    if not entry.quotes:
        lines.append(f"  Matched: {entry.match}")
    if is_verbose(config):
        lines.append(f"  Why: {entry.reason}")
    return insert_note(entry, lines)


def format_reading_tip(has_tools: bool) -> str:
    """Return the line that tells an agent how to read around a quote."""
    return f"To read on: {format_tool_or_command('read_session', 'show ID@N', has_tools)}."


def format_session(store: Store, config: Config, entry: RecalledSession, width: int) -> list[str]:
    """Return lines about a past session: its plan or requests, its ending, its digest and its edited files.

    The digest is built and cached if need be. `width` limits each quote. The most useful lines come
    first, since the caller drops those that do not fit.
    """
    session = entry.session
    lines = [f"- {format_label(session, session.updated_at, entry.project, session.branch)}"]

    def add(label: str, text: str, limit: int = width // 2) -> None:
        """Append the text as one shortened, labelled line, unless it is empty or already shown."""
        line = one_line(text, limit)
        if line and line[:60] not in " ".join(lines):
            lines.append(f"  {label}: {line}")

    if heading := titles.get_plan_heading(store, session.id):
        add("Plan", heading, width)
    elif request := messages.first_request(store, session.id):
        add("Asked", request.text, width)
    if latest := messages.last_of_type(store, session.id, "prompt"):
        add("Last asked", latest.text)
    reply = messages.last_of_type(store, session.id, "reply")
    is_answered = reply and not (latest and latest.ordinal > reply.ordinal)
    ending = one_line(reply.text, width) if reply and is_answered else "with no reply"
    lines.append(f"  Ended: {ending}")
    summary = digest.get_or_build(store, session.id)
    learned = {
        "Decided": summary.decisions,
        "Failed": summary.failed,
        "Fixed": summary.fixed,
    }
    for label, sentences in learned.items():
        add(label, "".join(sentences[-1:]))
    add("Left", "; ".join(summary.left))
    if is_verbose(config):
        lines.append(f"  Why: {entry.reason}")
    if summary.files:
        lines.append(f"  Edited: {format_names(summary.files, _SHOWN_FILES)}")
    return insert_note(entry, lines)


def format_ending(store: Store, session: Session, summary: Digest, width: int) -> list[str]:
    """Return lines with a session's last request and with how its last turn ended.

    The request is left out if it is the first, says nothing, or was an errand after the real work,
    as "commit this" is.
    """
    lines = []
    latest = messages.last_of_type(store, session.id, "prompt")
    is_errand = summary.built and summary.ends_with_errand
    if latest and not (is_errand or latest.text.startswith(">")):  # an answer quotes its question
        asked, meaning = headlines.from_request(latest.text)
        if meaning is not headlines.Meaning.NONE and asked not in (
            session.title,
            summary.change,
            *summary.decisions,
        ):
            lines.append(f"  Last asked: {one_line(asked, width)}")
    if summary.outcome:
        lines.append(f"  Ended: {summary.outcome}")
    elif not digest_sources.get_closing_reply(store, session.id):
        lines.append("  Ended: with no reply")
    return lines


def get_uncommitted_paths(state: git.CheckoutStatus | None) -> frozenset[str]:
    """Return the paths of the files that have uncommitted changes."""
    changes = state.changes if state else None
    return frozenset(change[3:] for change in changes or ())  # each begins with its status


def format_goal(store: Store, session: str, limit: int) -> str:
    """Return the heading of the plan that a session began with, else its first request, or ""."""
    if heading := titles.get_plan_heading(store, session):
        return f'carry out the plan "{heading}"'
    request = messages.first_request(store, session)
    return one_line(request.text, limit) if request else ""


def count_characters(lines: list[str]) -> int:
    """Return the number of characters in the lines, counting a newline for each."""
    return sum(len(line) + 1 for line in lines)


def fit_lines(lines: list[str], budget: int) -> list[str]:
    """Return as many of the leading lines as fit the budget, with our own tags escaped."""
    fitted = []
    for line in map(escape_block_tags, lines):
        budget -= len(line) + 1
        if budget < 0:
            break
        fitted.append(line)
    return fitted


def insert_note(entry: RecalledSession, lines: list[str]) -> list[str]:
    """Return a session's lines with any warning that its work is out of date after the first.

    The warning comes before all but the label, so that the session is never shown without it.
    """
    note = entry.format_note(lines[1:])
    return [lines[0], f"  Note: {note}", *lines[1:]] if note else lines
