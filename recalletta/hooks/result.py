"""The result of handling a hook event: the text for the agent, and the follow-up work.

The daemon hands follow-ups to its workers (`daemon.main`). Without a daemon the hook's own
process does those that cannot wait (`hooks.fallback`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from recalletta import hook_log, times
from recalletta.agents.base import Agent
from recalletta.config import Config
from recalletta.text import to_storable

if TYPE_CHECKING:
    from recalletta.context.render import Context
    from recalletta.hooks.request import HookEvent
    from recalletta.rules.from_prompts import UserPrompt
    from recalletta.store.injections import Injection


class CaptureSession(NamedTuple):
    """Read a session's transcripts now and make its digest, because its turn is over."""

    agent: Agent
    session: str
    transcripts: list[str]  # empty if the agent did not name any
    can_wait: bool  # without a daemon, leave it to the next hook or command


class PostponeDigest(NamedTuple):
    """Make no digest of a session until its turn is over."""

    session: str


class KeepGitStatus(NamedTuple):
    """Have the git status of a session's folder ready for the next start there."""

    folder: str


class WakeIdleSessions:
    """Look for idle sessions that have mail waiting, and wake them."""


class UpdateIndex:
    """Index and upload the messages that the handler has just stored."""


class LogInjection(NamedTuple):
    """Save injected context in the log that the dashboard shows."""

    injection: "Injection"
    erasure_count: float  # from before the context was built; see `store.injections`


class LearnFromPrompt(NamedTuple):
    """Look for a rule in a prompt that the user typed."""

    settings: Config
    prompt: "UserPrompt"


FollowUp = (
    CaptureSession
    | PostponeDigest
    | KeepGitStatus
    | WakeIdleSessions
    | UpdateIndex
    | LogInjection
    | LearnFromPrompt
)


@dataclass(frozen=True)
class HookResult:
    """What came of one hook event. A handler sets the first three fields, and `handle` the rest."""

    text: str = ""  # the context to inject
    receipt: str = ""  # the lease token of any mail in the text
    follow_ups: Sequence[FollowUp] = ()
    event: str = "other"  # the event's kind, for the hook log
    outcome: str = hook_log.OK  # or a description of the fault
    output: bytes = b""  # the text in the agent's own format, for the hook to print

    def encode(self) -> bytes:
        """Return the reply that `hook.py` reads: one line of tab-separated fields, then the output.

        The fields are the event, the outcome, the text's length and the mail's lease token.
        """
        outcome = " ".join(to_storable(self.outcome).split())
        return f"{self.event}\t{outcome}\t{len(self.text)}\t{self.receipt}\n".encode() + self.output


def plan_logging(event: "HookEvent", context: "Context", erasure_count: float) -> list[FollowUp]:
    """Return the follow-up that saves a context in the injection log, or none if it is empty."""
    from recalletta.store.injections import Injection

    if not context.text:
        return []
    injection = Injection(
        session=event.session,
        agent=event.agent.name,
        event=event.call.kind,
        at=times.now(),
        characters=len(context.text),
        items=context.items,
        text=context.text,
    )
    return [LogInjection(injection, erasure_count)]
