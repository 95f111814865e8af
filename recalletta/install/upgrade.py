"""Brings what an earlier release installed up to date, without the user having to ask."""

from functools import partial

from recalletta.install import hooks, manifest, plan
from recalletta.store.database import Store, describe


def run() -> str | None:
    """Repair our hook commands, and save which agents have our MCP server. Return a line to log, or None.

    It adds and removes no hook, touches only settings that this data folder set up, and never
    raises.
    """
    try:
        if not manifest.path().exists():
            return None
        with Store() as store:
            plan.save_servers(store, manifest.load())
        if not _plan_repairs().edits.changes():
            return None
        with manifest.locked(wait=0):
            work = _plan_repairs()  # again, now that nobody else is editing
            written = work.apply()
    except manifest.Busy:
        return None
    except Exception as error:  # the daemon or the hook has to go on regardless
        return f"could not repair hooks: {describe(error)}"
    reports = [f"repaired the hooks in {change.path}" for change in written]
    return "; ".join([*reports, *work.problems]) or None


def _plan_repairs() -> plan.Plan:
    """Return a plan that puts braces around the installed hook commands that need them."""
    work = plan.Plan()
    for target in plan.remembered(work.ledger.setups):
        work.attempt(partial(hooks.regroup, work.edits, target.profile))
    return work
