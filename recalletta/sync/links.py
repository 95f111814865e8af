"""Linking an assistant's container on the service to a project."""

from recalletta.config import Config
from recalletta.protocol import Link, Linked, Links
from recalletta.store.database import Store
from recalletta.sync import account, uploader
from recalletta.sync.remote import ServiceError


def ask(store: Store) -> list[Link]:
    with account.connect(store) as service:
        return service.call("GET", "/v1/links", None, Links).links


def put(store: Store, config: Config, link: Link) -> Link:
    """If the service lacks the project, the queue is uploaded first."""
    with account.connect(store) as service:
        try:
            return service.call("POST", "/v1/links", link, Linked).link
        except ServiceError as error:
            if error.status != 404:
                raise
        if failure := uploader.push(store, config).error:
            raise ServiceError(f"{failure} Nothing was linked.", "recalletta sync")
        return service.call("POST", "/v1/links", link, Linked).link
