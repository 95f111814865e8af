"""The service's links between assistants' containers and projects."""

from msgspec.structs import replace

from recalletta import change_redaction, config
from recalletta.model import Project
from recalletta.protocol import Link, Linked, Links
from recalletta.store import redaction
from recalletta.store.database import Store
from recalletta.sync import account


def fetch_links(store: Store) -> list[Link]:
    """Return the account's container links, as the service lists them now."""
    with account.connect(store) as service:
        return service.call("GET", "/v1/links", None, Links).links


def set_link(store: Store, container: str, project: Project | None) -> Link:
    """Link a container to a project on the service, or unlink it if `project` is None.

    The outbox leaves out empty projects, so the project is uploaded here first. It goes with
    revision 0, which replaces nothing that the service has.
    """
    link = Link(container, project.id if project else None)
    with account.connect(store) as service:
        if project:
            redact = redaction.load(store, config.load()).text
            change = change_redaction.redact_change(replace(project, revision=0), redact)
            service.call("POST", "/v1/changes", {"changes": [change]}, object)
        return service.call("POST", "/v1/links", link, Linked).link
