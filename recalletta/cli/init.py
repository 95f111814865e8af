"""`recalletta init`, `setup` and `install-hooks`."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from recalletta import files, git, paths
from recalletta.actions import daemon_control, daemon_unit, install
from recalletta.actions.install import Installation, Wishes
from recalletta.agents.settings import Obstacle
from recalletta.cli import options, output
from recalletta.cli.options import AsJson, Yes
from recalletta.errors import UsageError
from recalletta.install import auto_hooks, autostart, manifest, plan, profile_status
from recalletta.install.edits import Change, Edits
from recalletta.install.plan import Plan, Target
from recalletta.model import Json
from recalletta.redact import Redactor
from recalletta.store import database
from recalletta.store.database import Store

_HOOKS_ONLY = "install-hooks"
_HOOKS = {
    "hooks": "hooks",
    "plugin": "plugin",
    "borrowed": "another agent's hooks",
    "notify": "notify (too old for hooks)",
    None: "no hooks",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}

app = typer.Typer()


class Scope(StrEnum):
    user = "user"
    project = "project"


@dataclass(frozen=True)
class Request:
    parts: Sequence[str]
    project: Path | None
    yes: bool
    dry_run: bool
    as_json: bool

    @property
    def is_whole(self) -> bool:
        return plan.SERVER in self.parts


def _flag(name: str, about: str) -> object:
    return typer.Option(name, help=about)


@app.command(_HOOKS_ONLY, help="Like `init`, for the hooks alone.")
@app.command("setup", help="The same as `init`.")
@app.command()
def init(
    context: typer.Context,
    yes: Yes = False,
    trust: Annotated[
        bool, _flag("--trust", "Approve the hooks, and the tools that erase nothing.")
    ] = False,
    dry_run: Annotated[bool, _flag("--dry-run", "Show the diffs, and change nothing.")] = False,
    scope: Annotated[
        Scope,
        typer.Option(case_sensitive=False, help="Whose settings: yours, or this project's."),
    ] = Scope.user,
    uninstall: Annotated[bool, _flag("--uninstall", "Undo it. Stored sessions stay.")] = False,
    uninstall_hooks: Annotated[bool, _flag("--uninstall-hooks", "Remove only the hooks.")] = False,
    no_import: Annotated[bool, _flag("--no-import", "Leave earlier sessions unread.")] = False,
    no_monitor: Annotated[bool, _flag("--no-monitor", "Capture through hooks alone.")] = False,
    no_prompt_injection: Annotated[
        bool, _flag("--no-prompt-injection", "Give context only when a session starts.")
    ] = False,
    no_resume_hint: Annotated[
        bool, _flag("--no-resume-hint", "Never say that a prompt was worked on before.")
    ] = False,
    no_messages: Annotated[
        bool, _flag("--no-messages", "Leave out messages between sessions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Set up every installed agent: hooks, MCP server, skills, history and monitor."""
    parts = [plan.HOOKS] if uninstall_hooks or context.info_name == _HOOKS_ONLY else plan.PARTS
    project = project_root() if scope == Scope.project else None
    if project and files.canonical(project) == files.canonical("~"):
        raise UsageError("Your home folder is no project.", fix="change to one, or drop --scope")
    request = Request(parts, project, yes, dry_run, as_json)
    if uninstall or uninstall_hooks:
        return _uninstall(request)
    off = {
        "hook.inject_prompt": no_prompt_injection,
        "hook.resume_hint": no_resume_hint,
        install.MESSAGES: no_messages,
    }
    return _install(request, trust, no_import, no_monitor, [name for name in off if off[name]])


def project_root() -> Path:
    checkout = git.locate(files.canonical(options.cwd()))
    return Path(checkout.root if checkout else options.cwd())


def _install(
    request: Request, trust: bool, no_import: bool, no_monitor: bool, off: list[str]
) -> None:
    from recalletta.cli import import_export

    wishes = Wishes(request.parts, request.project, trust, no_import, no_monitor, off)
    job = Installation(wishes)
    _propose(request, job.planned(), f"To set up {job.names}", job.steps())
    done = job.carry_out(Path(options.cwd()), lambda: import_export.run_import([], request.project))

    shown: Json = {"agents": done.agents, "imported": None, "monitor": None}
    targets, todo = job.targets, done.todo
    rows = [(_label(t, targets), _working(a)) for t, a in zip(targets, done.agents, strict=True)]
    if summary := done.imported:
        shown["imported"] = {"sessions": len(summary.sessions), "messages": summary.messages}
        rows.append(("History", import_export.describe(summary)))
    if done.pid is not None:
        shown["monitor"] = {"pid": done.pid}
        rows.append(("Monitor", f"watching {job.names} (pid {done.pid})"))
    if request.is_whole:
        from recalletta.cli import init_suggestions

        todo += init_suggestions.make(
            output.is_interactive() and not (request.yes or request.as_json)
        )
    _conclude(request, done.work, done.written, shown, rows, todo)


