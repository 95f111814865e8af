"""Runs every check of the audit."""

from collections import Counter
from pathlib import Path

from tests.benchmarks.audit import claude, codex, results, sessions, stored, titles, words
from tests.benchmarks.audit.report import Report
from tests.benchmarks.audit.truth import Json


def compare(home: Path, export: list[Json]) -> Report:
    """Return how the lines of an export differ from the transcripts in a HOME."""
    conversations = claude.read_all(home) + codex.read_all(home)
    store = stored.load(export)
    report = Report()
    agents = Counter(conversation.agent for conversation in conversations)
    report.notes.append(
        f"Transcripts: {agents['claude']} of Claude Code, {agents['codex']} of Codex."
    )
    if not conversations:
        report.add_fault("Transcripts: some to audit", "none found", home)
    for family in stored.group_families(conversations, store):
        sessions.check_stored_once(family, report)
        words.check_words(family, report)
        words.check_undone(family, report)
        results.check_results(family, report)
    titles.check_titles(store, report)
    sessions.check_projects(conversations, store, report)
    sessions.check_tokens(conversations, store, report)
    if unreadable := [str(place) for one in conversations for place in one.unreadable]:
        report.notes.append(f"Lines that the audit could not read: {', '.join(unreadable)}.")
    if copilot := sorted(home.glob(".copilot/session-state/*/events.jsonl")):
        names = ", ".join(file.parent.name[:8] for file in copilot)
        report.notes.append(f"Not yet supported: {len(copilot)} Copilot sessions ({names}).")
    return report
