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
    """Return a preview of the sessions or text to forget or, once `confirmed` is given, erase them.

    Raise EditConflict if `confirmed` is not the `seen` value of the present preview, and UsageError
    unless the request names either a text or sessions.
    """
    if bool(request.text) == bool(request.session or request.project or request.before):
        raise UsageError("Say what to forget: a project, a date or both; or else a text.")
    selection: forget.SessionSelection | forget.TextSelection
    details: Json
    if request.text:
        selection = forget.select_text(
            context.store, request.text.strip(), any_case=not request.match_case
        )
        seen = "text"
        details = {
            "matching": selection.describe_matching(),
            "other_cases": selection.describe_other_cases() if selection.other_cases else None,
            "rows": [*selection.excerpts, *(("a file of ours", name) for name in selection.files)],
        }
    else:
        scope = Scope(
            project=context.get_project_id(request.project),
            ended_before=times.parse_span(request.before)[0] if request.before else None,
        )
        named = filter(None, [request.session])
        selection = forget.select_sessions(
            context.store, named, scope, everything=request.everything
        )
        seen = selection.fingerprint()
        details = {
            "staying": selection.describe_leftovers(),
            "rows": selection.leftovers.format_rows() if selection.leftovers else [],
        }
    summary = {"what": str(selection), "seen": seen, "notes": selection.notes}
    if request.confirmed is None:
        listed = [*map(context.session_json, selection.sessions[:_MAX_LISTED])]
        return (
            summary | details | {"sessions": listed, "more": len(selection.sessions) - len(listed)}
        )
    if request.confirmed != seen:
        raise EditConflict(
            "Other things match by now. Nothing was forgotten.", fix="review it again"
        )
    return summary | {
        "notes": forget.erase_selection(context.store, context.config, selection, None).notes
    }
