"""Recording a correction that an agent reports, checked against the user's own prompts."""

import time
from dataclasses import dataclass

from recalletta.capture import spool
from recalletta.config import Config
from recalletta.rules import agent_reports, from_statement, lifecycle, unattended
from recalletta.rules.nlp import duration
from recalletta.store import redaction
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow

_TRANSCRIPT_DELAY_SECONDS = 0.3  # an agent writes its transcript a little after the fact


@dataclass(frozen=True)
class CorrectionResult:
    """The outcome of a reported correction."""

    rule: RuleRow | None  # None if it was for one task only, or its session has been forgotten
    is_proven: bool  # the quote was found in one of the user's prompts
    is_one_off: bool = False


def record_correction(
    store: Store, config: Config, project: str, running: tuple[str, ...], text: str, quote: str
) -> CorrectionResult:
    """Store a rule that an agent reports as a candidate, with the user's prompt as evidence if
    found.

    To look for `quote` in recent prompts, this ingests what hooks have spooled, and tries once more
    after a short wait. Nothing is stored if the quote was meant for one task only. `running` holds
    the ids of the reporting session and of its parents.
    """
    quote = redaction.load(store, config).text(quote[: lifecycle.MAX_QUOTE_LENGTH])
    proof = None
    if quote:
        for delay in (0, _TRANSCRIPT_DELAY_SECONDS):
            time.sleep(delay)
            spool.drain(store)
            prompts = agent_reports.iter_recent_prompts(store, project, running)
            if proof := agent_reports.verify_report(text, quote, prompts):
                break
    if not proof:
        session = next(iter(running), None)
        rule = lifecycle.propose(
            store, config, text, project=project, source="agent", session=session, quote=None
        )
        return CorrectionResult(rule, is_proven=False)
    prompt = proof.prompt
    is_attended = unattended.is_attended(store, prompt.session)
    if duration.classify(proof.statement.quote, prompt.text) == "once":
        return CorrectionResult(None, is_proven=True, is_one_off=True)
    origin = from_statement.SourcePrompt(
        prompt.text, prompt.session, project, prompt.at, is_attended
    )
    rule = from_statement.propose(store, config, proof.statement, origin, "agent")
    return CorrectionResult(rule, is_proven=True)
