"""The one place that decides what a user may read of another's, and in what form.

The feed's `audience` column and the filters of a search only find candidates. Whatever leaves for
a reader passes through `View.shown` first.
"""

from msgspec.structs import replace

from recalletta.model import Entry, Message, Project, Rule, Session, Version
from recalletta_service.model import Stored
from recalletta_service.storage import Records, shares
from recalletta_service.storage.feed import PRIVATE
from recalletta_service.storage.shares import Grant

_DEEPEST = 32  # subagents of subagents


class Audiences:
    """Which project's readers may see each of a user's changes. Remembers what it looks up."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._known: dict[tuple[str, str], str] = {}

    def reset(self) -> None:
        """After a session or an entry has changed."""
        self._known.clear()

    def of(self, change: Stored) -> str:
        match change:
            case Project() if self._records.survivor(change.id) == change.id:
                return change.id
            case Rule(status="active", author=None) | Entry():
                return change.project or PRIVATE
            case Session():
                return self._of_session(change)
            case Version():
                return self.named("entry", change.entry)
            case Message():
                return self.named("session", change.session)
        return PRIVATE

    def named(self, kind: str, id: str) -> str:
        if (kind, id) not in self._known:
            change = self._records.get(kind, id)
            self._known[kind, id] = self.of(change) if change else PRIVATE
        return self._known[kind, id]

    def _of_session(self, session: Session) -> str:
        """A subagent works on its parent's words, so it is shared only along with its parent."""
        for _ in range(_DEEPEST):
            if session.relation != "subagent":
                return session.project
            parent = self._records.session(session.parent or "")
            if parent is None or parent.project != session.project:
                break
            session = parent
        return PRIVATE


class View:
    """A user's own data, or what one share gives them of another's."""

    def __init__(self, records: Records, grant: Grant | None = None) -> None:
        self.grant = grant
        self.records = Records(records.db, grant.owner) if grant else records
        self._audiences = Audiences(self.records)

    def get(self, kind: str, id: str) -> Stored | None:
        change = self.records.get(kind, id)
        return self.shown(change) if change else None

    def project_of_sessions(self) -> Project | None:
        """The other user's project whose sessions this gives, if any."""
        if not self.grant or self.grant.scope != "sessions":
            return None
        project = self.get("project", self.grant.project)
        return project if isinstance(project, Project) else None

    def shown(self, change: Stored) -> Stored | None:
        """The change as this reader may have it, if at all."""
        if self.grant is None:
            return change
        if isinstance(change, Session | Message) and self.grant.scope != "sessions":
            return None
        if self._audiences.of(change) != self.grant.project:
            return None
        match change:
            case Project():
                # Remotes decide which of the reader's projects a share joins, so no later one counts.
                aliases = sorted(filter(self.grant.has_accepted, remotes(change)))
                return Project(
                    id=change.id, name=change.name, aliases=aliases, revision=change.revision
                )
            case Rule():
                return replace(
                    change, evidence=[], session=None, file=None, overrides=[], superseded_by=None
                )
            case Session(parent=str(parent)):
                if self._audiences.named("session", parent) != self.grant.project:
                    # A fork's title may be the first prompt of the session that it came from.
                    return replace(change, parent=None, relation=None, forked_at=None, title="")
        return change


def views(records: Records) -> list[View]:
    """All that a user may read, their own first."""
    return [View(records), *(View(records, grant) for grant in shares.received(records))]


def remotes(project: Project) -> set[str]:
    return {alias for alias in project.aliases if alias.startswith("remote:")}
