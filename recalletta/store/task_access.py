"""Who may work on a task. It is asked anew each time, since the user's choices change."""

from recalletta.config import Config
from recalletta.store import projects, redaction, sessions, tasks
from recalletta.store.database import Store
from recalletta.store.privacy import policy, visibility, workspaces
from recalletta.store.tasks import Task


def has_provider(config: Config) -> bool:
    """Whether the background process is to send tasks to a provider."""
    return config.dispatcher_enabled and config.maintenance_provider != "none"


def permitted(store: Store, config: Config, found: list[Task]) -> list[Task]:
    """None while memory is paused, and none of a folder that is excluded by now."""
    allowed = policy.current(store, config)
    if allowed.paused or not found:
        return []
    if not allowed.has_lists:
        return found
    allowed = redaction.current(store, config).policy(allowed)
    return [task for task in found if all(map(allowed.allows_folder, _folders(store, task)))]


def may_send(store: Store, config: Config, task: Task) -> bool:
    """Whether a permitted task may go to a provider."""
    if task.is_private or (task.kind == tasks.EXTRACT and config.llm_capture_disabled):
        return False
    project = projects.get(store, project_of(store, task))
    opened = workspaces.of(task.session) if task.session else []  # before its session is stored
    others = (visibility.project_around(store, config, folder) for folder in opened)
    return bool(project) and not any(each and each.local_only for each in (project, *others))


def project_of(store: Store, task: Task) -> str:
    """A session may have moved to another project since its task was queued."""
    session = sessions.own(store, task.session) if task.session else None
    return session.project if session else task.project


def _folders(store: Store, task: Task) -> list[str]:
    """A rule may have been learned in any folder of its project."""
    if task.session:
        return [task.cwd, *workspaces.of(task.session)]
    own = f"SELECT DISTINCT cwd FROM sessions WHERE project = ? AND {sessions.OWN}"
    used = store.column(own, task.project)
    project = projects.get(store, task.project)
    return used + (projects.folders_here(store, project) if project else [])
