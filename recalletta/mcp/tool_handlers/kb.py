"""The handlers of the tools that read and write entries, and of `forget`."""

from recalletta.actions.kb import erase_entry_or_session, upsert_entry
from recalletta.context import kb_section
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import lookup, pin_proposals
from recalletta.mcp.pagination import paginate
from recalletta.mcp.tool_context import ToolContext
from recalletta.model import SHORT_ID_LENGTH
from recalletta.store import kb, projects
from recalletta.store.kb import EntryRow
from recalletta.store.sessions import Scope
from recalletta.text import escape_block_tags, one_line, plural, to_printable, wrap_in_block

_INDEX_WAIT_SECONDS = 20.0  # shorter than a command's wait, since an agent's call would time out


def read_entry(
    context: ToolContext, path: str = "", page: int = 1, version: int | None = None
) -> str:
    """Return one page of an entry's text, or without a path one page of the list of entries.

    This covers the caller's project and the global entries. A `version` of None means the latest.
    Raise if there is no such entry or page.
    """
    store = context.store
    project = context.project_id or kb.NO_PROJECT
    if path.strip():
        if not (latest := lookup.find_entry(store, path, [project, None], context.visible)):
            raise RecallettaError(
                f"There is no entry {one_line(path, 100)!r}.", fix="call read_entry with no path"
            )
        entry = lookup.at_version(store, latest, version)
        label = kb_section.format_entry_label(
            entry, projects.names_by_id(store).get(entry.project or "")
        )
        heading = f"Entry {label} · version {entry.version.number} of {latest.version.number}"
        texts = [escape_block_tags(to_printable(entry.version.text))]
    else:
        listed = kb.list_in_scope(store, Scope(project))
        heading = f"Entries of this project, and global ones: {len(listed):,}"
        texts = [
            escape_block_tags(f"- {kb_section.format_entry_label(entry)}\n  {entry.title}\n")
            for entry in listed
        ]
    pages = list(paginate(texts))
    if page > len(pages):
        raise UsageError(f"That has only {plural(len(pages), 'page')}.")
    footer = f"Page {page} of {len(pages)}."
    if page < len(pages):
        footer += f" More remains: call again with page {page + 1}."
    body = pages[page - 1].strip("\n")
    return wrap_in_block(f"{heading} ({kb_section.DISCLAIMER})\n\n{body}\n\n{footer}")


def write_entry(
    context: ToolContext, path: str, text: str, global_: bool = False, version: int | None = None
) -> str:
    """Create or replace an entry as an agent, redacting secrets, and return a reply that says so.

    A change to a pinned entry is only proposed to the user. The entry goes in the caller's project,
    which is created if needed, unless `global_` is set; a private project may not write a global
    entry. `version` is the one that the agent last read; None replaces whichever is current.
    """
    if global_ and context.project and context.project.is_private:
        raise RecallettaError(
            "The user keeps what is learned in this project inside it. Nothing was saved.",
            fix="leave out `global`",
        )
    with context.store.transaction():  # so that a refusal leaves no new project behind
        project = None if global_ else context.ensure_project().id
        entry, proposal, was_redacted = upsert_entry(
            context.store, context.config, project, path, text, "agent", version
        )
    if proposal:
        reply = pin_proposals.format_agent_notice(proposal)
    else:
        reply = f"Saved as version {entry.version.number}: {kb_section.format_entry_label(entry)}."
    if was_redacted:
        reply += " What looked like a secret was replaced."
    return wrap_in_block(reply)


def forget(context: ToolContext, id: str) -> str:
    """Erase an entry or a session, here and on the service, or propose that if it is pinned.

    Return a reply that says which. Raise if `id` names neither. Unlike the tools that read, this
    accepts no `last`, and no session id shorter than those shown.
    """
    project = context.project_id or kb.NO_PROJECT
    target = lookup.find_entry_or_session(context.store, id, [project], context.visible)
    if isinstance(target, EntryRow):
        versions = plural(target.version.number, "version")
        reply = f"Erased the entry {target.path} and its {versions}."
    elif target and len(id.strip()) >= SHORT_ID_LENGTH:
        reply = f"Forgot session {target.id[:SHORT_ID_LENGTH]}."
        if target.owner:
            reply += f" It is gone for this user alone: {target.owner}, who shared it, keeps it."
    else:
        raise RecallettaError(
            f"{one_line(id, 100)!r} names no one entry or session. Nothing was erased.",
            fix="take an id from search, recent_sessions or read_entry",
        )
    result = erase_entry_or_session(
        context.store, context.config, target, "agent", _INDEX_WAIT_SECONDS
    )
    if result.proposal:
        return wrap_in_block(pin_proposals.format_agent_notice(result.proposal))
    return wrap_in_block(" ".join([reply, *result.notes]))
