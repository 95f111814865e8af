"""What stays of a project when its sessions are forgotten, here and on the service."""

from collections.abc import Collection
from dataclasses import dataclass, field

from recalletta import times
from recalletta.model import Json, new_id
from recalletta.protocol import ProjectContents
from recalletta.store import erasure, kb, outbox, project_contents, rules
from recalletta.store.database import Store
from recalletta.text import one_line, plural


@dataclass
class Leftovers:
    project: str
    rules: list[rules.Rule]
    entries: list[kb.Entry]
    # What only the service has.
    remote: ProjectContents = field(default_factory=lambda: ProjectContents([], [], [], []))
    notes: list[str] = field(default_factory=list)
    is_service_unknown: bool = False

    def parts(self) -> list[str]:
        """Each kind with its count, such as "2 rules". It quotes no stored text."""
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

    def rows(self) -> list[tuple[str, str]]:
        """Each rule, entry and container for people: what it is, and its text or name."""
        return [
            *((f"{rule.status} rule", one_line(rule.text, 80)) for rule in self.rules),
            *(("pinned entry" if e.pinned else "entry", e.path) for e in self.entries),
            *(("assistant's container", one_line(c.container, 80)) for c in self.remote.containers),
        ]

    def json(self, *, with_text: bool) -> Json:
        def shown(text: str) -> str:
            return text if with_text else ""

        remote = self.remote
        return {
            "rules": [{"id": r.id, "status": r.status, "text": shown(r.text)} for r in self.rules],
            "entries": [
                {"id": e.id, "pinned": e.pinned, "path": shown(e.path)} for e in self.entries
            ],
            "containers": [
                {"container": shown(c.container), "memories": c.memories, "documents": c.documents}
                for c in remote.containers
            ],
            "only_on_service": None
            if self.is_service_unknown
            else {"sessions": remote.sessions, "rules": remote.rules, "entries": remote.entries},
        }

    def ids(self) -> list[str]:
        remote = self.remote
        here = [*(rule.id for rule in self.rules), *(entry.id for entry in self.entries)]
        return sorted([*here, *remote.sessions, *remote.rules, *remote.entries])

    def erase(self, store: Store) -> None:
        remote = self.remote
        # The service dates memories by its own clock, which may be ahead of ours.
        until = max([times.now(), *(container.last_activity for container in remote.containers)])
        rule_ids = [*(rule.id for rule in self.rules), *remote.rules]
        entry_ids = [*(entry.id for entry in self.entries), *remote.entries]
        erasure.forget_sessions(store, remote.sessions)
        project_contents.erase(store, self.project, rule_ids, entry_ids, until)


def find(store: Store, project: str, sessions: Collection[str]) -> Leftovers:
    """What would be left of a project without these sessions."""
    entries = project_contents.entries(store, project)
    outliving = project_contents.rules_outliving(store, project, sessions)
    found = Leftovers(project, outliving, [entry for entry in entries if not entry.owner])
    if owners := ", ".join(sorted({entry.owner for entry in entries if entry.owner})):
        found.notes.append(
            f"The entries that {owners} shared stay until you run `recalletta project leave`."
        )
    if outbox.is_open(store) and project_contents.may_be_on_service(store, project):
        _ask_service(store, found)
    return found


def is_service_outdated(store: Store) -> bool:
    """Whether the service predates projects' contents, and with them whole-word scrubs."""
    from recalletta.sync.service_client import ServiceError

    try:
        _fetch(store, new_id())
    except ServiceError as error:
        return error.status == 404
    return False


def _fetch(store: Store, project: str) -> ProjectContents:
    from recalletta.sync import account

    with account.connect(store) as service:
        return service.call("GET", f"/v1/projects/{project}", None, ProjectContents)


def _ask_service(store: Store, found: Leftovers) -> None:
    from recalletta.sync.service_client import ServiceError

    try:
        held = _fetch(store, found.project)
    except ServiceError as error:
        cause = "The service needs an upgrade." if error.status == 404 else str(error)
        found.is_service_unknown = True
        found.notes.append(
            f"{cause} What only the service has of this project is not listed. "
            "Run this again later to see it and erase it."
        )
        return
    here = project_contents.ids(store, found.project)

    def absent(ids: list[str], of: str) -> list[str]:
        return [i for i in ids if i not in here and not erasure.is_erased(store, i, of)]

    found.remote = ProjectContents(
        sessions=absent(held.sessions, ""),
        rules=absent(held.rules, "rule"),
        entries=absent(held.entries, "entry"),
        containers=held.containers,
    )
