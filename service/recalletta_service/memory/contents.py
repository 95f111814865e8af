"""`GET /v1/projects/{id}`: all that a user has under one project, so that they can forget it."""

from recalletta.model import Entry, Rule
from recalletta.protocol import ContainerContents, ProjectContents
from recalletta_service.http.routes import Call, Operation
from recalletta_service.storage import documents, memories


def _contents(call: Call) -> ProjectContents:
    with call.database.reading(call.user) as records:
        project = records.survivor(call.path["id"])
        return ProjectContents(
            sessions=sorted(session.id for session in records.sessions("project", project)),
            rules=sorted(rule.id for rule in records.every(Rule, under=project)),
            entries=sorted(entry.id for entry in records.every(Entry, under=project)),
            containers=[
                ContainerContents(
                    c.name, len(c.everything()), len(documents.everything(c)), c.active_at or 0
                )
                for c in memories.containers(records)
                if c.project and records.survivor(c.project) == project
            ],
        )


_SUMMARY = "List what a project holds"
OPERATIONS = [
    Operation("GET", "/v1/projects/{id}", _contents, _SUMMARY, None, {200: ProjectContents})
]
