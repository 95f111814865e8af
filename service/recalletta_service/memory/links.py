"""The `/v1/links` routes, which link a user's containers to their projects."""

from recalletta.protocol import Link, Linked, Links
from recalletta_service.http.errors import HttpError
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.memory import documents, kb_entries
from recalletta_service.storage import memories


def _handle_list(call: ApiCall) -> Links:
    """Handle `GET /v1/links`: return each linked container with its project."""
    with call.database.reading(call.user) as records:
        linked = ((c.name, c.project) for c in memories.list_containers(records))
        return Links(
            [Link(name, records.resolve_project(project)) for name, project in linked if project]
        )


def _handle_link(call: ApiCall) -> Linked:
    """Handle `POST /v1/links`: link a container to a project, or unlink it if the project is null.

    Linking creates the container if need be, and publishes its memories in the project's knowledge
    base. Entries published under an earlier link are erased. Raise 404 for an unknown project.
    """
    name = call.params.container.strip()
    with call.database.writing(call.user) as records:
        project = call.params.project and records.resolve_project(call.params.project)
        if project and not records.get_project(project):
            raise HttpError(404, "not_found", "You have uploaded no project with this id.")
        container = (
            documents.get_or_create_container(records, name)
            if project
            else memories.get_container(records, name)
        )
        if container and project != (
            container.project and records.resolve_project(container.project)
        ):
            kb_entries.link_container(records, container, project)
    return Linked(Link(name, project))


OPERATIONS = [
    Operation("GET", "/v1/links", _handle_list, "List linked containers", None, {200: Links}),
    Operation("POST", "/v1/links", _handle_link, "Link or unlink a container", Link, {200: Linked}),
]
