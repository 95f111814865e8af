"""The part of `doctor` that checks each agent's set-up against what `init` would write, and repairs it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import agents, hook_log, times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.install import (
    auto_hooks,
    hooks,
    manifest,
    mcp_probe,
    mcp_servers,
    plan,
    profile_status,
)
from recalletta.install.edits import Edits
from recalletta.install.plan import Plan, Target
from recalletta.model import Json

FIX_COMMAND = "recalletta doctor --fix"

_MAX_MISSED = 5  # of the last 20 runs
_SUBJECTS = {plan.HOOKS: "Our hooks are", plan.SERVER: "Our MCP server is"}


@dataclass
class Findings:
    """The faults and notes that `doctor` has found. Only a fault makes it fail."""

    faults: list[Json] = field(default_factory=list)
    notes: list[Json] = field(default_factory=list)

    def add_fault(self, area: str, problem: str, fix: str | None) -> None:
        """Record a fault, unless the same problem is already recorded."""
        if all(problem != known["problem"] for known in self.faults):
            self.faults.append({"area": area, "problem": problem, "fix": fix})

    def add_error(self, area: str, error: RecallettaError) -> None:
        """Record an error's message and fix as a fault."""
        self.add_fault(area, str(error), error.fix)

    def add_note(self, area: str, problem: str, fix: str | None = None) -> None:
        """Record a note, which is not a failure, unless the same one is already recorded."""
        if all(problem != known["problem"] for known in self.notes):
            self.notes.append({"area": area, "problem": problem, "fix": fix})


def check_agents(findings: Findings, config: Config, folder: Path, has_daemon: bool) -> list[Json]:
    """Check every agent's settings, MCP server and recent hook runs, and add problems to
    `findings`.

    The MCP servers are started briefly, under the set-up lock; unless `has_daemon`, they are told
    to start no daemon. Trust and switches are judged for `folder`. Return a status entry for each
    profile, and for each agent that is not installed.
    """
    with manifest.setup_lock():  # also keeps the servers that we start from installing anything
        edits = Edits()
        wanted = _list_expected_setups()
        entries = [mcp_servers.read_entry(edits, target.profile) for target, _ in wanted]
        variables = {} if has_daemon else {"RECALLETTA_NO_DAEMON": "1"}  # leave no process behind
        failures = _probe_servers(entries, variables)

    listed = []
    for (target, parts), entry, failure in zip(wanted, entries, failures, strict=True):
        name = target.agent.name
        stale = _check_settings(findings, target, parts, config)
        if plan.HOOKS not in stale and hooks.lacks_shortcut(edits, target.agent, target.profile):
            problem = f"The hooks of {name} work, but take twice as long to start as they need to."
            findings.add_note(name, problem, "recalletta init")
        for obstacle in profile_status.list_obstacles(edits, target, folder):
            if obstacle.is_folder_specific and not target.project:  # other folders may be fine
                findings.add_note(name, obstacle.problem, obstacle.fix)
            else:
                findings.add_fault(name, obstacle.problem, obstacle.fix)
        if failure:
            file = mcp_servers.locate_server_setting(edits, target.profile).path
            fix = FIX_COMMAND if plan.SERVER in stale else f"check its entry in {file}"
            findings.add_fault(name, f"The MCP server of {name} does not answer: {failure}", fix)
        reachable = {"mcp_reachable": None if entry is None else not failure}
        listed.append({"installed": True} | profile_status.describe(edits, target) | reachable)
    present = {entry["name"] for entry in listed}
    unset = dict.fromkeys(("home", "project_folder", "hooks", "approved", "mcp_reachable"))
    for name in (name for name in agents.AGENTS if name not in present):
        listed.append(
            {"installed": False, "name": name, "mcp": False, "tools_allowed": False} | unset
        )
    if problem := auto_hooks.get_problem():
        fix = "run `recalletta init`, or `recalletta init --scope project` for one project"
        findings.add_note("setup", f"The MCP server installed no hooks. {problem}", fix)
    if edits.manifest.automatic_at and any(entry["hooks"] for entry in listed):
        findings.add_note(
            "setup",
            f"The MCP server installed hooks when it first started, at {edits.manifest.automatic_at}.",
            "keep them, or run `recalletta install-hooks --uninstall`",
        )
    return [entry | _check_hook_runs(findings, entry) for entry in listed]


def repair(config: Config) -> Plan:
    """Rewrite our hooks and MCP entries as `init` would, and return the plan that was applied.

    It holds the set-up lock, and approves nothing. A profile that was never set up is left alone,
    unless the user has asked for a set-up in every project.
    """
    with manifest.setup_lock():
        work = Plan(is_repair=True)
        if not work.manifest.setups:
            return work
        for target, parts in _list_expected_setups():
            if _may_repair(target):
                work.install(target, parts, config, trust=False)
        work.apply()
    return work


