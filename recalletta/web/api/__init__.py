"""What the page asks, each as `POST /api/NAME`. These are internal, and change with the page.

A call takes the desk and, as `ask`, a struct that says what its request must look like.
"""

from collections.abc import Callable

from recalletta.model import Json
from recalletta.web.api import context, forget, kb, overview, rules, search, sessions, setup

Call = Callable[..., Json]

CALLS: dict[str, Call] = {
    "basics": overview.basics,
    "activity": overview.activity,
    "live": overview.live,
    "health": overview.health,
    "search": search.search,
    "session": sessions.session,
    "session/length": sessions.length,
    "session/commits": sessions.linked_commits,
    "session/steps": sessions.steps,
    "session/find": sessions.find,
    "session/message": sessions.message,
    "rules": rules.listed,
    "rules/add": rules.add,
    "rules/decide": rules.decide,
    "kb": kb.listed,
    "kb/entry": kb.entry,
    "kb/preview": kb.preview,
    "kb/save": kb.save,
    "kb/pin": kb.pin,
    "kb/erase": kb.erase,
    "kb/decide": kb.decide,
    "context/preview": context.preview,
    "context/given": context.given,
    "context/one": context.one,
    "forget": forget.forget,
    "setup": setup.plan,
    "setup/install": setup.install,
    "setup/progress": setup.progress,
}
