"""The set-up of every installed agent, for `init` and for the dashboard's button."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from recalletta import agents, config, daemon_client, files, git
from recalletta.actions import daemon_control
from recalletta.agents.settings import Obstacle
from recalletta.capture.importer import ImportSummary
from recalletta.errors import RecallettaError
from recalletta.install import auto_hooks, hooks, manifest, plan, profile_status
from recalletta.install.edits import Edits, FileChange
from recalletta.install.plan import Plan
from recalletta.model import Json
from recalletta.store.database import Store

MESSAGES_SETTING = "messages.enabled"


@dataclass(frozen=True)
class InstallOptions:
    """What the user asked `init` to set up, and to leave out."""

    parts: Sequence[str] = plan.PARTS
    project: Path | None = None
    trust: bool = False
    no_import: bool = False
    no_monitor: bool = False
    off: Sequence[str] = ()  # the names of settings to turn off


@dataclass
class InstallResult:
    """The files that a set-up changed, the agents afterwards, and what is left for the user to do."""

    plan: Plan
    written: list[FileChange]
    agents: list[Json]
    todo: list[Obstacle]
    imported: ImportSummary | None = None
    pid: int | None = None


class Installation:
    """A set-up of the installed agents, to preview and then apply. Raises if none is installed."""

    def __init__(self, options: InstallOptions) -> None:
        """Load the settings, find the installed agents, and decide whether to import and to
        monitor.

        Nothing is written. Raise RecallettaError if no agent is installed.
        """
        self._options = options
        self._settings = config.load()
        self.targets = plan.find_installed_targets(options.project)
        if not self.targets:
            raise RecallettaError(
                f"Found none of these agents: {', '.join(agents.AGENTS)}. Nothing was changed.",
                fix="install one, or put its program on PATH",
            )
        if MESSAGES_SETTING in options.off:
            self._settings = replace(self._settings, messages_enabled=False)
        self._agents = list(dict.fromkeys(target.agent for target in self.targets))
        self.agent_names = ", ".join(agent.name for agent in self._agents)
        self._is_full_setup = plan.SERVER in options.parts
        self._should_import = self._is_full_setup and not options.no_import
        # A project's set-up starts no monitor, which would capture every project.
        self._should_monitor = self._is_full_setup and not (options.no_monitor or options.project)

    def build_plan(self) -> Plan:
        """Return the edits that the agents' settings files need now. Nothing is written."""
        planned = Plan()
        for target in self.targets:
            planned.install(target, self._options.parts, self._settings, self._options.trust)
        return planned

    def list_steps(self) -> list[str]:
        """Return a phrase for each thing that `apply` does besides editing the settings files."""
        steps = [f"set {name} to false" for name in self._options.off]
        if self._options.trust:
            tools = " and the tools that erase nothing" if self._is_full_setup else ""
            steps.append(f"approve our hooks{tools}")
        edits = self.build_plan().edits
        steps += (
            f"change hooks that you approved, so that {target.agent.name} asks about them again"
            for target in self.targets
            if hooks.loses_approval(edits, target.profile)
        )
        if self._should_import:
            whose = "this project's " if self._options.project else ""
            steps.append(f"import {whose}earlier sessions")
        if self._should_monitor:
            steps.append(f"monitor {self.agent_names}")
        if self._options.no_monitor:
            steps.append("turn the monitor off")
        return steps

    def apply(
        self, folder: Path, import_history: Callable[[Path | None], ImportSummary]
    ) -> InstallResult:
        """Edit the agents' settings and, as the options ask, import history and start the monitor.

        It also ends the automatic installing of hooks, saves the settings to turn off, records the
        hooked and watched agents in the store, and wakes the daemon. The result lists what is left
        for the user to do for the agents to work in `folder`. `import_history` gets the project to
        read first if the daemon can take the rest, and None if it must read everything.
        """
        with manifest.setup_lock():
            planned = self.build_plan()  # again: an agent may have written to a file while we asked
            written = planned.apply()
            auto_hooks.disable()
        for name in self._options.off:
            config.save(name, False)
        with Store() as store:
            plan.save_agents(store, planned.manifest)
            if self._options.no_monitor:
                daemon_control.clear_watched_agents(store)
            elif self._should_monitor:
                daemon_control.watch_agents(store, self._agents)
        daemon_control.wake()

        edits = Edits()
        todo = [
            o
            for target in self.targets
            for o in profile_status.list_obstacles(edits, target, folder)
        ]
        result = InstallResult(
            planned, written, [profile_status.describe(edits, t) for t in self.targets], todo
        )
        if self._should_import:
            has_daemon = self._should_monitor and not daemon_client.is_disabled()
            result.imported = import_history(find_project_root(folder) if has_daemon else None)
        if self._should_monitor and daemon_client.is_disabled():
            todo.append(Obstacle("RECALLETTA_NO_DAEMON is set.", "recalletta monitor --foreground"))
        elif self._should_monitor:
            try:
                result.pid = daemon_control.ensure_running(stay=False)
            except RecallettaError:
                if result.imported and result.imported.remaining:
                    import_history(None)
                raise
        if self._options.project and written:
            problem = "The project's settings now name paths on this machine."
            todo.append(Obstacle(problem, "keep those changes out of your commits"))
        return result


def find_project_root(folder: Path) -> Path:
    """Return the root of the repository around a folder, or else that folder."""
    checkout = git.find_checkout(files.canonical(folder))
    return Path(checkout.root) if checkout else folder


def problems_to_json(planned: Plan) -> list[Json]:
    """Return each problem that a plan met in a settings file, with its fix, as JSON."""
    return [
        {"problem": problem, "fix": f"{error.fix}, then run this again"}
        for problem, error in planned.problems.items()
    ]


def todo_to_json(todo: list[Obstacle]) -> list[Json]:
    """Return the steps that are left for the user as JSON, each problem once."""
    return list({o.problem: {"problem": o.problem, "fix": o.fix} for o in todo}.values())
