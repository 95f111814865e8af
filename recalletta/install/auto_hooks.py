"""Hooks for someone who registered only the MCP server, by hand.

They reach as far as the registration does: every project, or the one that the agent is in.
"""

from collections.abc import Mapping
from pathlib import Path

from recalletta import agents, config, files, git, paths, times
from recalletta.agents.base import Agent
from recalletta.agents.settings import SERVER, Place, main_checkout
from recalletta.errors import RecallettaError
from recalletta.install import commands, git_exclude, hooks, manifest, plan
from recalletta.install.edits import Edits
from recalletta.install.plan import Plan, Target
from recalletta.store.database import Store, describe

# Exists from the server's first start until the user installs or uninstalls. It holds the reason
# why the latest start installed no hooks, if there is one.
_MARKER = "setup.automatic"


def is_in_charge() -> bool:
    """Whether the user has never installed or uninstalled, so that any set-up is the server's."""
    return not manifest.path().exists() or _marker().exists()


def end() -> None:
    """Leave all further set-up to the user."""
    _marker().unlink(missing_ok=True)


def projects() -> list[Path]:
    """Return the projects that were given hooks without the user asking."""
    setups = manifest.load().setups if is_in_charge() else []
    return list(dict.fromkeys(Path(setup.project) for setup in setups if setup.project))


def problem() -> str:
    """Return why the server's latest start installed no hooks, or nothing."""
    try:
        return _marker().read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def ensure_hooks(caller: str | None, cwd: str, variables: Mapping[str, str]) -> str | None:
    """Install hooks for the registration that started the server. Returns a line for the log.

    `caller` names the agent, if that is known, and `variables` are those that it passed on.
    """
    followers = [
        agent
        for agent in agents.AGENTS.values()
        if agent.settings.hooks_follow_server and caller in (agent.name, None)
    ]
    try:
        if not (followers and cwd and is_in_charge()):
            return None
        with manifest.locked(wait=0):
            said = (_install(agent, cwd, variables) for agent in followers if is_in_charge())
            return " ".join(filter(None, said)) or None
    except manifest.Busy:
        return None
    except Exception as error:  # the server has to start regardless
        return f"could not install hooks: {describe(error)}"


def _marker() -> Path:
    return Path(paths.data_dir(), _MARKER)


def _install(agent: Agent, cwd: str, variables: Mapping[str, str]) -> str | None:
    work, home = Plan(), variables.get(agent.home_variable, "")
    user = plan.in_use(agent, home, None)
    if hooks.ours(work.edits, user.profile):
        return None
    try:
        target = _registered(work.edits, user, files.canonical(cwd))
        if any(map(target.is_of, work.ledger.setups)):
            return None  # also if the user has since taken the hooks out by hand
        work.install(target, [plan.HOOKS], config.load(), trust=False)
        for error in work.problems.values():
            raise error
        if target.profile.project:
            git_exclude.keep_out_of_commits(target.profile.hooks.path)
    except RecallettaError as error:
        if not user.profile.is_present():
            return None  # it was another program that started the server
        files.replace(_marker(), str(error).encode(errors="replace"))
        return f"installed no hooks: {error}"
    files.replace(_marker(), b"")
    work.ledger.automatic_at = work.ledger.automatic_at or times.iso(times.now())
    written = work.apply()
    with Store() as store:
        plan.save_agents(store, work.ledger)
    said = [f"could not install hooks: {problem}" for problem in work.problems]
    said += (
        f"installed hooks in {change.path}; `recalletta install-hooks --uninstall` removes them"
        for change in written
    )
    return " ".join(said)


def _registered(edits: Edits, user: Target, folder: str) -> Target:
    """Return the widest scope in which an agent that runs in `folder` finds our server.

    That is everywhere, the folder's repository, or the folder alone.
    """
    scopes: list[tuple[Path | None, str]] = [(None, folder)]
    if (checkout := git.locate(folder)) and checkout.root != files.canonical("~"):
        scopes.append((main_checkout(Path(checkout.root)), checkout.root))
    for project, start in [*scopes, (Path(folder), folder)]:
        target = plan.in_use(user.agent, user.home, project)
        if any(_lists_us(edits, table) for table in target.profile.server_tables(Path(start))):
            return target
    raise RecallettaError(
        f"The settings of {user.agent.name} do not register the server, so it is not known which "
        "projects it is meant for."
    )


def _lists_us(edits: Edits, table: Place) -> bool:
    """Whether a table of servers has one with our name, or one that runs our program."""
    servers = edits.read(table)
    for name, entry in servers.items() if isinstance(servers, dict) else ():
        match entry:
            case {"command": command, "args": list(arguments)}:
                words = [command, *arguments]
            case {"command": command}:
                words = [command]
            case _:
                continue
        if name == SERVER or any(commands.is_program(word, commands.SERVER) for word in words):
            return True
    return False
