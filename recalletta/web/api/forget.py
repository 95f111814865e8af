"""Forgetting, in two calls: the first says what would go, and the second erases just that."""

from msgspec import Struct

from recalletta import times
from recalletta.actions import forget as actions_forget
from recalletta.errors import Conflict, UsageError
from recalletta.model import Id, Json
from recalletta.store.sessions import Scope
from recalletta.web.request_context import Desk

_LISTED = 50


class Forget(Struct):
    session: Id | None = None
    project: str | None = None
    before: str | None = None
    text: str | None = None
    everything: bool = False  # of the project, and not only its sessions
    match_case: bool = False
    confirmed: str | None = None  # the `seen` of the first answer


def forget(desk: Desk, ask: Forget) -> Json:
    if bool(ask.text) == bool(ask.session or ask.project or ask.before):
        raise UsageError("Say what to forget: a project, a date or both; or else a text.")
    choice: actions_forget.SessionChoice | actions_forget.TextChoice
    details: Json
    if ask.text:
        choice = actions_forget.of_text(desk.store, ask.text.strip(), any_case=not ask.match_case)
        seen = "text"
        details = {
            "matching": choice.matching(),
            "other_cases": choice.offer() if choice.other_cases else None,
            "rows": [*choice.excerpts, *(("a file of ours", name) for name in choice.files)],
        }
    else:
        project, before = desk.project(ask.project), ask.before
        scope = Scope(
            project=project.id if project else None,
            ended_before=times.parse_span(before)[0] if before else None,
        )
        named = filter(None, [ask.session])
        choice = actions_forget.of_sessions(desk.store, named, scope, everything=ask.everything)
        seen = choice.fingerprint()
        details = {"staying": choice.staying(), "rows": choice.rest.rows() if choice.rest else []}
    shown = {"what": str(choice), "seen": seen, "notes": choice.notes}
    if ask.confirmed is None:
        listed = [*map(desk.shown, choice.sessions[:_LISTED])]
        return shown | details | {"sessions": listed, "more": len(choice.sessions) - len(listed)}
    if ask.confirmed != seen:
        raise Conflict("Other things match by now. Nothing was forgotten.", fix="review it again")
    return shown | {"notes": actions_forget.carry_out(desk.store, desk.config, choice, None).notes}
