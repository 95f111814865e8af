"""Shares and offers as text and as JSON, for the `project` commands about sharing."""

from recalletta.actions.shares import SCOPE_DESCRIPTIONS
from recalletta.cli import invoker
from recalletta.model import Json, Project
from recalletta.protocol import Share
from recalletta.store import projects
from recalletta.text import one_line


def share_to_json(share: Share, project: Project | None) -> Json:
    """Return a share as JSON, with the name and remotes of `project`, or else of the offer."""
    return {
        "id": share.id,
        "owner": share.owner,
        "user": share.user,
        "project": project.name if project else one_line(share.name, 100) or None,
        "project_id": project and project.id,
        "scope": share.scope,
        "accepted": share.accepted,
        "remotes": projects.list_remotes(project) if project else share.remotes,
    }


def offers_to_json(offers: list[Share]) -> list[Json]:
    """Return offers as JSON. An agent gets none, since any user of the service can word an offer."""
    return [] if invoker.detect_agent() else [share_to_json(offer, None) for offer in offers]


def describe_offer(offer: Share) -> str:
    """Return an offer in one line, with its remotes, which decide the project that it joins here."""
    remotes = f" ({one_line(', '.join(offer.remotes), 500)})" if offer.remotes else ""
    name = one_line(offer.name, 100) or "project"
    return f"{offer.owner}'s {name}{remotes}: {SCOPE_DESCRIPTIONS[offer.scope]}"
