"""Bringing what an earlier release installed up to date, without the user having to ask."""

from functools import partial

from recalletta.install import hooks, manifest, plan
from recalletta.store.database import Store, describe


def run() -> str | None:
    """Repair our hook commands, and note where the MCP server is. Returns a line for the log.

    It adds and removes no hook, and touches only the settings that this data folder has set up.
    """
    try:
        if not manifest.path().exists():
            return None
        with Store() as store:
            plan.save_servers(store, manifest.load())
        if not _planned().edits.changes():
            return None
        with manifest.locked(wait=0):
            work = _planned()  # again, now that nobody else is editing
            written = work.apply()
    except manifest.Busy:
        return None
    except Exception as error:  # the daemon or the hook has to go on regardless
        return f"could not repair hooks: {describe(error)}"
    said = [f"repaired the hooks in {change.path}" for change in written]
    return "; ".join([*said, *work.problems]) or None


def _planned() -> plan.Plan:
    work = plan.Plan()
    for target in plan.remembered(work.ledger.setups):
        work.attempt(partial(hooks.regroup, work.edits, target.profile))
    return work
