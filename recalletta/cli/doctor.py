"""`recalletta doctor`."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from recalletta import config, daemon_client, paths
from recalletta.actions import daemon_control, daemon_unit, rebuild_store
from recalletta.actions import status as actions_status
from recalletta.capture import pauses, refresh_derived
from recalletta.cli import options, output
from recalletta.cli.options import AsJson
from recalletta.config import Config
from recalletta.errors import ReadOnlyData, RecallettaError
from recalletta.install import autostart, plan
from recalletta.install import doctor as settings_doctor
from recalletta.install.doctor import FIX, Findings
from recalletta.maintenance import provider_settings
from recalletta.model import Json
from recalletta.search.index import Index
from recalletta.store import database
from recalletta.store.database import Store
from recalletta.sync import account
from recalletta.text import plural

_INDEX_WAIT = 60.0

_SHOWN_TRANSCRIPTS = 5

app = typer.Typer()


@app.command()
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Mend what can be mended safely.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the agents' set-up, the daemon and the store. Fails unless all is well."""
    found, fixed = Findings(), []
    shown, rebuilt = _examine(found, thoroughly=fix), None
    if fix and found.faults:
        before, found = found.faults, Findings()
        rebuilt = _repair(found, {fault["area"] for fault in before})
        shown = _examine(found, thoroughly=False)
        left = [fault["problem"] for fault in found.faults]
        fixed = [fault for fault in before if fault["problem"] not in left]
    if as_json:
        done = {"fixed": fixed, "rebuilt": msgspec.to_builtins(rebuilt)}
        output.as_json({"ok": not found.faults, **shown, **vars(found), **done})
    else:
        _print(shown, found, fixed, rebuilt)
    raise typer.Exit(bool(found.faults))


@contextmanager
def _noting(found: Findings, area: str) -> Iterator[None]:
    """What goes wrong inside is a finding, and the other checks go on."""
    try:
        yield
    except RecallettaError as error:
        found.error(area, error)
    except sqlite3.Error as error:
        found.error("store", database.explain(error))
    except OSError as error:
        fix = f"check the free space and permissions of {paths.data_dir()}"
        found.fault(area, f"{error.strerror or error}: {error.filename or paths.data_dir()}", fix)


def _config(found: Findings) -> Config:
    with _noting(found, "config"):
        return config.load()
    return Config()


def _examine(found: Findings, *, thoroughly: bool) -> Json:
    settings = _config(found)
    shown: Json = {"agents": []} | dict.fromkeys(("daemon", "store", "queue", "service"))
    with _noting(found, "daemon"):
        shown["daemon"] = _check_daemon(found)
    with _noting(found, "setup"):
        if paths.is_read_only():  # the servers that we would start need to write
            raise ReadOnlyData(paths.data_dir())
        has_daemon = bool(shown["daemon"] and shown["daemon"]["reachable"])
        folder = Path(options.cwd())
        shown["agents"] = settings_doctor.check_agents(found, settings, folder, has_daemon)
        if not any(agent["installed"] for agent in shown["agents"]):
            found.fault(
                "setup", "No agent is installed.", "install one, then run `recalletta init`"
            )
    captured = {}
    with _noting(found, "store"), Store() as store:
        database.check(store, thoroughly=thoroughly)
        _check_recovery(found, store)
        status, concerns = actions_status.examine(store)
        captured = {agent["name"]: agent["last_captured_at"] for agent in status["agents"]}
        shown |= _check_status(found, status, concerns)
        for advice in provider_settings.advice(store, settings):
            found.note("maintenance", str(advice), advice.fix)
        if status["service"]:
            shown["service"]["reachable"] = False
            with _noting(found, "service"), account.connect(store) as remote:
                shown["service"]["reachable"] = bool(remote.whoami())
    for agent in shown["agents"]:
        agent["last_captured_at"] = captured.get(agent["name"])
    return shown


def _check_recovery(found: Findings, store: Store) -> None:
    if store.get(rebuild_store.UNFINISHED):
        found.fault("store", "The rebuild of the store is not finished.", FIX)
    if pauses.is_past_paused(store):
        problem = (
            "What was said before the store was rebuilt is left out, since it is not known what "
            "you forgot or paused. An import brings all of it back."
        )
        found.note("store", problem, "recalletta import")
    for folder in database.damaged_folders():
        problem = f"The damaged store is in {folder}, with its text, until something is erased."
        found.note("store", problem, "delete that folder once you miss nothing")
    if Index().is_damaged():
        found.fault("index", "The search index is damaged.", FIX)


def _check_daemon(found: Findings) -> Json:
    now = daemon_unit.get_state()
    if now["pid"] and not now["reachable"] and daemon_control.can_ask():
        found.fault("daemon", actions_status.SILENT, FIX)
    if managed := autostart.installed():
        if not managed.is_current():
            found.fault("daemon", f"{managed.path} runs another installation of recalletta.", FIX)
        elif not now["pid"]:
            found.fault("daemon", "The daemon has a unit, but is not running.", FIX)
    return now


