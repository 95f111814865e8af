"""The handler of `report_correction`, by which an agent reports that the user corrected it."""

from recalletta.actions.corrections import record_correction
from recalletta.mcp.tool_context import ToolContext
from recalletta.model import SHORT_ID_LENGTH
from recalletta.rules import lifecycle
from recalletta.text import wrap_in_block

_UNPROVEN = (
    "The quote does not show the user saying this, so it is a candidate with no effect until the "
    "user runs `recalletta confirm {}`. Do not run that yourself."
)
_REPLY_BY_STATUS = {
    "candidate": "Noted as a candidate. The user makes it a rule with `recalletta confirm {}`. "
    "Do not run that yourself.",
    "active": "This is an active rule of the user's ({}). Every agent is given it.",
    "rejected": "The user has rejected this rule ({}), so it was not noted again.",
    "superseded": "A later rule has replaced this one ({}), so it was not noted again.",
}


def report_correction(context: ToolContext, rule: str, quote: str = "") -> str:
    """Record a rule that the user stated as a candidate, and tell the agent the rule's status.

    The user's prompt becomes its evidence if `quote` is found there. The caller's project is
    created if needed. Nothing is recorded for a one-off instruction or a forgotten session.
    """
    text = lifecycle.clean_text(context.store, context.config, rule)
    project = context.ensure_project().id
    result = record_correction(context.store, context.config, project, context.running, text, quote)
    if result.is_one_off:
        return wrap_in_block("Nothing was noted: the user said that for the task at hand.")
    if not result.rule:
        return wrap_in_block("Nothing was noted: the user has had this session forgotten.")
    status = result.rule.status
    reply = (
        _UNPROVEN if status == "candidate" and not result.is_proven else _REPLY_BY_STATUS[status]
    )
    return wrap_in_block(reply.format(result.rule.id[:SHORT_ID_LENGTH]))
