"""Hooks for someone who registered only the MCP server, by hand."""

from recalletta.errors import RecallettaError
from recalletta.install import ledger


def ensure_hooks() -> str | None:
    """Install them, unless any set-up or uninstall came before. Returns a line for the log."""
    try:
        if ledger.path().exists():
            return None
        with ledger.locked(wait=0):
            return None if ledger.path().exists() else _install()
    except ledger.Busy:
        return None
    except Exception as error:  # the server has to start regardless
        cause = error if isinstance(error, RecallettaError | OSError) else type(error).__name__
        return f"could not install hooks: {cause}"


def _install() -> str | None:
    from recalletta import config, times
    from recalletta.install import hooks, plan
    from recalletta.store.database import Store

    work = plan.Plan()
    for target in plan.installed(None):
        if target.agent.hooks_follow_server and not hooks.ours(work.edits, target.profile):
            work.install(target, [plan.HOOKS], config.load(), trust=False)
    written = []
    if work.edits.changes():
        work.ledger.automatic_at = times.iso(times.now())
        written = work.apply()
        with Store() as store:
            plan.save_agents(store, work.ledger)
    said = [f"could not install hooks: {problem}" for problem in work.problems]
    if written:
        where = ", ".join(str(change.path) for change in written)
        said.append(
            f"installed hooks in {where}; `recalletta install-hooks --uninstall` removes them"
        )
    return " ".join(said) or None
