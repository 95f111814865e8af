"""The first run's button."""

from msgspec import Struct

from recalletta import agents
from recalletta.actions import install as actions_install
from recalletta.actions.install import Installation, Wishes
from recalletta.install import plan as planning
from recalletta.model import Json
from recalletta.web.request_context import Desk, from_home


class Install(Struct):
    trust: bool = False


def plan(desk: Desk) -> Json:
    shown = {"known": [*agents.AGENTS], "state": desk.shared.installing.state}
    if not planning.installed(None):
        return shown | {"agents": [], "changes": [], "problems": []}
    job = Installation(Wishes())
    work = job.planned()
    return shown | {
        "agents": [*dict.fromkeys(target.agent.name for target in job.targets)],
        "changes": [{"action": c.action, "path": from_home(c.path)} for c in work.edits.changes()],
        "problems": actions_install.problems(work),
    }


def install(desk: Desk, ask: Install) -> Json:
    desk.shared.installing.begin(Installation(Wishes(trust=ask.trust)))
    return progress(desk)


def progress(desk: Desk) -> Json:
    return desk.shared.installing.state or {}
