"""Which agents there are, and the edits that set them up or take us out again."""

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
from recalletta.install import bundled_files, commands, hooks, mcp_servers
from recalletta.install.edits import Change, Edits
from recalletta.install.manifest import Ledger, Setup
from recalletta.install.settings_file import Unusable
from recalletta.store import mcp_registrations, transcript_roots
from recalletta.store.database import Store

HOOKS, SERVER, SKILLS = "hooks", "mcp", "skills"
PARTS = (HOOKS, SERVER, SKILLS)


class Target(NamedTuple):
    agent: Agent
    profile: Profile
    home: str  # the value of the agent's `home_variable` that leads to it

    @property
    def project(self) -> str | None:
        return str(self.profile.project) if self.profile.project else None

    def is_of(self, setup: Setup) -> bool:
        own = (self.agent.name, self.home, self.project)
        return (setup.agent, setup.home, setup.project) == own


def installed(project: Path | None) -> list[Target]:
    """The profiles of each agent whose program or settings folder exists."""
    found = []
    for agent in agents.AGENTS.values():
        has_program = bool(shutil.which(agent.program or agent.name))
        found += _targets(agent, os.environ.get(agent.home_variable, ""), project, has_program)
    return distinct(found)


def in_use(agent: Agent, home: str, project: Path | None) -> Target:
    """The profile that the agent uses when its `home_variable` has this value."""
    return _targets(agent, home, project, True)[0]


def remembered(setups: Iterable[Setup]) -> list[Target]:
    """The profiles that were set up, perhaps from a shell with other variables than this one."""
    found = []
    for setup in setups:
        project = Path(setup.project) if setup.project else None
        if agent := agents.AGENTS.get(setup.agent):
            found += _targets(agent, setup.home, project, bool(project and project.is_dir()))
    return found


def distinct(targets: Iterable[Target]) -> list[Target]:
    """Those that borrow hooks come last, when it is known whether there are any to borrow."""
    found: dict[object, Target] = {}
    for target in targets:
        found.setdefault((target.profile.hooks, target.profile.server), target)
    return sorted(found.values(), key=lambda target: bool(target.profile.borrowed))


def _targets(agent: Agent, home: str, project: Path | None, first_too: bool) -> list[Target]:
    """The profiles whose folders exist. The first is the one in use, and may be yet to be made."""
    home = home and os.path.abspath(os.path.expanduser(home))
    profiles = agent.settings.profiles({**os.environ, agent.home_variable: home}, project)
    return [
        Target(agent, profile, home)
        for profile in profiles
        if profile.is_present() or (first_too and profile is profiles[0])
    ]


def _skills(profile: Profile) -> list[OwnFile]:
    """None go into a project, where they would be committed."""
    return bundled_files.skills(profile.skills) if profile.skills and not profile.project else []


def save_agents(store: Store, ledger: Ledger) -> None:
    """Tell the daemon, whose environment may be any, where the transcripts are."""
    for agent in agents.AGENTS.values():
        if any(setup.agent == agent.name for setup in ledger.setups):
            discovery.adopt_roots(store, agent)
    save_hooked(store, ledger)
    save_servers(store, ledger)


def save_servers(store: Store, ledger: Ledger) -> None:
    """Note which agents' settings have our MCP server, so that their context names its tools."""
    edits = Edits()
    targets = distinct([*installed(None), *remembered(ledger.setups)])
    having = [target for target in targets if mcp_servers.launch(edits, target.profile) is not None]
    mcp_registrations.save(store, ((target.agent.name, target.project or "") for target in having))


def save_hooked(store: Store, ledger: Ledger) -> None:
    """Name the agents that the daemon catches up on when it starts."""
    hooked = sorted({s.agent for s in ledger.setups if HOOKS in s.parts and not s.project})
    if hooked != (transcript_roots.HOOKED_AGENTS.get(store) or []):
        transcript_roots.HOOKED_AGENTS.set(store, hooked or None)


