"""The dashboard's API, each handler at `POST /api/NAME`. It is internal, and changes with the page.

A handler takes a `RequestContext` and optionally `request`, a struct that describes the body.
"""

from collections.abc import Callable

from recalletta.model import Json
from recalletta.web.api import context, forget, kb, overview, rules, search, sessions, setup

Handler = Callable[..., Json]

HANDLERS: dict[str, Handler] = {
    "basics": overview.get_basics,
    "activity": overview.count_activity,
    "live": overview.list_live_sessions,
    "health": overview.get_health,
    "search": search.search,
    "session": sessions.get_session,
    "session/length": sessions.count_steps,
    "session/commits": sessions.list_commits,
    "session/steps": sessions.get_steps,
    "session/find": sessions.search_steps,
    "session/message": sessions.get_message,
    "rules": rules.list_all,
    "rules/add": rules.add,
    "rules/decide": rules.decide,
    "kb": kb.list_entries,
    "kb/entry": kb.get_entry,
    "kb/preview": kb.preview_draft,
    "kb/save": kb.save,
    "kb/pin": kb.set_pin,
    "kb/erase": kb.erase,
    "kb/decide": kb.decide_proposal,
    "context/preview": context.preview,
    "context/given": context.list_injections,
    "context/one": context.get_injection,
    "forget": forget.preview_or_forget,
    "setup": setup.get_plan,
    "setup/install": setup.start_install,
    "setup/progress": setup.get_progress,
}
