"""What stays of a project when its sessions are forgotten, here and on the service."""

from collections.abc import Collection
from dataclasses import dataclass, field

from recalletta import times
from recalletta.model import Json, new_id
from recalletta.protocol import ProjectContents
from recalletta.store import erasure, kb, outbox, project_contents
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.text import one_line, plural


@dataclass
class Leftovers:
    """A project's rules and entries that outlive its sessions, and what only the service has of it."""

    project: str
    rules: list[RuleRow]
    entries: list[kb.EntryRow]
    # What only the service has.
    remote: ProjectContents = field(default_factory=lambda: ProjectContents([], [], [], []))
    notes: list[str] = field(default_factory=list)
    is_service_unknown: bool = False

    def describe_counts(self) -> list[str]:
        """Return a phrase for each kind of leftover, such as "2 rules (1 active)", quoting no text."""
        parts = []
        if self.rules:
            active = sum(rule.status == "active" for rule in self.rules)
            parts.append(f"{plural(len(self.rules), 'rule')} ({active:,} active)")
        if self.entries:
            pinned = sum(entry.pinned for entry in self.entries)
            parts.append(f"{plural(len(self.entries), 'entry', 'entries')} ({pinned:,} pinned)")
        remote = self.remote
        if memories := sum(container.memories for container in remote.containers):
            parts.append(f"{plural(memories, 'memory', 'memories')} of a linked assistant")
        if documents := sum(container.documents for container in remote.containers):
            parts.append(f"{plural(documents, 'document')} of a linked assistant")
        for ids, noun, nouns in (
            (remote.sessions, "session", ""),
            (remote.rules, "rule", ""),
            (remote.entries, "entry", "entries"),
        ):
            if ids:
                parts.append(f"{plural(len(ids), noun, nouns)} that only the service has")
        return parts

    def format_rows(self) -> list[tuple[str, str]]:
        """Return a table row for each rule, entry and container: its kind, and its text or name."""
        return [
            *((f"{rule.status} rule", one_line(rule.text, 80)) for rule in self.rules),
            *(("pinned entry" if e.pinned else "entry", e.path) for e in self.entries),
            *(("assistant's container", one_line(c.container, 80)) for c in self.remote.containers),
        ]

    def to_json(self, *, with_text: bool) -> Json:
        """Return the leftovers as JSON. Without `with_text`, texts, paths and names are blank."""

        def text_or_blank(text: str) -> str:
            """Return the text if it may be shown, and otherwise an empty string."""
            return text if with_text else ""

        remote = self.remote
        return {
            "rules": [
                {"id": r.id, "status": r.status, "text": text_or_blank(r.text)} for r in self.rules
            ],
            "entries": [
                {"id": e.id, "pinned": e.pinned, "path": text_or_blank(e.path)}
                for e in self.entries
            ],
            "containers": [
                {
                    "container": text_or_blank(c.container),
                    "memories": c.memories,
                    "documents": c.documents,
                }
                for c in remote.containers
            ],
            "only_on_service": None
            if self.is_service_unknown
            else {"sessions": remote.sessions, "rules": remote.rules, "entries": remote.entries},
        }

    def list_ids(self) -> list[str]:
        """Return the sorted ids of the leftover rules, entries and remote sessions."""
        remote = self.remote
        here = [*(rule.id for rule in self.rules), *(entry.id for entry in self.entries)]
        return sorted([*here, *remote.sessions, *remote.rules, *remote.entries])

    def erase(self, store: Store) -> None:
        """Erase the leftovers and linked assistants' memories, and queue that for the service."""
        remote = self.remote
        # The service dates memories by its own clock, which may be ahead of ours.
        until = max([times.now(), *(container.last_activity for container in remote.containers)])
        rule_ids = [*(rule.id for rule in self.rules), *remote.rules]
        entry_ids = [*(entry.id for entry in self.entries), *remote.entries]
        erasure.erase_sessions(store, remote.sessions)
        project_contents.erase(store, self.project, rule_ids, entry_ids, until)


def find(store: Store, project: str, sessions: Collection[str]) -> Leftovers:
    """Return what would be left of a project without these sessions: its rules and the user's
    entries.

    With a login, the service is asked for what only it has. Teammates' entries only add a note.
    """
    entries = project_contents.list_entries(store, project)
    outliving = project_contents.rules_that_outlive(store, project, sessions)
    found = Leftovers(project, outliving, [entry for entry in entries if not entry.owner])
    if owners := ", ".join(sorted({entry.owner for entry in entries if entry.owner})):
        found.notes.append(
            f"The entries that {owners} shared stay until you run `recalletta project leave`."
        )
    if outbox.is_logged_in(store) and project_contents.may_be_on_service(store, project):
        _add_remote_leftovers(store, found)
    return found


def is_service_outdated(store: Store) -> bool:
    """Return whether the service is too old to erase whole words.

    Such a service also lacks the route for a project's contents, which is what this asks for.
    """
    from recalletta.sync.service_client import ServiceError

    try:
        _fetch_contents(store, new_id())
    except ServiceError as error:
        return error.status == 404
    return False


def _fetch_contents(store: Store, project: str) -> ProjectContents:
    """Ask the service for the ids of everything that it has of a project, and its linked
    containers.
    """
    from recalletta.sync import account

    with account.connect(store) as service:
        return service.call("GET", f"/v1/projects/{project}", None, ProjectContents)


def _add_remote_leftovers(store: Store, leftovers: Leftovers) -> None:
    """Ask the service what only it has of the project, and set that as `leftovers.remote`.

    If the request fails, set `is_service_unknown` and add a note instead.
    """
    from recalletta.sync.service_client import ServiceError

    try:
        contents = _fetch_contents(store, leftovers.project)
    except ServiceError as error:
        cause = "The service needs an upgrade." if error.status == 404 else str(error)
        leftovers.is_service_unknown = True
        leftovers.notes.append(
            f"{cause} What only the service has of this project is not listed. "
            "Run this again later to see it and erase it."
        )
        return
    local_ids = project_contents.list_ids(store, leftovers.project)

    def only_remote(ids: list[str], kind: str) -> list[str]:
        """Return the ids that are neither stored here nor already erased here."""
        return [i for i in ids if i not in local_ids and not erasure.is_erased(store, i, kind)]

    leftovers.remote = ProjectContents(
        sessions=only_remote(contents.sessions, ""),
        rules=only_remote(contents.rules, "rule"),
        entries=only_remote(contents.entries, "entry"),
        containers=contents.containers,
    )
