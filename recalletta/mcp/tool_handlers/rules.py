"""The tool through which an agent reports that the user has corrected it."""

import time

from recalletta.capture import spool
from recalletta.mcp.caller import Call
from recalletta.model import SHORT_ID
from recalletta.rules import agent_reports, lifecycle, prompt_authority, unattended
from recalletta.rules.nlp import duration
from recalletta.store import redaction
from recalletta.text import block

_WRITING_SECONDS = 0.3  # an agent writes its transcript a little after the fact

_UNPROVEN = (
    "The quote does not show the user saying this, so it is a candidate with no effect until the "
    "user runs `recalletta confirm {}`. Do not run that yourself."
)
_OUTCOMES = {
    "candidate": "Noted as a candidate. The user makes it a rule with `recalletta confirm {}`. "
    "Do not run that yourself.",
    "active": "This is an active rule of the user's ({}). Every agent is given it.",
    "rejected": "The user has rejected this rule ({}), so it was not noted again.",
    "superseded": "A later rule has replaced this one ({}), so it was not noted again.",
}


def report_correction(call: Call, rule: str, quote: str = "") -> str:
    store, config = call.store, call.config
    text = lifecycle.worded(store, config, rule)
    project = call.taken_project().id
    quote = redaction.current(store, config).text(quote[: lifecycle.QUOTE_LIMIT])
    said = None
    for wait in (0, _WRITING_SECONDS) if quote else ():
        time.sleep(wait)
        spool.drain(store)
        if said := agent_reports.find(
            text, quote, agent_reports.prompts(store, project, call.running)
        ):
            break
    if said:
        prompt, is_attended = said.prompt, unattended.is_attended(store, said.prompt.session)
        if duration.of(said.statement.quote, prompt.text) == "once":
            return block("Nothing was noted: the user said that for the task at hand.")
        origin = prompt_authority.Origin(
            prompt.text, prompt.session, project, prompt.at, is_attended
        )
        noted = prompt_authority.propose(store, config, said.statement, origin, "agent")
    else:
        session = next(iter(call.running), None)
        noted = lifecycle.propose(
            store, config, text, project=project, source="agent", session=session, quote=None
        )
    if not noted:
        return block("Nothing was noted: the user has had this session forgotten.")
    outcome = _UNPROVEN if noted.status == "candidate" and not said else _OUTCOMES[noted.status]
    return block(outcome.format(noted.id[:SHORT_ID]))
