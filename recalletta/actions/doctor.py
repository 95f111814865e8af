"""The checks and repairs of `doctor`: settings, agents, daemon, store, index, queue and service."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from recalletta import config, daemon_client, paths
from recalletta.actions import daemon_control, daemon_unit, rebuild_store, status
from recalletta.actions.interaction import Interaction
from recalletta.capture import pauses, refresh_derived
from recalletta.config import Config
from recalletta.errors import ReadOnlyData, RecallettaError
from recalletta.install import autostart, plan
from recalletta.install.doctor import FIX_COMMAND, Findings, check_agents
from recalletta.install.doctor import repair as repair_agents
from recalletta.maintenance import provider_settings
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store import database
from recalletta.store.database import Store
from recalletta.sync import account
from recalletta.text import plural

_INDEX_WAIT_SECONDS = 60.0
_MAX_LISTED_TRANSCRIPTS = 5


@dataclass
class Diagnosis:
    """The state of the installation, its remaining faults, and what was repaired."""

    state: Json  # `agents`, `daemon`, `store`, `queue` and `service`; None where it is unknown
    findings: Findings
    fixed: list[Json] = field(default_factory=list)  # the faults that are gone
    rebuilt: rebuild_store.RebuildReport | None = None


def diagnose(get_folder: Callable[[], str], user: Interaction, *, fix: bool) -> Diagnosis:
    """Run every check and return the diagnosis. With `fix`, repair any faults and check again.

    `fix` also makes the first check of the store thorough. A repair may rebuild the store, edit
    agents' settings and restart the daemon. `get_folder` returns the working folder, and is a
    function so that its failure is a finding too.
    """
    first = Findings()
    state = _run_checks(first, get_folder, thoroughly=fix)
    if not (fix and first.faults):
        return Diagnosis(state, first)
    second = Findings()
    rebuilt = _repair(second, {fault["area"] for fault in first.faults}, user)
    state = _run_checks(second, get_folder, thoroughly=False)
    remaining = {fault["problem"] for fault in second.faults}
    fixed = [fault for fault in first.faults if fault["problem"] not in remaining]
    return Diagnosis(state, second, fixed, rebuilt)


@contextmanager
def _record_errors(findings: Findings, area: str) -> Iterator[None]:
    """Suppress an expected error in the block and add it to `findings`, so that other checks go on.

    A RecallettaError or OSError becomes a fault in `area`, and an SQLite error one in "store".
    """
    try:
        yield
    except RecallettaError as error:
        findings.add_error(area, error)
    except sqlite3.Error as error:
        findings.add_error("store", database.explain_error(error))
    except OSError as error:
        problem = f"{error.strerror or error}: {error.filename or paths.data_dir()}"
        findings.add_fault(
            area, problem, f"check the free space and permissions of {paths.data_dir()}"
        )


def _load_settings(findings: Findings) -> Config:
    """Return the settings. If they are broken, record a fault and return the defaults."""
    with _record_errors(findings, "config"):
        return config.load()
    return Config()


def _run_checks(findings: Findings, get_folder: Callable[[], str], *, thoroughly: bool) -> Json:
    """Check settings, daemon, agents, store and service, and return the state that was seen.

    Faults and notes are added to `findings`. This starts the agents' MCP servers and calls the
    service to see if they answer. `thoroughly` chooses the store's full integrity check.
    """
    settings = _load_settings(findings)
    state: Json = {"agents": [], "daemon": None, "store": None, "queue": None, "service": None}
    with _record_errors(findings, "daemon"):
        state["daemon"] = _check_daemon(findings)
    with _record_errors(findings, "setup"):
        if paths.is_read_only():  # the MCP servers that this check starts need to write
            raise ReadOnlyData(paths.data_dir())
        has_daemon = bool(state["daemon"] and state["daemon"]["reachable"])
        state["agents"] = check_agents(findings, settings, Path(get_folder()), has_daemon)
        if not any(agent["installed"] for agent in state["agents"]):
            findings.add_fault(
                "setup", "No agent is installed.", "install one, then run `recalletta init`"
            )
    last_captures = {}
    with _record_errors(findings, "store"), Store() as store:
        database.check_integrity(store, thoroughly=thoroughly)
        _check_recovery(findings, store)
        report, concerns = status.collect_state(store)
        last_captures = {agent["name"]: agent["last_captured_at"] for agent in report["agents"]}
        _check_status(findings, report, concerns)
        state |= {key: report[key] for key in ("store", "queue", "service")}
        for advice in provider_settings.list_warnings(store, settings):
            findings.add_note("maintenance", str(advice), advice.fix)
        if state["service"]:
            state["service"]["reachable"] = False
            with _record_errors(findings, "service"), account.connect(store) as client:
                state["service"]["reachable"] = bool(client.whoami())
    for agent in state["agents"]:
        agent["last_captured_at"] = last_captures.get(agent["name"])
    return state


def _check_recovery(findings: Findings, store: Store) -> None:
    """Add findings about the store's recovery and the index.

    An unfinished rebuild and a damaged index are faults. History that an earlier rebuild left out,
    and each damaged store that is still on disk, are notes.
    """
    if rebuild_store.is_unfinished(store):
        findings.add_fault("store", "The rebuild of the store is not finished.", FIX_COMMAND)
    if pauses.is_past_paused(store):
        problem = (
            "What was said before the store was rebuilt is left out, since it is not known what "
            "you forgot or paused. An import brings all of it back."
        )
        findings.add_note("store", problem, "recalletta import")
    for folder in database.damaged_folders():
        problem = f"The damaged store is in {folder}, with its text, until something is erased."
        findings.add_note("store", problem, "delete that folder once you miss nothing")
    if Index().is_damaged():
        findings.add_fault("index", "The search index is damaged.", FIX_COMMAND)


def _check_daemon(findings: Findings) -> Json:
    """Add faults for a frozen daemon and for an outdated or stopped unit. Return the daemon's
    state.
    """
    daemon = daemon_unit.get_state()
    if _is_frozen(daemon):
        findings.add_fault("daemon", status.NO_ANSWER, FIX_COMMAND)
    if unit := autostart.get_installed_unit():
        if not unit.is_current():
            findings.add_fault(
                "daemon", f"{unit.path} runs another installation of recalletta.", FIX_COMMAND
            )
        elif not daemon["pid"]:
            findings.add_fault("daemon", "The daemon has a unit, but is not running.", FIX_COMMAND)
    return daemon


def _is_frozen(daemon: Json) -> bool:
    """Return whether the daemon runs but does not answer, although its socket is open to us."""
    return bool(daemon["pid"]) and not daemon["reachable"] and daemon_control.can_reach_socket()


def _check_status(findings: Findings, report: Json, concerns: list[status.StatusWarning]) -> None:
    """Add the warnings of `status` to `findings` as faults, and check the figures in its report.

    An index that is behind with no daemon, and refused or failed uploads or pulls, are faults.
    Unreadable transcripts and a pause are notes.
    """
    log = paths.prepare_data_path(daemon_control.LOG_FILE)
    for area, problem, fix in concerns:
        default_fix = "correct or remove it" if area == "config" else f"read {log}"
        findings.add_fault(area, problem, fix or default_fix)
    has_daemon = bool(report["daemon"]["pid"])
    if report["store"]["index_backlog"] and not has_daemon:
        findings.add_fault("index", "The search index is behind the store.", FIX_COMMAND)
    if rejected := report["queue"]["parked"]:
        problem = f"The service refused {plural(rejected, 'change')}."
        findings.add_fault("queue", problem, "recalletta queue list")
    if service := report["service"]:
        if service["error"] and report["queue"]["pending"]:
            findings.add_fault(
                "queue", "The last upload failed. The queue is kept.", "recalletta sync"
            )
        _check_pull(findings, service["pull"], has_daemon=has_daemon)
    for unread in report["problems"][:_MAX_LISTED_TRANSCRIPTS]:
        problem = f"{unread['path']}: {unread['problem']}."
        findings.add_note(unread["agent"], problem, "recalletta status")
    if (more := len(report["problems"]) - _MAX_LISTED_TRANSCRIPTS) > 0:
        problem = f"Could not read all of {plural(more, 'more transcript')}."
        findings.add_note("store", problem, "recalletta status --json")
    if report["paused"]:
        findings.add_note("store", "Capture, context and tools are paused.", "recalletta unpause")


def _check_pull(findings: Findings, pull: Json, *, has_daemon: bool) -> None:
    """Add faults for a failed pull and for unapplied changes, and a note if no daemon will finish
    it.
    """
    if pull["error"]:
        problem = "The last pull failed. The local copy is used."
        findings.add_fault("service", problem, "recalletta sync")
    elif not (pull["complete"] or has_daemon):
        findings.add_note("service", "Not all that the service has is here yet.", "recalletta sync")
    if pull["set_aside"]:
        problem = f"{plural(pull['set_aside'], 'pulled change')} could not be applied."
        findings.add_fault("service", problem, "recalletta queue list")


def _repair(
    findings: Findings, areas: set[str], user: Interaction
) -> rebuild_store.RebuildReport | None:
    """Stop a frozen daemon, rebuild a damaged store, repair the agents' set-up and update the
    index.

    Then reinstall an outdated unit, or start the daemon if it is needed. The store is rebuilt only
    if "store" is among the faulty `areas`, and nothing is done if the settings are broken. Errors
    are added to `findings`. Return the rebuild's report, or None without a rebuild. Nothing here
    deletes data, approves a hook or undoes a choice of the user's.
    """
    settings = _load_settings(findings)
    if findings.faults:  # every repair depends on the settings
        return None
    rebuilt = None
    needs_daemon = False
    with _record_errors(findings, "daemon"):  # first: a frozen one may lock the store or the index
        if _is_frozen(daemon_unit.get_state()):
            daemon_unit.stop_daemon(user.notify)
    with _record_errors(findings, "store"):
        if "store" in areas and rebuild_store.is_needed():
            daemon_unit.stop_daemon(user.notify)
            rebuilt = rebuild_store.run(settings, user.progress)
    with _record_errors(findings, "setup"):
        applied = repair_agents(settings)
        with Store() as store:
            plan.save_agents(store, applied.manifest)
    with _record_errors(findings, "index"), Store() as store:
        needs_daemon = bool(
            daemon_control.list_watched_agents(store) or (rebuilt and account.get_current(store))
        )
        refresh_derived.refresh(store, settings, Index(is_wary=True), _INDEX_WAIT_SECONDS)
    with _record_errors(findings, "daemon"):
        unit = autostart.get_installed_unit()
        if unit and not unit.is_current():
            daemon_unit.install_unit(user.notify)
        elif unit or (needs_daemon and not daemon_client.is_disabled()):
            daemon_control.ensure_running(stay=False)
    return rebuilt
