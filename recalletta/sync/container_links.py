"""Linking an assistant's container on the service to a project."""

from msgspec.structs import replace

from recalletta import config, merge
from recalletta.model import Project
from recalletta.protocol import Link, Linked, Links
from recalletta.store import redaction
from recalletta.store.database import Store
from recalletta.sync import account


def ask(store: Store) -> list[Link]:
    with account.connect(store) as service:
        return service.call("GET", "/v1/links", None, Links).links


def put(store: Store, container: str, project: Project | None) -> Link:
    """The queue leaves out a project that has nothing in it, so it is sent here, outranking nothing."""
    link = Link(container, project.id if project else None)
    with account.connect(store) as service:
        if project:
            redact = redaction.current(store, config.load()).text
            change = merge.redacted(replace(project, revision=0), redact)
            service.call("POST", "/v1/changes", {"changes": [change]}, object)
        return service.call("POST", "/v1/links", link, Linked).link
