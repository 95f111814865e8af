"""Whether a project, rule, entry, pin or mail may leave this machine."""

from enum import IntEnum

from recalletta import files
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.projects import merges


class Verdict(IntEnum):
    """From the most open, so that `max` is the stricter of two."""

    GOES = 0
    HELD = 1  # while its folder is excluded
    STAYS = 2  # local-only, or a teammate's
    UNKNOWN = 3  # its session is not stored, so it may be either


class Gate:
    """Remembers its answers, so it must not outlive a transaction."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store, self._policy = store, policy
        self._is_open = not policy.has_lists
        self._projects: dict[str, Verdict] = {}

    def verdict(self, kind: str, ref: int) -> Verdict:
        """For an item of the outbox that belongs to no one session."""
        value = self._store.value
        match kind:
            case "project":
                return self._name(value("SELECT id FROM projects WHERE pk = ?", ref))
            case "merge":
                merged = value("SELECT id FROM merges WHERE pk = ?", ref)
                return self._name(merges.survivor(self._store, merged))
            case "rule":
                return self._rule(ref)
            case "entry":
                return self._entry("pk = ?", ref)
            case "version":
                return self._entry("id = (SELECT entry FROM versions WHERE pk = ?)", ref)
            case "pin":
                target = value("SELECT id FROM pins WHERE pk = ?", ref)
                if (verdict := self.session(target)) != Verdict.UNKNOWN:
                    return verdict
                return self._entry("id = ?", target)
            case "mail":
                return self._mail(ref)
        return Verdict.GOES

    def session(self, session: str) -> Verdict:
        """For what quotes a session. Another machine's folder is not ours to exclude."""
        for local_only, is_pulled, cwd in self._store.rows(
            """SELECT local_only OR owner IS NOT NULL, is_pulled, cwd FROM sessions
            CROSS JOIN projects ON projects.id = project WHERE sessions.id = ?""",
            session,
        ):
            if local_only:
                return Verdict.STAYS
            is_allowed = is_pulled or self._policy.allows_session(session, cwd)
            return Verdict.GOES if is_allowed else Verdict.HELD
        return Verdict.UNKNOWN

    def is_excluded(self, project: str) -> bool:
        """Whether the folder lists keep out every folder that a project has on this machine."""
        return self._project(project) == Verdict.HELD

    def _entry(self, condition: str, value: object) -> Verdict:
        query = f"SELECT project, owner FROM entries WHERE {condition}"
        for project, owner in self._store.rows(query, value):
            return Verdict.STAYS if owner else self._project(project)
        return Verdict.GOES

    def _project(self, project: str | None) -> Verdict:
        """For what belongs to a project, or with None to all."""
        if project is None:
            return Verdict.GOES
        if project not in self._projects:
            if self._store.value("SELECT local_only FROM projects WHERE id = ?", project):
                self._projects[project] = Verdict.STAYS
            else:
                is_allowed = self._is_open or self._has_allowed_folder(project)
                self._projects[project] = Verdict.GOES if is_allowed else Verdict.HELD
        return self._projects[project]

    def _has_allowed_folder(self, project: str) -> bool:
        store, policy = self._store, self._policy
        aliases = store.column("SELECT alias FROM aliases WHERE project = ?", project)
        here = [a.split(":", 2)[2] for a in aliases if a.split(":")[1:2] == [store.machine]]
        if not here:
            synced = "SELECT is_synced FROM projects WHERE id = ?"
            return not policy.only or bool(store.value(synced, project))
        inside = [f for f in policy.only if any(files.is_within(f, root) for root in here)]
        return any(map(policy.allows_folder, [*here, *inside]))

    def _name(self, project: str) -> Verdict:
        """A project's own name and aliases go only along with something in it."""
        store, verdict = self._store, self._project(project)
        if verdict == Verdict.STAYS:
            return verdict
        has_more = store.value(
            """SELECT is_synced OR EXISTS (SELECT 1 FROM rules WHERE project = ?1)
                OR EXISTS (SELECT 1 FROM entries WHERE ifnull(project, '') = ?1 AND owner IS NULL)
            FROM projects WHERE id = ?1""",
            project,
        )
        if verdict == Verdict.GOES and has_more:
            return verdict
        own = "SELECT cwd FROM sessions WHERE project = ? AND NOT is_pulled AND owner IS NULL"
        if self._is_open:
            return Verdict.GOES if store.rows(f"{own} LIMIT 1", project) else Verdict.STAYS
        folders = {*store.column(own, project)}
        if any(map(self._policy.allows_folder, folders)):
            return Verdict.GOES
        return Verdict.HELD if folders or has_more else Verdict.STAYS

    def _rule(self, ref: int) -> Verdict:
        """A rule that was only ever said in private sessions is their words."""
        store = self._store
        columns = "id, project, session, source = 'correct' OR is_pulled, confirmed_at"
        ((rule, project, session, is_free, confirmed_at),) = store.rows(
            f"SELECT {columns} FROM rules WHERE pk = ?", ref
        )
        said_in = store.column("SELECT session FROM rule_evidence WHERE rule = ?", rule)
        origins = {*map(self.session, filter(None, [session, *said_in]))}
        if confirmed_at is not None:  # it has outlived them, or the user vouches for it
            origins.discard(Verdict.UNKNOWN)
        origin = Verdict.GOES if is_free else min(origins, default=Verdict.GOES)
        return max(self._project(project), origin)

    def _mail(self, ref: int) -> Verdict:
        ((machine, *ends),) = self._store.rows(
            "SELECT machine, sender, recipient FROM mail WHERE pk = ?", ref
        )
        verdicts = {*map(self.session, filter(None, ends))}
        goes_elsewhere = self._store.value(  # `send` has seen to it that its sender may do that
            """SELECT 1 FROM sessions WHERE id = ?1 AND is_pulled
            UNION SELECT 1 FROM mail WHERE sender = ?1 AND machine != ?2""",
            *(ends[1], self._store.machine),
        )
        if goes_elsewhere or machine != self._store.machine:  # then only its delivery is new
            verdicts.discard(Verdict.UNKNOWN)
        return max(verdicts, default=Verdict.GOES)
