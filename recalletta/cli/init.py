"""The commands `init`, `setup` and `install-hooks`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from recalletta import files, paths
from recalletta.actions import install
from recalletta.actions.install import Installation, InstallOptions
from recalletta.actions.uninstall import Uninstallation
from recalletta.agents.settings import Obstacle
from recalletta.cli import options, output
from recalletta.cli.options import AsJson, Yes
from recalletta.errors import UsageError
from recalletta.install import plan
from recalletta.install.edits import FileChange
from recalletta.install.plan import Plan, Target
from recalletta.model import Json
from recalletta.redact import Redactor

_HOOKS_ONLY = "install-hooks"
_HOOK_LABELS = {
    "hooks": "hooks",
    "plugin": "plugin",
    "borrowed": "another agent's hooks",
    "notify": "notify (too old for hooks)",
    None: "no hooks",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}

app = typer.Typer()


class SettingsScope(StrEnum):
    """Whose agent settings `init` edits: the user's, or this project's."""

    user = "user"
    project = "project"


@dataclass(frozen=True)
class InitRequest:
    """The command-line choices that installing and uninstalling have in common."""

    parts: Sequence[str]
    project: Path | None
    yes: bool
    dry_run: bool
    as_json: bool

    @property
    def is_full_setup(self) -> bool:
        """Return whether all parts are meant, and not the hooks alone."""
        return plan.SERVER in self.parts


def _make_option(name: str, about: str) -> object:
    """Return a typer option with this name and help text."""
    return typer.Option(name, help=about)


@app.command(_HOOKS_ONLY, help="Like `init`, for the hooks alone.")
@app.command("setup", help="The same as `init`.")
@app.command()
def init(
    context: typer.Context,
    yes: Yes = False,
    trust: Annotated[
        bool, _make_option("--trust", "Approve the hooks, and the tools that erase nothing.")
    ] = False,
    dry_run: Annotated[
        bool, _make_option("--dry-run", "Show the diffs, and change nothing.")
    ] = False,
    scope: Annotated[
        SettingsScope,
        typer.Option(case_sensitive=False, help="Whose settings: yours, or this project's."),
    ] = SettingsScope.user,
    uninstall: Annotated[
        bool, _make_option("--uninstall", "Undo it. Stored sessions stay.")
    ] = False,
    uninstall_hooks: Annotated[
        bool, _make_option("--uninstall-hooks", "Remove only the hooks.")
    ] = False,
    no_import: Annotated[
        bool, _make_option("--no-import", "Leave earlier sessions unread.")
    ] = False,
    no_monitor: Annotated[
        bool, _make_option("--no-monitor", "Capture through hooks alone.")
    ] = False,
    no_prompt_injection: Annotated[
        bool, _make_option("--no-prompt-injection", "Give context only when a session starts.")
    ] = False,
    no_resume_hint: Annotated[
        bool, _make_option("--no-resume-hint", "Never say that a prompt was worked on before.")
    ] = False,
    no_messages: Annotated[
        bool, _make_option("--no-messages", "Leave out messages between sessions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Set up every installed agent: hooks, MCP server, skills, history and monitor.

    It shows the plan and asks before it edits the agents' settings. --uninstall and
    --uninstall-hooks remove the set-up instead.
    """
    parts = [plan.HOOKS] if uninstall_hooks or context.info_name == _HOOKS_ONLY else plan.PARTS
    project = find_project_root() if scope == SettingsScope.project else None
    if project and files.canonical(project) == files.canonical("~"):
        raise UsageError("Your home folder is no project.", fix="change to one, or drop --scope")
    request = InitRequest(parts, project, yes, dry_run, as_json)
    if uninstall or uninstall_hooks:
        return _uninstall(request)
    off = {
        "hook.inject_prompt": no_prompt_injection,
        "hook.resume_hint": no_resume_hint,
        install.MESSAGES_SETTING: no_messages,
    }
    return _install(request, trust, no_import, no_monitor, [name for name in off if off[name]])


def find_project_root() -> Path:
    """Return the root of the repository around the working folder, or else that folder."""
    return install.find_project_root(Path(options.get_cwd()))


def _install(
    request: InitRequest, trust: bool, no_import: bool, no_monitor: bool, off: list[str]
) -> None:
    """Show the set-up's plan, apply it once the user agrees, print the result and exit.

    Applying edits the agents' settings and turns off our settings named in `off`. `trust` also
    approves our hooks and tools in the agents. A full set-up imports history and starts the
    monitor, unless told not to, and then suggests next steps. A dry run exits after the plan.
    """
    from recalletta.cli import import_export

    install_options = InstallOptions(
        request.parts, request.project, trust, no_import, no_monitor, off
    )
    job = Installation(install_options)
    _confirm_plan(request, job.build_plan(), f"To set up {job.agent_names}", job.list_steps())
    result = job.apply(
        Path(options.get_cwd()), lambda first: import_export.run_import([], request.project, first)
    )

    data: Json = {"agents": result.agents, "imported": None, "monitor": None}
    todo = result.todo
    rows = _format_agent_rows(job.targets, result.agents)
    if summary := result.imported:
        data["imported"] = {"sessions": len(summary.sessions), "messages": summary.messages}
        data["imported"] |= {"proposed": summary.proposed, "candidates": summary.candidates}
        data["imported"]["remaining"] = summary.remaining
        rows.append(("History", import_export.describe_import(summary)))
        rows += (("Rules", line) for line in import_export.describe_candidates(summary))
    if result.pid is not None:
        data["monitor"] = {"pid": result.pid}
        rows.append(("Monitor", f"watching {job.agent_names} (pid {result.pid})"))
    if request.is_full_setup:
        from recalletta.cli import init_suggestions

        todo += init_suggestions.suggest_next_steps(
            output.is_interactive() and not (request.yes or request.as_json)
        )
    _print_result_and_exit(request, result.plan, result.written, data, rows, todo)


