"""`GET /v1/projects/{id}`: all that a user has stored under one project, so they can forget it."""

from recalletta.model import Entry, Rule
from recalletta.protocol import ContainerContents, ProjectContents
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.storage import documents, memories


def _handle_get(call: ApiCall) -> ProjectContents:
    """Handle `GET /v1/projects/{id}`: list the project's sessions, rules, entries and containers."""
    with call.database.reading(call.user) as records:
        project = records.resolve_project(call.path["id"])
        return ProjectContents(
            sessions=sorted(session.id for session in records.find_sessions("project", project)),
            rules=sorted(rule.id for rule in records.list_changes(Rule, under=project)),
            entries=sorted(entry.id for entry in records.list_changes(Entry, under=project)),
            containers=[
                ContainerContents(
                    c.name, len(c.list_memories()), len(documents.list_all(c)), c.active_at or 0
                )
                for c in memories.list_containers(records)
                if c.project and records.resolve_project(c.project) == project
            ],
        )


_SUMMARY = "List what a project holds"
OPERATIONS = [
    Operation("GET", "/v1/projects/{id}", _handle_get, _SUMMARY, None, {200: ProjectContents})
]
