"""`/v1/links`: which of a user's containers is linked to which of their projects."""

from recalletta.protocol import Link, Linked, Links
from recalletta_service.http.requests import Refusal
from recalletta_service.http.routes import Call, Operation
from recalletta_service.memory import documents, kb_entries
from recalletta_service.storage import memories


def _list(call: Call) -> Links:
    with call.database.reading(call.user) as records:
        linked = ((c.name, c.project) for c in memories.containers(records))
        return Links([Link(name, records.survivor(project)) for name, project in linked if project])


def _link(call: Call) -> Linked:
    name = call.asked.container.strip()
    with call.database.writing(call.user) as records:
        project = call.asked.project and records.survivor(call.asked.project)
        if project and not records.project(project):
            raise Refusal(404, "not_found", "You have uploaded no project with this id.")
        container = documents.opened(records, name) if project else memories.named(records, name)
        if container and project != (container.project and records.survivor(container.project)):
            kb_entries.link(records, container, project)
    return Linked(Link(name, project))


OPERATIONS = [
    Operation("GET", "/v1/links", _list, "List linked containers", None, {200: Links}),
    Operation("POST", "/v1/links", _link, "Link or unlink a container", Link, {200: Linked}),
]
