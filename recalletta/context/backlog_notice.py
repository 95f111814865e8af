"""The line of the start context that asks a live agent to do the tasks that no provider will."""

from recalletta import times
from recalletta.config import Config
from recalletta.model import Project
from recalletta.rules import from_prompts
from recalletta.store import sessions, tasks
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import plural

_PROVIDER_GRACE = times.MINUTE
_MAX_SESSIONS_ASKED = 3  # after the latest prompt that waits


def build(
    store: Store, config: Config, project: Project | None, *, is_unasked: bool = False
) -> str | None:
    """Return the line that asks an agent to extract rules from a project's waiting prompts, or None
    if none wait.

    Prompts that the provider or the built-in extractor is about to read are not counted. The other
    kinds of task are not worth an agent's attention. A hook's notice, which `is_unasked`, stops after
    three sessions have passed it over, since a fourth is unlikely to do better.
    """
    if not project:
        return None
    found = tasks.list_pending_extractions(store, project.id)
    if tasks.has_provider(config):
        found = [task for task in found if task.created_at < times.now() - _PROVIDER_GRACE]
    else:  # the built-in extractor is about to do the English ones
        found = [task for task in found if not from_prompts.is_english(task)]
    if not (found and (found := tasks.filter_permitted(store, config, found))):
        return None
    if is_unasked:
        queued_at = max(task.created_at for task in found)
        latest = sessions.list_newest(store, Scope(project.id, own_only=True), _MAX_SESSIONS_ASKED)
        if sum(session.started_at > queued_at for session in latest) == _MAX_SESSIONS_ASKED:
            return None
    return (
        f"Memory backlog: {plural(len(found), 'prompt')} of the user's may hold a rule. "
        "At a convenient moment, call recalletta's claim_task and then complete_task."
    )
