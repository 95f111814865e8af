"""The aliases by which a project is found from a git remote."""

from recalletta.model import Project

REMOTE_PREFIX = "remote:"
# An `owner/repo` that the user has named, on a host that is not known yet.
EXPECTED_PREFIX = "expected:"


def list_remotes(project: Project) -> list[str]:
    """Return a project's git remotes, as `host/owner/repo`."""
    return [
        alias.removeprefix(REMOTE_PREFIX)
        for alias in project.aliases
        if alias.startswith(REMOTE_PREFIX)
    ]
