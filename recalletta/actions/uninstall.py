"""Undoing `init`: removing our hooks, MCP server and skills from the agents' settings."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from recalletta.actions import daemon_control, daemon_unit
from recalletta.agents.settings import Obstacle
from recalletta.install import auto_hooks, autostart, manifest, plan, profile_status
from recalletta.install.edits import Edits, FileChange
from recalletta.install.plan import Plan, Target
from recalletta.model import Json
from recalletta.store import background_import, database
from recalletta.store.database import Store


@dataclass
class UninstallResult:
    """The files that an uninstall changed, the profiles afterwards, and what is left to do."""

    plan: Plan
    written: list[FileChange]
    targets: list[Target]
    agents: list[Json]  # the state of each of `targets`
    todo: list[Obstacle]


class Uninstallation:
    """A planned removal of some parts of our set-up, from the user's settings or a project's.

    Removing the last whole set-up also stops the daemon. Stored sessions always stay.
    """

    def __init__(self, parts: Sequence[str], project: Path | None) -> None:
        """Plan the removal of `parts` from a project's settings, or with None from the user's.

        It also decides whether this ends the whole set-up, and so the daemon. Nothing is written.
        """
        self._parts = parts
        self._project = project
        self.plan, _ = self._build_plan()
        others_remain = bool(project and self.plan.manifest.setups)
        self._is_last = plan.SERVER in parts and not others_remain

    def _build_plan(self) -> tuple[Plan, list[Target]]:
        """Return the edits that remove our set-up from the files as they are now, and the profiles
        affected.

        Uninstalling from the user's settings also covers the projects that got hooks automatically.
        """
        planned = Plan()
        if not self._project:
            for project in auto_hooks.list_projects():
                planned.uninstall(project, self._parts)
        return planned, planned.uninstall(self._project, self._parts)

    def list_steps(self) -> list[str]:
        """Return a phrase for each thing that `apply` does besides editing the settings files."""
        if not self._is_last:
            return []
        steps = []
        if unit := autostart.get_installed_unit():
            steps.append(f"remove {unit.path}")
        steps.append("stop the daemon and the monitor")
        return steps

    def apply(self, warn: Callable[[str], None]) -> UninstallResult:
        """Remove our set-up from the agents' settings, and record in the store which agents remain.

        Hooks are no longer installed automatically. If this ends the whole set-up, it also removes
        the daemon's unit, stops the daemon and the monitor, and lists the projects that are still
        set up. Errors of the store and of the service manager go to `warn`.
        """
        with manifest.setup_lock():
            planned, targets = self._build_plan()  # again: an agent may have written meanwhile
            written = planned.apply()
            auto_hooks.disable()
        todo = []
        if self._is_last:
            fix = "run `recalletta init --scope project --uninstall` there"
            for project in dict.fromkeys(setup.project for setup in planned.manifest.setups):
                if project and Path(project).exists():
                    todo.append(Obstacle(f"{project} is still set up.", fix))
            daemon_unit.remove_unit(warn)
            daemon_control.stop()
        try:
            self._update_store(planned)
        except sqlite3.Error as error:  # a broken store must not prevent an uninstall
            warn(str(database.explain_error(error)))
        edits = Edits()
        states = [profile_status.describe(edits, target) for target in targets]
        return UninstallResult(planned, written, targets, states, todo)

    def _update_store(self, applied: Plan) -> None:
        """Record which agents still have our hooks and MCP server, if there is a store.

        If this ends the whole set-up, also clear the list of watched agents and any pending import.
        """
        if not database.database_path().exists():
            return
        with Store() as store:
            plan.save_hooked_agents(store, applied.manifest)
            plan.save_servers(store, applied.manifest)
            if self._is_last:
                daemon_control.clear_watched_agents(store)
                background_import.PENDING.delete(store)