class Plan:
    """A file that cannot be used costs only the part that needs it, and is kept in `problems`."""

    def __init__(self) -> None:
        self.edits = Edits()
        self.ledger = self.edits.ledger
        self.problems: dict[str, Unusable] = {}

    def install(self, target: Target, parts: Sequence[str], config: Config, trust: bool) -> None:
        agent, profile, _ = target
        edits = self.edits

        def allow_tools() -> None:
            """Let the agent call our safe MCP tools without asking."""
            for setting in profile.allowances(commands.SAFE_TOOLS):
                edits.add(setting)

        def add_server() -> None:
            """Register our MCP server and, with `trust`, allow its safe tools."""
            if mcp_servers.install(edits, agent, profile) and trust:
                self.attempt(allow_tools)

        if HOOKS in parts:
            is_done = self.attempt(lambda: hooks.install(edits, agent, profile, config))
            if is_done and trust:
                self.attempt(lambda: hooks.trust(edits, profile))
        if SERVER in parts:
            self.attempt(add_server)
        if SKILLS in parts:
            for skill in _skills(profile):
                self.attempt(partial(bundled_files.write, edits, skill))
        setup = next(filter(target.is_of, self.ledger.setups), None)
        if not setup:
            setup = Setup(agent.name, target.home, target.project, [])
            self.ledger.setups.append(setup)
        setup.parts = [part for part in PARTS if part in (*setup.parts, *parts)]

    def uninstall(self, project: Path | None, parts: Sequence[str]) -> list[Target]:
        """Take us out of the user's settings or a project's. Returns the profiles looked at."""
        scope = str(project) if project else None
        leaving = [setup for setup in self.ledger.setups if setup.project == scope]
        staying = remembered(s for s in self.ledger.setups if s.project != scope)
        targets = distinct([*installed(project), *remembered(leaving)])
        unfinished = set()
        for target in targets:
            known = len(self.problems)
            self._uninstall(target.profile, parts, [other.profile for other in staying])
            if len(self.problems) > known:
                unfinished.add(target.agent.name)
        for setup in leaving:
            if setup.agent not in unfinished:
                setup.parts = [part for part in setup.parts if part not in parts]
        self.ledger.setups = [setup for setup in self.ledger.setups if setup.parts]
        return targets

    def apply(self) -> list[Change]:
        """Write the files, under `ledger.locked`. Returns those that were written."""
        written = []
        for change in self.edits.changes():
            try:
                self.edits.write(change)
                written.append(change)
            except Unusable as error:
                self.problems[str(error)] = error
        self.edits.tidy(list(self._files_in_use()))
        return written

    def _files_in_use(self) -> Iterator[Path]:
        for _, profile, _ in remembered(self.ledger.setups):
            yield from (profile.hooks.path, mcp_servers.place(self.edits, profile).path)
            allowances = profile.allowances(commands.SAFE_TOOLS)
            for setting in (*allowances, *hooks.approvals(self.edits, profile)):
                yield setting.path if isinstance(setting, OwnFile) else setting.place.path

    def _uninstall(self, profile: Profile, parts: Sequence[str], staying: list[Profile]) -> None:
        def remove_allowances() -> None:
            """Take back the tool allowances, except a file that a staying profile shares."""
            shared = [s for other in staying for s in other.allowances(commands.SAFE_TOOLS)]
            for setting in profile.allowances(commands.SAFE_TOOLS):
                if not (isinstance(setting, OwnFile) and setting in shared):
                    self.edits.remove(setting)

        if HOOKS in parts:
            self.attempt(lambda: hooks.uninstall(self.edits, profile))
        if SERVER in parts:
            is_done = self.attempt(lambda: mcp_servers.uninstall(self.edits, profile))
            if is_done and mcp_servers.launch(self.edits, profile) is None:
                self.attempt(remove_allowances)
        if SKILLS in parts:
            for skill in _skills(profile):
                self.attempt(partial(bundled_files.remove, self.edits, skill.path))

    def attempt(self, edit: Callable[[], object]) -> bool:
        try:
            with self.edits.together():
                edit()
        except Unusable as error:
            self.problems[str(error)] = error
            return False
        return True
