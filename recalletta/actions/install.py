"""Setting up every installed agent, for `init` and for the dashboard's button."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from recalletta import agents, config, daemon_client
from recalletta.actions import daemon_control
from recalletta.agents.settings import Obstacle
from recalletta.capture.importer import Summary
from recalletta.errors import RecallettaError
from recalletta.install import auto_hooks, manifest, plan, profile_status
from recalletta.install.edits import Change, Edits
from recalletta.install.plan import Plan
from recalletta.model import Json
from recalletta.store.database import Store

MESSAGES = "messages.enabled"


@dataclass(frozen=True)
class Wishes:
    parts: Sequence[str] = plan.PARTS
    project: Path | None = None
    trust: bool = False
    no_import: bool = False
    no_monitor: bool = False
    off: Sequence[str] = ()  # settings


@dataclass
class Outcome:
    work: Plan
    written: list[Change]
    agents: list[Json]
    todo: list[Obstacle]
    imported: Summary | None = None
    pid: int | None = None


class Installation:
    def __init__(self, wishes: Wishes) -> None:
        self._wishes, self._settings = wishes, config.load()
        self.targets = plan.installed(wishes.project)
        if not self.targets:
            raise RecallettaError(
                f"Found none of these agents: {', '.join(agents.AGENTS)}. Nothing was changed.",
                fix="install one, or put its program on PATH",
            )
        if MESSAGES in wishes.off:
            self._settings = replace(self._settings, messages_enabled=False)
        self._agents = list(dict.fromkeys(target.agent for target in self.targets))
        self.names = ", ".join(agent.name for agent in self._agents)
        self._is_whole = plan.SERVER in wishes.parts
        self._imports = self._is_whole and not wishes.no_import
        # The monitor captures every project.
        self._monitors = self._is_whole and not (wishes.no_monitor or wishes.project)

    def planned(self) -> Plan:
        work = Plan()
        for target in self.targets:
            work.install(target, self._wishes.parts, self._settings, self._wishes.trust)
        return work

    def steps(self) -> list[str]:
        """What it does besides the plan's edits."""
        approve = "approve our hooks" + self._is_whole * " and the tools that erase nothing"
        whose = "this project's " if self._wishes.project else ""
        return [
            *(f"set {name} to false" for name in self._wishes.off),
            *[approve] * self._wishes.trust,
            *[f"import {whose}earlier sessions"] * self._imports,
            *[f"monitor {self.names}"] * self._monitors,
            *["turn the monitor off"] * self._wishes.no_monitor,
        ]

    def carry_out(self, folder: Path, read_history: Callable[[], Summary]) -> Outcome:
        with manifest.locked():
            work = self.planned()  # again: an agent may have written to a file while we asked
            written = work.apply()
            auto_hooks.end()
        for name in self._wishes.off:
            config.save(name, False)
        with Store() as store:
            plan.save_agents(store, work.ledger)
            if self._wishes.no_monitor:
                daemon_control.watch_none(store)
            elif self._monitors:
                daemon_control.watch(store, self._agents)
        daemon_control.wake()

        edits = Edits()
        todo = [
            o for target in self.targets for o in profile_status.obstacles(edits, target, folder)
        ]
        done = Outcome(
            work, written, [profile_status.describe(edits, t) for t in self.targets], todo
        )
        if self._imports:
            done.imported = read_history()
        if self._monitors and daemon_client.is_disabled():
            todo.append(Obstacle("RECALLETTA_NO_DAEMON is set.", "recalletta monitor --foreground"))
        elif self._monitors:
            done.pid = daemon_control.bring_up(stay=False)
        if self._wishes.project and written:
            problem = "The project's settings now name paths on this machine."
            todo.append(Obstacle(problem, "keep those changes out of your commits"))
        return done


def problems(work: Plan) -> list[Json]:
    return [
        {"problem": problem, "fix": f"{error.fix}, then run this again"}
        for problem, error in work.problems.items()
    ]


def left(todo: list[Obstacle]) -> list[Json]:
    return list({o.problem: {"problem": o.problem, "fix": o.fix} for o in todo}.values())
