"""The one place that decides what a user may read of another's data, and in what form.

The feed's `audience` column and the filters of a search only find candidates. Whatever is sent to a
reader passes through `View.filter_change` first.
"""

from msgspec.structs import replace

from recalletta.model import Entry, Message, Project, Rule, Session, Version
from recalletta_service.storage import Records, shares
from recalletta_service.storage.feed import PRIVATE
from recalletta_service.storage.model import StoredChange
from recalletta_service.storage.shares import ShareRow

_MAX_SUBAGENT_DEPTH = 32  # subagents of subagents


class Audiences:
    """Works out the audience of a user's changes: the project whose teammates may see each."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._cache: dict[tuple[str, str], str] = {}

    def clear_cache(self) -> None:
        """Forget the cached audiences. Call this after a session or an entry has changed."""
        self._cache.clear()

    def for_change(self, change: StoredChange) -> str:
        """Return the id of the project whose teammates may see a change, or `PRIVATE` if none may.

        Only unmerged projects, sessions, messages, entries, versions and the user's own active
        rules can be shared.
        """
        match change:
            case Project() if self._records.resolve_project(change.id) == change.id:
                return change.id
            case Rule(status="active", author=None) | Entry():
                return change.project or PRIVATE
            case Session():
                return self._for_session(change)
            case Version():
                return self.for_id("entry", change.entry)
            case Message():
                return self.for_id("session", change.session)
        return PRIVATE

    def for_id(self, kind: str, id: str) -> str:
        """Return the project whose teammates may see the stored change with this kind and id.

        The result is `PRIVATE` if none may, or the change is missing. Results are cached.
        """
        if (kind, id) not in self._cache:
            change = self._records.get(kind, id)
            self._cache[kind, id] = self.for_change(change) if change else PRIVATE
        return self._cache[kind, id]

    def _for_session(self, session: Session) -> str:
        """Return the project whose teammates may see a session, which is normally its own.

        A subagent is `PRIVATE` unless all its ancestors are stored in the same project: it works on
        its parent's words, so it is shared only along with its parent.
        """
        for _ in range(_MAX_SUBAGENT_DEPTH):
            if session.relation != "subagent":
                return session.project
            parent = self._records.get_session(session.parent or "")
            if parent is None or parent.project != session.project:
                break
            session = parent
        return PRIVATE


class View:
    """What a user may read from one source: their own data, or one share of another user's."""

    def __init__(self, records: Records, share: ShareRow | None = None) -> None:
        """View the user's own `records` or, given a `share`, its owner's records in the same
        transaction.
        """
        self.share = share
        self.records = Records(records.db, share.owner) if share else records
        self._audiences = Audiences(self.records)

    def get(self, kind: str, id: str) -> StoredChange | None:
        """Return a stored change as the reader may see it, or None if it is missing or hidden."""
        change = self.records.get(kind, id)
        return self.filter_change(change) if change else None

    def get_session_project(self) -> Project | None:
        """Return the shared project if the share includes its sessions. Return None for any other
        view.
        """
        if not self.share or self.share.scope != "sessions":
            return None
        project = self.get("project", self.share.project)
        return project if isinstance(project, Project) else None

    def filter_change(self, change: StoredChange) -> StoredChange | None:
        """Return a change as the reader may see it, or None if the share does not cover it.

        The user's own data is returned whole. A shared change loses what is private to its owner,
        such as a project's paths, a rule's evidence, and a session's link to an unshared one.
        """
        if self.share is None:
            return change
        if isinstance(change, Session | Message) and self.share.scope != "sessions":
            return None
        if self._audiences.for_change(change) != self.share.project:
            return None
        match change:
            case Project():
                # Remotes decide which of the reader's projects a share joins, so those that were
                # added after the reader accepted the share are left out.
                aliases = sorted(filter(self.share.has_accepted_remote, get_remotes(change)))
                return Project(
                    id=change.id, name=change.name, aliases=aliases, revision=change.revision
                )
            case Rule():
                return replace(
                    change, evidence=[], session=None, file=None, overrides=[], superseded_by=None
                )
            case Session():
                return self._strip_unshared_links(change, self.share.project)
        return change

    def _strip_unshared_links(self, session: Session, project: str) -> Session:
        """Return a session without its links to sessions that are not shared with `project`."""
        if session.planned_in and self._audiences.for_id("session", session.planned_in) != project:
            session = replace(session, planned_in=None)
        if session.parent and self._audiences.for_id("session", session.parent) != project:
            # A fork's title may be the first prompt of the session that it came from.
            session = replace(session, parent=None, relation=None, forked_at=None, title="")
        return session


def list_views(records: Records) -> list[View]:
    """Return a view of the user's own data, followed by one for each share that they have accepted."""
    return [View(records), *(View(records, share) for share in shares.list_incoming(records))]


def get_remotes(project: Project) -> set[str]:
    """Return those of a project's aliases that name a git remote, with their `remote:` prefix."""
    return {alias for alias in project.aliases if alias.startswith("remote:")}