def _uninstall(request: InitRequest) -> None:
    """Show what an uninstall removes, apply that once the user agrees, print the result and exit."""
    job = Uninstallation(request.parts, request.project)
    _confirm_plan(request, job.plan, "To uninstall", job.list_steps())
    result = job.apply(output.print_stderr)
    rows = _format_agent_rows(result.targets, result.agents)
    rows.append(("Data", f"kept in {paths.data_dir()}"))
    _print_result_and_exit(
        request, result.plan, result.written, {"agents": result.agents}, rows, result.todo
    )


def _confirm_plan(request: InitRequest, planned: Plan, heading: str, steps: list[str]) -> None:
    """Print the plan's file changes and other `steps`, then ask, and raise unless the user agrees.

    `--yes` skips the question. A dry run instead prints the redacted diffs and exits, with 1 if the
    plan has problems.
    """
    changes = planned.edits.list_changes()
    output.print_stderr((f"{heading}:", "bold"))
    all_steps = [f"{change.action} {change.path}" for change in changes] + steps
    for step in all_steps or ["nothing to do"]:
        output.print_stderr(f"  {step}")
    if not (request.dry_run or request.yes):
        for problem in planned.problems:
            output.print_stderr(("! ", "bold yellow"), problem)
    if not request.dry_run:
        return output.confirm("Go ahead?", request.yes)
    redact = Redactor()  # even a removed line may hold a key
    diffs = [redact(change.diff()) for change in changes]
    if request.as_json:
        listed = [
            _change_to_json(c) | {"diff": diff} for c, diff in zip(changes, diffs, strict=True)
        ]
        output.print_json(
            {"dry_run": True, "changes": listed, "problems": install.problems_to_json(planned)}
        )
    else:
        for line in "\n".join(diffs).splitlines():
            output.print_line((line, _DIFF_STYLES.get(line[:1], "")))
        for error in planned.problems.values():
            output.print_stderr(("! ", "bold yellow"), str(error))
        output.print_stderr("This was a dry run. Nothing was changed.")
    raise typer.Exit(bool(planned.problems))


def _print_result_and_exit(
    request: InitRequest,
    applied: Plan,
    written: list[FileChange],
    data: Json,
    rows: list[tuple[str, str]],
    todo: list[Obstacle],
) -> None:
    """Print the outcome and what is left to do, then exit: with 1 if a file had a problem, else 0.

    Text output shows `rows` as a table. JSON output shows `data` and the `written` files instead.
    """
    remaining = install.todo_to_json(todo)
    if request.as_json:
        done = {"dry_run": False, "changes": list(map(_change_to_json, written))}
        output.print_json(
            done | data | {"problems": install.problems_to_json(applied), "todo": remaining}
        )
    else:
        output.print_table(rows, ("bold",))
        remaining = install.problems_to_json(applied) + remaining
        if remaining:
            output.print_line(("\nLeft to do", "bold"))
        for item in remaining:
            output.print_line(("! ", "bold yellow"), "{problem}\n  Next: {fix}".format(**item))
    raise typer.Exit(bool(applied.problems))


def _change_to_json(change: FileChange) -> Json:
    """Return the path of a changed file and what is done to it, as JSON."""
    return {"path": str(change.path), "action": change.action}


def _format_agent_rows(targets: list[Target], states: list[Json]) -> list[tuple[str, str]]:
    """Return a row for each agent's profile, with its name and what is set up in it.

    The name includes the profile's folder if the agent has several profiles.
    """
    rows = []
    for target, state in zip(targets, states, strict=True):
        label = target.agent.name
        if sum(other.agent is target.agent for other in targets) > 1:
            label += f" ({target.profile.home.name})"
        rows.append((label, _describe_setup(state)))
    return rows


def _describe_setup(agent: Json) -> str:
    """Return in words whether an agent has our hooks and MCP server, and whether they are approved."""
    hooks = _HOOK_LABELS[agent["hooks"]]
    if agent["approved"] is not None:
        hooks += " (approved)" if agent["approved"] else " (not yet approved)"
    server = "MCP server (tools allowed)" if agent["tools_allowed"] else "MCP server"
    return f"{hooks}, {server if agent['mcp'] else 'no MCP server'}"
