"""The folders by which a session's privacy is judged, besides those that its transcript names."""

import os
from pathlib import Path

from msgspec.structs import replace

from recalletta import excluded_folders
from recalletta.agents.base import Agent
from recalletta.agents.parser import SessionFacts
from recalletta.capture import removed_worktrees
from recalletta.capture.pauses import MessageFilter
from recalletta.capture.tool_paths import PathLookups
from recalletta.model import stable_id
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.privacy import workspaces
from recalletta.store.privacy.policy import PathForms, Policy


def find(
    store: Store,
    agent: Agent,
    path: Path,
    facts: SessionFacts,
    message_filter: MessageFilter,
    lookups: PathLookups,
) -> list[str]:
    """Return a session's main folder ("" if unknown), then all others that it may have had open.

    They come from the session's hooks, else from the agent's other files, else from its facts, else
    from the transcript's `path`. For a removed worktree, they include the excluded or private
    repositories that it may have come from.
    """
    session = stable_id(agent.name, facts.session_id)
    parent = stable_id(agent.name, facts.parent or "")
    from_hooks = workspaces.load_folders(session) or workspaces.load_folders(parent)
    named = from_hooks or agent.transcripts.list_workspace(path)
    if named or facts.cwd:
        placed = replace(facts, cwd=facts.cwd or named[0])
        return [*(named or [facts.cwd]), *_find_restricted_origins(placed, message_filter, lookups)]
    known = message_filter.list_folders() | projects.all_local_folders(store)
    matches = sorted(folder for folder in known if agent.transcripts.is_filed_under(path, folder))
    return matches if len(matches) == 1 else ["", *matches]  # `a_b` is filed like `a-b`


def save_excluded_checkout(agent: Agent, facts: SessionFacts, policy: Policy) -> None:
    """Save the excluded main checkout of a session's worktree as part of its workspace.

    Once the worktree is removed, nothing else shows that the session must stay excluded.
    """
    checkouts = PathForms.from_path(facts.cwd).places[1:] if os.path.isabs(facts.cwd) else ()
    if excluded := [folder for folder in checkouts if policy.excludes(PathForms.from_path(folder))]:
        workspaces.save_folders(stable_id(agent.name, facts.session_id), [facts.cwd, *excluded])


def _find_restricted_origins(
    facts: SessionFacts, message_filter: MessageFilter, lookups: PathLookups
) -> list[str]:
    """Return the excluded or private repositories that a session's removed worktree came from."""
    restricted = {*message_filter.list_exclusions(), *lookups.private_folders}
    if not (restricted and removed_worktrees.is_checkout_gone(facts)):
        return []
    repositories = set().union(*map(excluded_folders.find_repositories, restricted))
    return removed_worktrees.match_repositories(facts, repositories)