def _check_status(found: Findings, status: Json, concerns: list[actions_status.Concern]) -> Json:
    log = paths.in_data(daemon_control.LOG_FILE)
    for area, problem, fix in concerns:
        usual = "correct or remove it" if area == "config" else f"read {log}"
        found.fault(area, problem, fix or usual)
    if status["store"]["index_backlog"] and not status["daemon"]["pid"]:
        found.fault("index", "The search index is behind the store.", FIX)
    if parked := status["queue"]["parked"]:
        found.fault(
            "queue", f"The service refused {plural(parked, 'change')}.", "recalletta queue list"
        )
    if status["service"] and status["service"]["error"] and status["queue"]["pending"]:
        found.fault("queue", "The last upload failed. The queue is kept.", "recalletta sync")
    if status["service"]:
        _check_pull(found, status["service"]["pull"], has_daemon=bool(status["daemon"]["pid"]))
    for unread in status["problems"][:_SHOWN_TRANSCRIPTS]:
        found.note(unread["agent"], f"{unread['path']}: {unread['problem']}.", "recalletta status")
    if (more := len(status["problems"]) - _SHOWN_TRANSCRIPTS) > 0:
        problem = f"Could not read all of {plural(more, 'more transcript')}."
        found.note("store", problem, "recalletta status --json")
    if status["paused"]:
        found.note("store", "Capture, context and tools are paused.", "recalletta unpause")
    return {k: status[k] for k in ("store", "queue", "service")}


def _check_pull(found: Findings, pull: Json, *, has_daemon: bool) -> None:
    if pull["error"]:
        found.fault("service", "The last pull failed. The local copy is used.", "recalletta sync")
    elif not (pull["complete"] or has_daemon):
        found.note("service", "Not all that the service has is here yet.", "recalletta sync")
    if pull["set_aside"]:
        problem = f"{plural(pull['set_aside'], 'pulled change')} could not be applied."
        found.fault("service", problem, "recalletta queue list")


def _repair(found: Findings, areas: set[str]) -> rebuild_store.Report | None:
    """Nothing here deletes data, approves a hook or undoes a choice of the user's."""
    settings, rebuilt, is_wanted = _config(found), None, False
    if found.faults:  # what is right depends on the settings
        return None
    with _noting(found, "daemon"):  # first, since a frozen one may hold the store or the index
        now = daemon_unit.get_state()
        if now["pid"] and not now["reachable"] and daemon_control.can_ask():
            daemon_unit.stop_daemon(output.note)
    with _noting(found, "store"):
        if "store" in areas and rebuild_store.is_due():
            daemon_unit.stop_daemon(output.note)
            rebuilt = rebuild_store.run(settings, output.progress)
    with _noting(found, "setup"):
        work = settings_doctor.repair(settings)
        with Store() as store:
            plan.save_agents(store, work.ledger)
    with _noting(found, "index"), Store() as store:
        is_wanted = bool(daemon_control.watched(store) or (rebuilt and account.current(store)))
        refresh_derived.settle(store, settings, Index(is_wary=True), _INDEX_WAIT)
    with _noting(found, "daemon"):
        managed = autostart.installed()
        if managed and not managed.is_current():
            daemon_unit.install_unit(output.note)
        elif managed or (is_wanted and not daemon_client.is_disabled()):
            daemon_control.bring_up(stay=False)
    return rebuilt


def _print(
    shown: Json, found: Findings, fixed: list[Json], rebuilt: rebuild_store.Report | None
) -> None:
    if rows := [_row(agent) for agent in shown["agents"] if agent["installed"]]:
        heading = ("Agent", "Hooks", "Approved", "Last ran", "MCP", "Last capture", "Settings")
        output.table([heading, *rows], ("bold",))
        output.say()
    process, store, service = shown["daemon"], shown["store"], shown["service"]
    absent = [agent["name"] for agent in shown["agents"] if not agent["installed"]]
    facts = [("Not installed", ", ".join(absent))] if absent else []
    if process:
        running = f"running (pid {process['pid']})" if process["pid"] else "not running"
        facts.append(("Daemon", f"{running}, {process['unit'] or 'starts on demand'}"))
    if store:
        answers = service and ("answers" if service["reachable"] else "cannot be used")
        facts += [
            ("Store", f"{plural(store['sessions'], 'session')}, {store['path']}"),
            ("Index", "behind the store" if store["index_backlog"] else "up to date"),
            ("Queue", ", ".join(f"{n:,} {name}" for name, n in shown["queue"].items())),
            (
                "Service",
                f"{service['url']} {answers}" if service else "none; all stays on this machine",
            ),
        ]
    output.table(facts if store else [*facts, ("Store", "cannot be used")], ("bold",))
    output.say()
    for fault in fixed:
        output.say(("Fixed: ", "green"), fault["problem"])
    for line in rebuild_store.words(rebuilt) if rebuilt else ():
        output.say(line)
    for mark, items in (
        (("Note: ", "yellow"), found.notes),
        (("Fault: ", "bold red"), found.faults),
    ):
        for item in items:
            output.say(mark, item["problem"], f"\n  Next: {item['fix']}" if item["fix"] else "")
    output.say(f"Found {plural(len(found.faults), 'fault')}." if found.faults else "All is well.")


def _row(agent: Json) -> tuple[str, str, str, str, str, str, str]:
    return (
        agent["name"],
        "configured" if agent["hooks"] == "hooks" else agent["hooks"] or "none",
        {True: "yes", False: "no", None: "-"}[agent["approved"]],
        output.ago(agent["last_run_at"]),
        {True: "answers", False: "no answer", None: "none"}[agent["mcp_reachable"]],
        output.ago(agent["last_captured_at"]),
        agent["project_folder"] or agent["home"],
    )
