"""Reports what is installed in one profile, and what the user has yet to do there."""

from pathlib import Path

from recalletta.agents.settings import Obstacle
from recalletta.install import command_lines, hooks, mcp_servers
from recalletta.install.edits import Edits
from recalletta.install.plan import Target
from recalletta.model import Json


def describe(edits: Edits, target: Target) -> Json:
    """Return, as JSON, whether a profile has our hooks, their approval, our server and its permissions."""
    profile = target.profile
    allowances = profile.build_tool_permissions(command_lines.SAFE_TOOLS)
    return {
        "name": target.agent.name,
        "home": str(profile.home),
        "project_folder": target.project,
        "hooks": hooks.detect_kind(edits, profile),
        "approved": _is_approved(edits, target),
        "mcp": mcp_servers.read_entry(edits, profile) is not None,
        "tools_allowed": all(map(edits.has, allowances)) if allowances else None,
    }


def list_obstacles(edits: Edits, target: Target, folder: Path) -> list[Obstacle]:
    """Return what stops our hooks or server in a profile, beginning with a missing approval.

    A user's profile is judged for `folder`, and a project's for the project's own folder.
    """
    profile = target.profile
    ours = hooks.list_our_hooks(edits, profile)
    found = list(profile.find_obstacles(edits.read, profile.project or folder, ours))
    waiting = [h.event for h in ours if (a := profile.build_approval(h)) and not edits.has(a)]
    if waiting:
        which = f" for {', '.join(waiting)}" if len(waiting) < len(ours) else ""
        problem = f"{target.agent.name} skips our hooks{which} until they are approved."
        command = "recalletta init --trust" + (" --scope project" if target.project else "")
        found.insert(0, Obstacle(problem, f"{profile.how_to_approve}, or run `{command}`"))
    return found


def _is_approved(edits: Edits, target: Target) -> bool | None:
    """Return whether all our hooks are approved, or None if nothing needs approval."""
    approvals = hooks.list_approvals(edits, target.profile)
    return all(map(edits.has, approvals)) if approvals else None
