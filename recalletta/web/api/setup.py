"""The dashboard's endpoints for setting up the agents on the first run."""

from msgspec import Struct

from recalletta import agents
from recalletta.actions.install import Installation, InstallOptions, problems_to_json
from recalletta.install import plan
from recalletta.model import Json
from recalletta.web.request_context import RequestContext, abbreviate_home


class InstallRequest(Struct):
    """The options of an installation."""

    trust: bool = False


def get_plan(context: RequestContext) -> Json:
    """Return the known and installed agents, the file changes and problems that setting them up
    would bring, and the state of any installation.
    """
    common = {"known": [*agents.AGENTS], "state": context.shared.install_job.state}
    if not plan.find_installed_targets(None):
        return common | {"agents": [], "changes": [], "problems": []}
    job = Installation(InstallOptions())
    work = job.build_plan()
    return common | {
        "agents": [*dict.fromkeys(target.agent.name for target in job.targets)],
        "changes": [
            {"action": c.action, "path": abbreviate_home(c.path)} for c in work.edits.list_changes()
        ],
        "problems": problems_to_json(work),
    }


def start_install(context: RequestContext, request: InstallRequest) -> Json:
    """Start setting up the agents in the background, and return the progress so far."""
    context.shared.install_job.start(Installation(InstallOptions(trust=request.trust)))
    return get_progress(context)


def get_progress(context: RequestContext) -> Json:
    """Return the installation's stage, outcome or error, or nothing if none was started."""
    return context.shared.install_job.state or {}
