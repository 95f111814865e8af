"""The privacy policy's answer to who may be shown which projects and sessions.

Whatever an agent is shown may come back in its reply, and so be uploaded under its own project.
"""

from recalletta.config import Config
from recalletta.model import Project
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.privacy import policy, upload_filter
from recalletta.store.projects import inheritance
from recalletta.store.sessions import Scope

PAUSED = "Memory is paused, so nothing is recalled. The user ends that with `recalletta unpause`."
EXCLUDED = "Memory is off in this folder, by the user's choice, so nothing is recalled."


def refusal_message(store: Store, config: Config, *folders: str) -> str | None:
    """Return the message for an agent that may be shown nothing, because of a pause or its folders,
    or else None.
    """
    current = policy.load(store, config)
    if current.paused:
        return PAUSED
    return None if current.allows(*folders) else EXCLUDED


def agent_scope(store: Store, config: Config, own: Project | None) -> Scope:
    """Return the scope of all that an agent may see: nothing excluded, and no private project but
    its own.
    """
    hidden = inheritance.private_ids(store)
    lists = policy.from_settings(config)
    if lists.has_lists:
        uploads = upload_filter.UploadFilter(store, lists)
        hidden.update(filter(uploads.is_blocked_by_folder_settings, projects.names_by_id(store)))
    hidden.discard(own.id if own else None)
    return Scope(
        hidden_projects=tuple(sorted(hidden)),
        hidden_sessions=_excluded_sessions(store, config, None),
    )


def agent_project_scope(
    store: Store, config: Config, own: Project, without: tuple[str, ...]
) -> Scope:
    """Return the scope of what an agent may see in its own project, leaving out the sessions of
    excluded folders and those whose ids are in `without`.
    """
    # A subagent's match counts for its parent, which may have moved into a private project.
    hidden = tuple(inheritance.private_ids(store) - {own.id})
    return Scope(
        own.id, hidden, hidden_sessions=without + _excluded_sessions(store, config, own.id)
    )


def project_for_path(store: Store, config: Config, path: str) -> Project | None:
    """Return the project whose privacy covers a file or a folder, or None."""
    where = projects.inspect_folder(config, path)
    return projects.find_for_folder(store, where) or projects.find_enclosing(store, where)


def _excluded_sessions(store: Store, config: Config, project: str | None) -> tuple[str, ...]:
    """Return the ids of the sessions, of one project or of all, that were stored before their
    folder was excluded.

    The folder lists do not apply to sessions that only another machine has read.
    """
    if not (lists := policy.from_settings(config)).has_lists:
        return ()
    query = (
        "SELECT id, cwd FROM sessions WHERE owner IS NULL AND NOT (is_pulled AND origin IS NULL)"
    )
    rows = store.rows(f"{query} AND project = ?", project) if project else store.rows(query)
    if any("[REDACTED:" in folder for _, folder in rows):
        from recalletta.store import redaction  # slow to load, and seldom needed

        lists = redaction.load(store, config).extend_policy(lists)
    return tuple(lists.refused_sessions(rows))
