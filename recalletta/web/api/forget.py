"""The dashboard's endpoint for forgetting: one request previews, and a second erases just that."""

from msgspec import Struct

from recalletta import times
from recalletta.actions import forget
from recalletta.errors import EditConflict, UsageError
from recalletta.model import Id, Json
from recalletta.store.sessions import Scope
from recalletta.web.request_context import RequestContext

_MAX_LISTED = 50


class ForgetRequest(Struct):
    """The sessions or the text to forget."""

    session: Id | None = None
    project: str | None = None
    before: str | None = None
    text: str | None = None
    everything: bool = False  # of the project, and not only its sessions
    match_case: bool = False
    confirmed: str | None = None  # the `seen` of the preview


def preview_or_forget(context: RequestContext, request: ForgetRequest) -> Json:
    """Return what would be erased or, once `confirmed` matches that preview, erase it."""
    if bool(request.text) == bool(request.session or request.project or request.before):
        raise UsageError("Say what to forget: a project, a date or both; or else a text.")
    choice: forget.SessionSelection | forget.TextSelection
    details: Json
    if request.text:
        choice = forget.select_text(
            context.store, request.text.strip(), any_case=not request.match_case
        )
        seen = "text"
        details = {
            "matching": choice.describe_matching(),
            "other_cases": choice.describe_other_cases() if choice.other_cases else None,
            "rows": [*choice.excerpts, *(("a file of ours", name) for name in choice.files)],
        }
    else:
        scope = Scope(
            project=context.get_project_id(request.project),
            ended_before=times.parse_span(request.before)[0] if request.before else None,
        )
        named = filter(None, [request.session])
        choice = forget.select_sessions(context.store, named, scope, everything=request.everything)
        seen = choice.fingerprint()
        details = {
            "staying": choice.describe_leftovers(),
            "rows": choice.leftovers.format_rows() if choice.leftovers else [],
        }
    summary = {"what": str(choice), "seen": seen, "notes": choice.notes}
    if request.confirmed is None:
        listed = [*map(context.session_json, choice.sessions[:_MAX_LISTED])]
        return summary | details | {"sessions": listed, "more": len(choice.sessions) - len(listed)}
    if request.confirmed != seen:
        raise EditConflict(
            "Other things match by now. Nothing was forgotten.", fix="review it again"
        )
    return summary | {
        "notes": forget.erase_selection(context.store, context.config, choice, None).notes
    }
