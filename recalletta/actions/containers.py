"""Linking an assistant's container on the service to a project, so that they share memory."""

from typing import NamedTuple

import msgspec

from recalletta.actions import daemon_control
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Project
from recalletta.protocol import ContainerName, Link
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.sync import container_links
from recalletta.text import to_storable


class ContainerLink(NamedTuple):
    """A container and its project. The field names are the keys of `project container --json`."""

    container: str
    project: str | None  # its name, or None if this machine does not know the project
    project_id: str | None  # None if the container is not linked


def parse_container_name(text: str) -> str:
    """Return the container name without surrounding spaces, or raise UsageError if it is invalid."""
    try:
        return str(msgspec.convert(to_storable(text).strip(), ContainerName))
    except msgspec.ValidationError:
        raise UsageError("A container's name has 1 to 128 characters.") from None


def list_links(store: Store) -> list[ContainerLink]:
    """Return the account's linked containers, as the service lists them now."""
    return [_resolve_project(store, link) for link in container_links.fetch_links(store)]


def set_link(store: Store, container: str, project: Project | None) -> ContainerLink:
    """Link a container to a project on the service, or with None unlink it, and wake the daemon.

    Return the new link. Raise if the project is local-only.
    """
    if project and project.local_only:
        raise RecallettaError(
            f"{project.name} is local-only, so it is never uploaded. Nothing was linked.",
            fix=f"recalletta project set {project.name} --no-local-only",
        )
    link = _resolve_project(store, container_links.set_link(store, container, project))
    daemon_control.wake()
    return link


def _resolve_project(store: Store, link: Link) -> ContainerLink:
    """Return the service's link with its project's name, if this machine knows the project."""
    if link.project and (project := projects.get(store, link.project)):
        return ContainerLink(link.container, project.name, project.id)
    return ContainerLink(link.container, None, link.project)
