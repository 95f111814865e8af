"""Brings what an earlier release installed up to date, without the user having to ask."""

from functools import partial

from recalletta.install import hooks, manifest, plan
from recalletta.store.database import Store, describe_error


def upgrade_installation() -> str | None:
    """Mend our hook commands that cannot work, and save in the store which agents have our
    MCP server.

    Return a line to log, or None. It adds and removes no hook, touches only settings that this data
    folder set up, leaves them while another set-up runs, and never raises.
    """
    try:
        if not manifest.manifest_path().exists():
            return None
        with Store() as store:
            plan.save_servers(store, manifest.load())
        if not _plan_repairs().edits.list_changes():
            return None
        with manifest.setup_lock(wait=0):
            work = _plan_repairs()  # again, now that nobody else is editing
            written = work.apply()
    except manifest.SetupBusy:
        return None
    except Exception as error:  # the daemon or the hook has to go on regardless
        return f"could not repair hooks: {describe_error(error)}"
    reports = [f"repaired the hooks in {change.path}" for change in written]
    return "; ".join([*reports, *work.problems]) or None


def _plan_repairs() -> plan.Plan:
    """Return a plan that mends the installed hook commands that cannot work."""
    work = plan.Plan()
    for target in plan.find_recorded_targets(work.manifest.setups):
        work.attempt(partial(hooks.mend_commands, work.edits, target.profile))
    return work