def _may_repair(target: Target) -> bool:
    """Return whether this profile was set up, or the user has asked for a set-up in every project."""
    setups = manifest.load().setups
    is_general = not auto_hooks.is_enabled() and any(not setup.project for setup in setups)
    return is_general or any(map(target.matches, setups))


def _probe_servers(entries: list[Json | None], variables: dict[str, str]) -> list[str | None]:
    """Start each entry's MCP server with the extra environment `variables`, call it, and stop it.

    Return for each entry why it failed, or None if it answered or the entry is None. Of entries
    that differ only in the agent's name, only one is started.
    """

    def identity(entry: Json) -> str:
        """Return a key that is the same for entries that differ only in the agent's name."""
        words = entry.get("args")
        if (
            isinstance(words, list)
            and words[-2:-1] == ["--agent"]
            and str(words[-1]) in agents.AGENTS
        ):
            words = words[:-1]
        return repr((entry.get("command"), words, entry.get("env") or {}))

    distinct = {identity(entry): entry for entry in entries if entry is not None}
    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda entry: mcp_probe.probe_server(entry, variables), distinct.values()
        )
        failures = dict(zip(distinct, answers, strict=True))
    return [None if entry is None else failures[identity(entry)] for entry in entries]


def _list_expected_setups() -> list[tuple[Target, list[str]]]:
    """Return each profile to check, with the parts that the user chose for it, or else hooks and
    server.

    Those are the recorded profiles, and the user's profiles of installed agents that were not set
    up only in projects. Skills are not checked.
    """
    setups = manifest.load().setups
    in_projects = {s.agent for s in setups} - {s.agent for s in setups if not s.project}
    users = (
        target
        for target in plan.find_installed_targets(None)
        if target.agent.name not in in_projects
    )
    wanted = []
    for target in plan.deduplicate_targets([*plan.find_recorded_targets(setups), *users]):
        chosen = (s for s in setups if (s.agent, s.project) == (target.agent.name, target.project))
        parts = {part for setup in chosen for part in setup.parts}
        wanted.append((target, [part for part in _SUBJECTS if part in parts or not parts]))
    return wanted


def _check_settings(
    findings: Findings, target: Target, parts: list[str], config: Config
) -> list[str]:
    """Add a fault for each part of a profile that is missing or out of date, and return those
    parts.

    A settings file that cannot be used is a fault too. Nothing is written.
    """
    name = target.agent.name
    stale = []
    for part in parts:
        work = Plan(is_repair=True)
        work.install(target, [part], config, trust=False)
        for error in work.problems.values():
            findings.add_fault(name, str(error), f"{error.fix}, then run `{FIX_COMMAND}`")
        if changes := work.edits.list_changes():
            stale.append(part)
            how = "out of date" if profile_status.describe(Edits(), target)[part] else "missing"
            fix = FIX_COMMAND if _may_repair(target) else "recalletta init"
            problem = f"{_SUBJECTS[part]} {how} in {changes[0].path}."
            missing = hooks.list_missing_events(Edits(), target.agent, target.profile, config)
            if missing and part == plan.HOOKS:
                problem += f" Missing: {', '.join(missing)}."
            findings.add_fault(name, problem, fix)
    return stale


def _check_hook_runs(findings: Findings, entry: Json) -> Json:
    """Add a fault if an agent's latest hook failed, or it and many others missed their deadline.

    `entry` is the profile's status; with no hooks in it, there is no fault. Return the times of the
    last run and the last success.
    """
    name = entry["name"]
    # Tool hooks are many and simple, so their successes would hide the faults of the others.
    runs = [run for run in hook_log.read_runs(name) if run[2] != hook_log.TOOL_EVENT]
    summary: Json = hook_log.summarize(runs)
    latest = runs[-1][5] if runs and entry["hooks"] else hook_log.OK
    if latest not in (hook_log.OK, hook_log.MISSED):
        fix = f"mend any other fault here, then use {name} once; `recalletta hook stats` has more"
        findings.add_fault(name, f"The last hook of {name} failed: {latest}.", fix)
    if (missed := summary["missed_of_last_20"]) > _MAX_MISSED and latest == hook_log.MISSED:
        problem = f"{missed} of the last 20 hooks of {name} missed their deadline."
        findings.add_fault(name, problem, f"run `recalletta daemon restart`, then use {name} once")
    moments = ("last_run_at", "last_success_at")
    return {key: summary[key] and times.to_iso(summary[key]) for key in moments}
