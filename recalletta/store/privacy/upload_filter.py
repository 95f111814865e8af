"""The privacy policy's answer to whether a project, rule, entry, pin or mail may be uploaded."""

from enum import IntEnum

from recalletta import files
from recalletta.store import merged_projects
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy


class Verdict(IntEnum):
    """Whether something may be uploaded. A higher value is stricter, so `max` gives the stricter of
    two.
    """

    ALLOWED = 0
    BLOCKED = 1  # while its folder is excluded
    NEVER = 2  # local-only, or a teammate's
    UNKNOWN = 3  # its session is not stored, so it may be either


class UploadFilter:
    """Decides which rows may be uploaded. It caches its answers, so do not keep it past a
    transaction.
    """

    def __init__(self, store: Store, policy: Policy) -> None:
        """Keep the store and the policy, whose folder lists apply but whose pause does not, and
        start an empty cache.
        """
        self._store = store
        self._policy = policy
        self._allows_all_folders = not policy.has_lists
        self._projects: dict[str, Verdict] = {}

    def check_row(self, kind: str, ref: int) -> Verdict:
        """Return whether the row of this kind and primary key may be uploaded.

        Sessions, messages and deletions are not checked here, and always come out as ALLOWED.
        """
        value = self._store.value
        match kind:
            case "project":
                return self._check_project_row(value("SELECT id FROM projects WHERE pk = ?", ref))
            case "merge":
                merged = value("SELECT id FROM merges WHERE pk = ?", ref)
                return self._check_project_row(merged_projects.survivor_id(self._store, merged))
            case "rule":
                return self._check_rule(ref)
            case "entry":
                return self._check_entry("pk = ?", ref)
            case "version":
                return self._check_entry("id = (SELECT entry FROM versions WHERE pk = ?)", ref)
            case "pin":
                target = value("SELECT id FROM pins WHERE pk = ?", ref)
                if (verdict := self.check_session(target)) != Verdict.UNKNOWN:
                    return verdict
                return self._check_entry("id = ?", target)
            case "mail":
                return self._check_mail(ref)
        return Verdict.ALLOWED

    def check_session(self, session: str) -> Verdict:
        """Return whether data that quotes a session may be uploaded.

        That is NEVER for a local-only or a teammate's session, UNKNOWN for one that is not stored,
        and BLOCKED if the folder lists refuse it. They do not apply to a session that only another
        machine has read.
        """
        for local_only, is_remote, cwd in self._store.rows(
            """SELECT local_only OR owner IS NOT NULL, is_pulled AND origin IS NULL, cwd
            FROM sessions CROSS JOIN projects ON projects.id = project WHERE sessions.id = ?""",
            session,
        ):
            if local_only:
                return Verdict.NEVER
            is_allowed = is_remote or self._policy.allows_session(session, cwd)
            return Verdict.ALLOWED if is_allowed else Verdict.BLOCKED
        return Verdict.UNKNOWN

    def is_blocked_by_folder_settings(self, project: str) -> bool:
        """Return whether `capture.exclude` and `capture.only` allow none of a project's folders
        here.

        With no folder here, that is so only if `capture.only` is set and the project has never
        synced. A local-only project gives False, though it is never uploaded either.
        """
        return self._check_project_data(project) == Verdict.BLOCKED

    def _check_entry(self, condition: str, value: object) -> Verdict:
        """Return whether the entry that an SQL condition selects may be uploaded: NEVER if it is a
        teammate's, ALLOWED if there is none, and otherwise as for its project.
        """
        query = f"SELECT project, owner FROM entries WHERE {condition}"
        for project, owner in self._store.rows(query, value):
            return Verdict.NEVER if owner else self._check_project_data(project)
        return Verdict.ALLOWED

    def _check_project_data(self, project: str | None) -> Verdict:
        """Return, and cache, whether a project's data may be uploaded.

        That is NEVER if it is local-only, and BLOCKED if the folder lists allow none of its
        folders. Global data, whose project is None, is ALLOWED.
        """
        if project is None:
            return Verdict.ALLOWED
        if project not in self._projects:
            if self._store.value("SELECT local_only FROM projects WHERE id = ?", project):
                self._projects[project] = Verdict.NEVER
            else:
                is_allowed = self._allows_all_folders or self._has_allowed_folder(project)
                self._projects[project] = Verdict.ALLOWED if is_allowed else Verdict.BLOCKED
        return self._projects[project]

    def _has_allowed_folder(self, project: str) -> bool:
        """Return whether the folder lists allow any of a project's folders on this machine.

        A project with no folder here is allowed, unless `capture.only` is set and it has never been
        synced.
        """
        store = self._store
        policy = self._policy
        aliases = store.column("SELECT alias FROM aliases WHERE project = ?", project)
        here = [a.split(":", 2)[2] for a in aliases if a.split(":")[1:2] == [store.machine]]
        if not here:
            synced = "SELECT is_synced FROM projects WHERE id = ?"
            return not policy.only or bool(store.value(synced, project))
        inside = [f for f in policy.only if any(files.is_within(f, root) for root in here)]
        return any(map(policy.allows_folder, [*here, *inside]))

    def _check_project_row(self, project: str) -> Verdict:
        """Return the verdict on a project's own name and aliases, which are uploaded only along
        with data in the project.
        """
        store = self._store
        verdict = self._check_project_data(project)
        if verdict == Verdict.NEVER:
            return verdict
        has_more = store.value(
            """SELECT is_synced OR EXISTS (SELECT 1 FROM rules WHERE project = ?1)
                OR EXISTS (SELECT 1 FROM entries WHERE ifnull(project, '') = ?1 AND owner IS NULL)
            FROM projects WHERE id = ?1""",
            project,
        )
        if verdict == Verdict.ALLOWED and has_more:
            return verdict
        own = "SELECT cwd FROM sessions WHERE project = ? AND NOT is_pulled AND owner IS NULL"
        if self._allows_all_folders:
            return Verdict.ALLOWED if store.rows(f"{own} LIMIT 1", project) else Verdict.NEVER
        folders = {*store.column(own, project)}
        if any(map(self._policy.allows_folder, folders)):
            return Verdict.ALLOWED
        return Verdict.BLOCKED if folders or has_more else Verdict.NEVER

    def _check_rule(self, ref: int) -> Verdict:
        """Return whether a rule may be uploaded: the stricter of the verdicts on its project and on
        its least private session.

        A rule that was stated only in private sessions quotes them, so it is not uploaded. The
        sessions do not count for a rule that was pulled, or made with `correct`.
        """
        store = self._store
        columns = "id, project, session, source = 'correct' OR is_pulled, confirmed_at"
        ((rule, project, session, ignores_sessions, confirmed_at),) = store.rows(
            f"SELECT {columns} FROM rules WHERE pk = ?", ref
        )
        stated_in = store.column("SELECT session FROM rule_evidence WHERE rule = ?", rule)
        origins = {*map(self.check_session, filter(None, [session, *stated_in]))}
        if confirmed_at is not None:  # the user vouches for it, even if its sessions are gone
            origins.discard(Verdict.UNKNOWN)
        origin = Verdict.ALLOWED if ignores_sessions else min(origins, default=Verdict.ALLOWED)
        return max(self._check_project_data(project), origin)

    def _check_mail(self, ref: int) -> Verdict:
        """Return whether a mail may be uploaded: the stricter of the verdicts on its sender's and
        its recipient's sessions.

        For mail to or from another machine, a session that is not stored here does not count.
        """
        ((machine, *ends),) = self._store.rows(
            "SELECT machine, sender, recipient FROM mail WHERE pk = ?", ref
        )
        verdicts = {*map(self.check_session, filter(None, ends))}
        # Sending has already checked that the sender may write to a remote session.
        is_for_remote = self._store.value(
            """SELECT 1 FROM sessions WHERE id = ?1 AND is_pulled
            UNION SELECT 1 FROM mail WHERE sender = ?1 AND machine != ?2""",
            ends[1],
            self._store.machine,
        )
        if is_for_remote or machine != self._store.machine:  # then only its delivery is new
            verdicts.discard(Verdict.UNKNOWN)
        return max(verdicts, default=Verdict.ALLOWED)