def _uninstall(request: Request) -> None:
    def planned() -> tuple[Plan, list[Target]]:
        work = Plan()
        for project in [] if request.project else auto_hooks.projects():
            work.uninstall(project, request.parts)
        return work, work.uninstall(request.project, request.parts)

    work, _ = planned()
    is_last = request.is_whole and not (request.project and work.ledger.setups)
    steps = [f"remove {managed.path}"] if is_last and (managed := autostart.installed()) else []
    _propose(request, work, "To uninstall", steps + ["stop the daemon and the monitor"] * is_last)
    with manifest.locked():
        work, targets = planned()
        written = work.apply()
        auto_hooks.end()
    todo = [
        Obstacle(
            f"{project} is still set up.", "run `recalletta init --scope project --uninstall` there"
        )
        for project in dict.fromkeys(setup.project for setup in work.ledger.setups)
        if is_last and project and Path(project).exists()
    ]
    if is_last:
        daemon_unit.remove_unit(output.note)
        daemon_control.stop()
    try:
        if database.database_path().exists():
            with Store() as store:
                plan.save_hooked(store, work.ledger)
                plan.save_servers(store, work.ledger)
                if is_last:
                    daemon_control.watch_none(store)
    except sqlite3.Error as error:  # no reason to keep anyone from leaving
        output.note(str(database.explain(error)))
    edits = Edits()
    shown = {"agents": [profile_status.describe(edits, target) for target in targets]}
    rows = [
        (_label(t, targets), _working(a)) for t, a in zip(targets, shown["agents"], strict=True)
    ]
    _conclude(request, work, written, shown, [*rows, ("Data", f"kept in {paths.data_dir()}")], todo)


def _propose(request: Request, work: Plan, heading: str, steps: list[str]) -> None:
    """Show the plan, and return only if it is to be carried out."""
    changes = work.edits.changes()
    output.note((f"{heading}:", "bold"))
    for step in [f"{change.action} {change.path}" for change in changes] + steps or [
        "nothing to do"
    ]:
        output.note(f"  {step}")
    if not (request.dry_run or request.yes):
        for problem in work.problems:
            output.note(("! ", "bold yellow"), problem)
    if not request.dry_run:
        return output.confirm("Go ahead?", request.yes)
    redact = Redactor()  # a line that goes may hold a key too
    diffs = [redact(change.diff()) for change in changes]
    if request.as_json:
        listed = [_change(c) | {"diff": diff} for c, diff in zip(changes, diffs, strict=True)]
        output.as_json({"dry_run": True, "changes": listed, "problems": install.problems(work)})
    else:
        for line in "\n".join(diffs).splitlines():
            output.say((line, _DIFF_STYLES.get(line[:1], "")))
        for error in work.problems.values():
            output.note(("! ", "bold yellow"), str(error))
        output.note("This was a dry run. Nothing was changed.")
    raise typer.Exit(bool(work.problems))


def _conclude(
    request: Request,
    work: Plan,
    written: list[Change],
    shown: Json,
    rows: list[tuple[str, str]],
    todo: list[Obstacle],
) -> None:
    left = install.left(todo)
    if request.as_json:
        done = {"dry_run": False, "changes": list(map(_change, written))}
        output.as_json(done | shown | {"problems": install.problems(work), "todo": left})
    else:
        output.table(rows, ("bold",))
        if left := install.problems(work) + left:
            output.say(("\nLeft to do", "bold"))
        for item in left:
            output.say(("! ", "bold yellow"), "{problem}\n  Next: {fix}".format(**item))
    raise typer.Exit(bool(work.problems))


def _change(change: Change) -> Json:
    return {"path": str(change.path), "action": change.action}


def _label(target: Target, targets: list[Target]) -> str:
    is_alone = sum(other.agent is target.agent for other in targets) == 1
    return target.agent.name if is_alone else f"{target.agent.name} ({target.profile.home.name})"


def _working(agent: Json) -> str:
    hooks = _HOOKS[agent["hooks"]]
    if agent["approved"] is not None:
        hooks += " (approved)" if agent["approved"] else " (not yet approved)"
    server = "MCP server" + bool(agent["tools_allowed"]) * " (tools allowed)"
    return f"{hooks}, {server if agent['mcp'] else 'no MCP server'}"
