"""The tools that read, write and erase entries."""

from recalletta.capture import refresh_derived
from recalletta.context import kb_section
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import changes, paths
from recalletta.kb import entries as kb_entries
from recalletta.mcp.caller import Call
from recalletta.mcp.tool_handlers.read_session import pages
from recalletta.model import SHORT_ID
from recalletta.store import kb, outbox, projects, redaction
from recalletta.store.kb import Entry
from recalletta.store.sessions import Scope
from recalletta.text import block, inert, one_line, plural, printable

_INDEX_WAIT = 20.0


def read_entry(call: Call, path: str = "", page: int = 1, version: int | None = None) -> str:
    if path.strip():
        if not (entry := paths.entry(call.store, path, [_project(call), None], call.visible)):
            raise RecallettaError(
                f"There is no entry {one_line(path, 100)!r}.", fix="call read_entry with no path"
            )
        latest, entry = entry.version.number, paths.as_of(call.store, entry, version)
        project = projects.names(call.store).get(entry.project or "")
        heading = (
            f"Entry {kb_section.facts(entry, project)} · version {entry.version.number} of {latest}"
        )
        texts = [inert(printable(entry.version.text))]
    else:
        listed = kb.listed(call.store, Scope(_project(call)))
        heading = f"Entries of this project, and global ones: {len(listed):,}"
        texts = [inert(f"- {kb_section.facts(entry)}\n  {entry.title}\n") for entry in listed]
    every = list(pages(texts))
    if page > len(every):
        raise UsageError(f"That has only {plural(len(every), 'page')}.")
    more = f" More remains: call again with page {page + 1}." * (page < len(every))
    body = every[page - 1].strip("\n")
    return block(f"{heading} ({kb_section.NOTES})\n\n{body}\n\nPage {page} of {len(every)}.{more}")


def write_entry(
    call: Call, path: str, text: str, global_: bool = False, version: int | None = None
) -> str:
    store, here = call.store, call.project
    if global_ and here and here.is_private:
        raise RecallettaError(
            "The user keeps what is learned in this project inside it. Nothing was saved.",
            fix="leave out `global`",
        )
    redact = redaction.current(store, call.config).text
    with store.transaction():
        project = None if global_ else call.taken_project().id
        # An id stands for its entry, as it does when reading.
        named = paths.entry(store, path, [project], Scope(project or kb.NO_PROJECT, own=True))
        if named and named.project != project:
            raise UsageError("That entry is global. Nothing was saved.", fix="set `global`")
        path = paths.own(named).path if named else kb_entries.new_path(redact, path)
        if named and version is not None:
            changes.unchanged(store, named.id, version)
        entry, proposal, was_redacted = changes.write(store, redact, project, path, text, "agent")
    if proposal:
        said = changes.waiting_notice(proposal)
    else:
        said = f"Saved as version {entry.version.number}: {kb_section.facts(entry)}."
    return block(f"{said} What looked like a secret was replaced." if was_redacted else said)


def forget(call: Call, id: str) -> str:
    """Unlike the tools that read, this takes no `last`, and no id shorter than those shown."""
    store = call.store
    found = paths.entry_or_session(store, id, [_project(call)], call.visible)
    if isinstance(found, Entry):
        paths.own(found)
        said = f"Erased the entry {found.path} and its {plural(found.version.number, 'version')}."
    elif found and len(id.strip()) >= SHORT_ID:
        said = f"Forgot session {found.id[:SHORT_ID]}."
        if found.owner:
            said += f" It is gone for this user alone: {found.owner}, who shared it, keeps it."
        elif outbox.is_open(store):
            said += " The service erases it at the next upload."
    else:
        raise RecallettaError(
            f"{one_line(id, 100)!r} names no one entry or session. Nothing was erased.",
            fix="take an id from search, recent_sessions or read_entry",
        )
    if proposal := changes.apply(store, found, "erase", "agent"):
        return block(changes.waiting_notice(proposal))
    if not refresh_derived.settle(store, call.config, call.index, _INDEX_WAIT):
        said += f" {refresh_derived.UNFINISHED}"
    return block(said)


def _project(call: Call) -> str:
    return call.project.id if call.project else kb.NO_PROJECT
