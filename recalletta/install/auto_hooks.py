"""Installs hooks automatically for a user who has only registered the MCP server by hand.

The hooks get the same scope as that registration: every project, or the agent's current one.
"""

from collections.abc import Mapping
from pathlib import Path

from recalletta import agents, config, files, git, paths, times
from recalletta.agents.base import Agent
from recalletta.agents.settings import SERVER_NAME, SettingPath, find_main_checkout
from recalletta.errors import RecallettaError
from recalletta.install import command_lines, git_exclude, hooks, manifest, plan
from recalletta.install.edits import Edits
from recalletta.install.plan import Plan, Target
from recalletta.store.database import Store, describe_error

# Exists from the server's first start until the user installs or uninstalls. It holds the reason
# why the latest start installed no hooks, if there is one.
_MARKER = "setup.automatic"


def is_enabled() -> bool:
    """Return whether hooks may be installed automatically: the user has never installed or uninstalled."""
    return not manifest.manifest_path().exists() or _marker_path().exists()


def disable() -> None:
    """Stop installing hooks automatically, because the user has taken over the set-up."""
    _marker_path().unlink(missing_ok=True)


def list_projects() -> list[Path]:
    """Return the projects that were given hooks without the user asking."""
    setups = manifest.load().setups if is_enabled() else []
    return list(dict.fromkeys(Path(setup.project) for setup in setups if setup.project))


def get_problem() -> str:
    """Return why the MCP server's latest start installed no hooks, or "" if there was no problem."""
    try:
        return _marker_path().read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def ensure_hooks(caller: str | None, cwd: str, variables: Mapping[str, str]) -> str | None:
    """Install hooks in the scope where our MCP server was registered by hand. Return a line to log,
    or None.

    `caller` names the agent that started the server in `cwd`, or is None if unknown, and
    `variables` are those that it passed on. Nothing is done once the user has installed or
    uninstalled, while another set-up runs, or for an agent without `hooks_follow_server`. This
    never raises.
    """
    followers = [
        agent
        for agent in agents.AGENTS.values()
        if agent.settings.hooks_follow_server and caller in (agent.name, None)
    ]
    try:
        if not (followers and cwd and is_enabled()):
            return None
        with manifest.setup_lock(wait=0):
            reports = (
                _install_for_agent(agent, cwd, variables) for agent in followers if is_enabled()
            )
            return " ".join(filter(None, reports)) or None
    except manifest.SetupBusy:
        return None
    except Exception as error:  # the server has to start regardless
        return f"could not install hooks: {describe_error(error)}"


def _marker_path() -> Path:
    """Return the path of the file that exists while the set-up is automatic."""
    return Path(paths.data_dir(), _MARKER)


def _install_for_agent(agent: Agent, cwd: str, variables: Mapping[str, str]) -> str | None:
    """Install one agent's hooks in the scope of its MCP registration. Return a line to log, or
    None.

    Nothing is installed if the agent has our hooks, or once had them in that scope. A project's
    settings file is excluded from git, and the set-up is saved in the manifest and the store. If it
    is refused, the reason is saved in the marker file for `doctor`.
    """
    work = Plan()
    user = plan.get_active_target(agent, variables.get(agent.home_variable, ""), None)
    if hooks.list_our_hooks(work.edits, user.profile):
        return None
    try:
        target = _find_registered_scope(work.edits, user, files.canonical(cwd))
        if any(map(target.matches, work.manifest.setups)):
            return None  # also if the user has since taken the hooks out by hand
        work.install(target, [plan.HOOKS], config.load(), trust=False)
        for error in work.problems.values():
            raise error
        if target.profile.project:
            git_exclude.keep_out_of_commits(target.profile.hooks.path)
    except RecallettaError as error:
        if not user.profile.is_present():
            return None  # it was another program that started the server
        files.write_atomically(_marker_path(), str(error).encode(errors="replace"))
        return f"installed no hooks: {error}"
    files.write_atomically(_marker_path(), b"")
    work.manifest.automatic_at = work.manifest.automatic_at or times.to_iso(times.now())
    written = work.apply()
    with Store() as store:
        plan.save_agents(store, work.manifest)
    reports = [f"could not install hooks: {problem}" for problem in work.problems]
    reports += (
        f"installed hooks in {change.path}; `recalletta install-hooks --uninstall` removes them"
        for change in written
    )
    return " ".join(reports)


def _find_registered_scope(edits: Edits, user: Target, folder: str) -> Target:
    """Return the target of the widest scope in which an agent in `folder` finds our MCP server.

    That is everywhere, the folder's repository, or the folder alone. Raise if there is none.
    """
    scopes: list[tuple[Path | None, str]] = [(None, folder)]
    if (checkout := git.find_checkout(folder)) and checkout.root != files.canonical("~"):
        scopes.append((find_main_checkout(Path(checkout.root)), checkout.root))
    for project, start in [*scopes, (Path(folder), folder)]:
        target = plan.get_active_target(user.agent, user.home, project)
        if any(
            _has_our_server(edits, table)
            for table in target.profile.list_server_tables(Path(start))
        ):
            return target
    raise RecallettaError(
        f"The settings of {user.agent.name} do not register the server, so it is not known which "
        "projects it is meant for."
    )


def _has_our_server(edits: Edits, table: SettingPath) -> bool:
    """Return whether a table of MCP servers has one with our name, or one that runs our program."""
    servers = edits.read(table)
    if not isinstance(servers, dict):
        return False
    for name, entry in servers.items():
        match entry:
            case {"command": command, "args": list(arguments)}:
                words = [command, *arguments]
            case {"command": command}:
                words = [command]
            case _:
                continue
        if name == SERVER_NAME or any(
            command_lines.is_program(word, command_lines.SERVER_PROGRAM) for word in words
        ):
            return True
    return False
