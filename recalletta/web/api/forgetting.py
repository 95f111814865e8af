"""Forgetting, in two calls: the first says what would go, and the second erases just that."""

from msgspec import Struct

from recalletta import times
from recalletta.errors import UsageError
from recalletta.model import Id, Json, stable_id
from recalletta.operations import forgetting
from recalletta.store.sessions import Scope
from recalletta.web.desk import Conflict, Desk

_LISTED = 50


class Forget(Struct):
    session: Id | None = None
    project: str | None = None
    before: str | None = None
    text: str | None = None
    confirmed: str | None = None  # the `seen` of the first answer


def forget(desk: Desk, ask: Forget) -> Json:
    if bool(ask.text) == bool(ask.session or ask.project or ask.before):
        raise UsageError("Say what to forget: a project, a date or both; or else a text.")
    if ask.text:
        choice = forgetting.of_text(desk.store, ask.text.strip())
    else:
        project, before = desk.project(ask.project), ask.before
        scope = Scope(
            project=project.id if project else None,
            ended_before=times.parse_span(before)[0] if before else None,
        )
        choice = forgetting.of_sessions(desk.store, filter(None, [ask.session]), scope)
    seen = "text" if ask.text else stable_id(*(session.id for session in choice.sessions))
    shown = {"what": str(choice), "seen": seen, "notes": choice.notes}
    if ask.confirmed is None:
        listed = [*map(desk.shown, choice.sessions[:_LISTED])]
        return shown | {"sessions": listed, "more": len(choice.sessions) - len(listed)}
    if ask.confirmed != seen:
        raise Conflict("Other sessions match by now. Nothing was forgotten.", fix="review it again")
    return shown | {"notes": forgetting.carry_out(desk.store, desk.config, choice, None).notes}
