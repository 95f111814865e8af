"""Finds the installed agents' profiles, and plans the edits that install or uninstall recalletta."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from recalletta import agents
from recalletta.agents.base import Agent
from recalletta.agents.settings import OwnFile, Profile
from recalletta.capture import discovery
from recalletta.config import Config
from recalletta.install import bundled_files, command_lines, hooks, mcp_servers
from recalletta.install.edits import Edits, FileChange
from recalletta.install.manifest import Manifest, Setup
from recalletta.install.settings_file import UnusableFile
from recalletta.store import mcp_registrations, transcript_roots
from recalletta.store.database import Store

HOOKS, SERVER, SKILLS = "hooks", "mcp", "skills"
PARTS = (HOOKS, SERVER, SKILLS)


class Target(NamedTuple):
    """One profile of one agent, in which we may be installed."""

    agent: Agent
    profile: Profile
    home: str  # the value of the agent's `home_variable` that leads to it

    @property
    def project(self) -> str | None:
        """Return the project's folder, or None if this is the user's own profile."""
        return str(self.profile.project) if self.profile.project else None

    def matches(self, setup: Setup) -> bool:
        """Return whether a set-up in the manifest is for this agent, home and project."""
        own = (self.agent.name, self.home, self.project)
        return (setup.agent, setup.home, setup.project) == own


def find_installed_targets(project: Path | None) -> list[Target]:
    """Return the profiles of each agent whose program or settings folder exists.

    They are the profiles for `project`, or with None the user's own.
    """
    found = []
    for agent in agents.AGENTS.values():
        has_program = bool(shutil.which(agent.program or agent.name))
        found += _list_targets(agent, os.environ.get(agent.home_variable, ""), project, has_program)
    return deduplicate_targets(found)


def get_active_target(agent: Agent, home: str, project: Path | None) -> Target:
    """Return the profile, existing or not, that an agent uses when its `home_variable` is `home`.

    An empty `home` means the default folder. With no `project`, it is the user's own profile.
    """
    return _list_targets(agent, home, project, True)[0]


def find_recorded_targets(setups: Iterable[Setup]) -> list[Target]:
    """Return the profiles of recorded set-ups, which may come from a shell with other variables."""
    found = []
    for setup in setups:
        project = Path(setup.project) if setup.project else None
        if agent := agents.AGENTS.get(setup.agent):
            found += _list_targets(agent, setup.home, project, bool(project and project.is_dir()))
    return found


def deduplicate_targets(targets: Iterable[Target]) -> list[Target]:
    """Return targets without repeats of the same settings, with those that borrow hooks last.

    By then it is known whether there are any hooks to borrow.
    """
    found: dict[object, Target] = {}
    for target in targets:
        found.setdefault((target.profile.hooks, target.profile.server), target)
    return sorted(found.values(), key=lambda target: bool(target.profile.borrowed))


def _list_targets(
    agent: Agent, home: str, project: Path | None, include_active: bool
) -> list[Target]:
    """Return an agent's profiles that exist on disk; with `include_active`, also the one in use if
    it does not.

    `home` is the value of the agent's `home_variable`. With no `project`, they are the user's own.
    """
    home = home and os.path.abspath(os.path.expanduser(home))
    profiles = agent.settings.profiles({**os.environ, agent.home_variable: home}, project)
    return [
        Target(agent, profile, home)
        for profile in profiles
        if profile.is_present() or (include_active and profile is profiles[0])
    ]


def _list_skill_files(profile: Profile) -> list[OwnFile]:
    """Return the skill files for a profile. A project gets none, because they would be committed."""
    return (
        bundled_files.list_skills(profile.skills) if profile.skills and not profile.project else []
    )


def save_agents(store: Store, manifest: Manifest) -> None:
    """Save in the store the transcript roots of the agents set up, and who has hooks and our server.

    The daemon cannot find these out itself, because its environment may differ.
    """
    for agent in agents.AGENTS.values():
        if any(setup.agent == agent.name for setup in manifest.setups):
            discovery.adopt_roots(store, agent)
    save_hooked_agents(store, manifest)
    save_servers(store, manifest)


def save_servers(store: Store, manifest: Manifest) -> None:
    """Save in the store which agents and projects have our MCP server, so that their context names
    its tools.
    """
    edits = Edits()
    targets = deduplicate_targets(
        [*find_installed_targets(None), *find_recorded_targets(manifest.setups)]
    )
    having = [
        target for target in targets if mcp_servers.read_entry(edits, target.profile) is not None
    ]
    mcp_registrations.save(store, ((target.agent.name, target.project or "") for target in having))


def save_hooked_agents(store: Store, manifest: Manifest) -> None:
    """Save in the store which agents have hooks for every project. The daemon catches up on them at
    its start.
    """
    hooked = sorted({s.agent for s in manifest.setups if HOOKS in s.parts and not s.project})
    if hooked != (transcript_roots.HOOKED_AGENTS.get(store) or []):
        transcript_roots.HOOKED_AGENTS.set(store, hooked or None)


class Plan:
    """The pending edits of an install or uninstall.

    A file that cannot be used fails only the part that needs it, and is listed in `problems`.
    """

    def __init__(self, *, is_repair: bool = False) -> None:
        """Load the manifest of earlier set-ups, and begin with no edits and no problems.

        A repair leaves the hook commands that work, although `init` would write quicker ones.
        """
        self._is_repair = is_repair
        self.edits = Edits()
        self.manifest = self.edits.manifest
        self.problems: dict[str, UnusableFile] = {}

    def install(self, target: Target, parts: Sequence[str], config: Config, trust: bool) -> None:
        """Plan to install these parts in a profile; with `trust`, also to approve hooks and safe
        tools.

        The set-up is added to the manifest in memory, and an unusable file to `problems`. Nothing
        is written until `apply`.
        """
        agent, profile, _ = target
        edits = self.edits

        def allow_tools() -> None:
            """Let the agent call our safe MCP tools without asking."""
            for setting in profile.build_tool_permissions(command_lines.SAFE_TOOLS):
                edits.add(setting)

        def add_server() -> None:
            """Register our MCP server and, with `trust`, allow its safe tools."""
            if mcp_servers.install(edits, agent, profile) and trust:
                self.attempt(allow_tools)

        if HOOKS in parts:
            is_done = self.attempt(
                lambda: hooks.install(edits, agent, profile, config, self._is_repair)
            )
            if is_done and trust:
                self.attempt(lambda: hooks.approve(edits, profile))
        if SERVER in parts:
            self.attempt(add_server)
        if SKILLS in parts:
            for skill in _list_skill_files(profile):
                self.attempt(partial(bundled_files.write_unless_edited, edits, skill))
        setup = next(filter(target.matches, self.manifest.setups), None)
        if not setup:
            setup = Setup(agent.name, target.home, target.project, [])
            self.manifest.setups.append(setup)
        setup.parts = [part for part in PARTS if part in (*setup.parts, *parts)]

    def uninstall(self, project: Path | None, parts: Sequence[str]) -> list[Target]:
        """Plan to remove these parts from a project's profiles, or with None the user's. Return
        those profiles.

        The parts leave the manifest in memory, unless an unusable file added to `problems` for that
        agent.
        """
        scope = str(project) if project else None
        leaving = [setup for setup in self.manifest.setups if setup.project == scope]
        staying = find_recorded_targets(s for s in self.manifest.setups if s.project != scope)
        targets = deduplicate_targets(
            [*find_installed_targets(project), *find_recorded_targets(leaving)]
        )
        unfinished = set()
        for target in targets:
            known = len(self.problems)
            self._uninstall_profile(target.profile, parts, [other.profile for other in staying])
            if len(self.problems) > known:
                unfinished.add(target.agent.name)
        for setup in leaving:
            if setup.agent not in unfinished:
                setup.parts = [part for part in setup.parts if part not in parts]
        self.manifest.setups = [setup for setup in self.manifest.setups if setup.parts]
        return targets

    def apply(self) -> list[FileChange]:
        """Back up and write the planned files, save the manifest, and return the changes that
        succeeded.

        A failure is added to `problems`. Empty folders of ours and first backups that are no longer
        needed are removed. The caller must hold `manifest.setup_lock`.
        """
        written = []
        for change in self.edits.list_changes():
            try:
                self.edits.write(change)
                written.append(change)
            except UnusableFile as error:
                self.problems[str(error)] = error
        self.edits.clean_up(list(self._iter_files_in_use()))
        return written

    def _iter_files_in_use(self) -> Iterator[Path]:
        """Yield every settings file that a set-up in the manifest still needs."""
        for _, profile, _ in find_recorded_targets(self.manifest.setups):
            yield from (
                profile.hooks.path,
                mcp_servers.locate_server_setting(self.edits, profile).path,
            )
            allowances = profile.build_tool_permissions(command_lines.SAFE_TOOLS)
            for setting in (*allowances, *hooks.list_approvals(self.edits, profile)):
                yield setting.path if isinstance(setting, OwnFile) else setting.place.path

    def _uninstall_profile(
        self, profile: Profile, parts: Sequence[str], staying: list[Profile]
    ) -> None:
        """Plan to remove these parts from one profile, and with the server its tool permissions.

        A permissions file stays if one of the `staying` profiles, which remain set up, shares it.
        """

        def remove_allowances() -> None:
            """Take back the tool allowances, except a file that a staying profile shares."""
            shared = [
                s
                for other in staying
                for s in other.build_tool_permissions(command_lines.SAFE_TOOLS)
            ]
            for setting in profile.build_tool_permissions(command_lines.SAFE_TOOLS):
                if not (isinstance(setting, OwnFile) and setting in shared):
                    self.edits.remove(setting)

        if HOOKS in parts:
            self.attempt(lambda: hooks.uninstall(self.edits, profile))
        if SERVER in parts:
            is_done = self.attempt(lambda: mcp_servers.uninstall(self.edits, profile))
            if is_done and mcp_servers.read_entry(self.edits, profile) is None:
                self.attempt(remove_allowances)
        if SKILLS in parts:
            for skill in _list_skill_files(profile):
                self.attempt(partial(bundled_files.remove_unless_edited, self.edits, skill.path))

    def attempt(self, edit: Callable[[], object]) -> bool:
        """Run an edit and return True. If a file is unusable, undo the edit and return False.

        The error is then added to `problems`.
        """
        try:
            with self.edits.atomic():
                edit()
        except UnusableFile as error:
            self.problems[str(error)] = error
            return False
        return True
