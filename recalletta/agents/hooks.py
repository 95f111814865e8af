"""Hook events in our terms, and the payload shape that most agents share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from recalletta.model import Json
from recalletta.text import storable

HookKind = Literal["start", "prompt", "turn-end", "pre-compact", "end"]

COMMON_EVENTS: Mapping[str, HookKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "turn-end",
    "PreCompact": "pre-compact",
    "SessionEnd": "end",
}


@dataclass
class HookCall:
    kind: HookKind
    event: str  # the agent's name for it
    session_id: str = ""
    cwd: str = ""
    folders: list[str] = field(default_factory=list)  # its workspace, if no transcript tells it
    transcripts: list[str] = field(default_factory=list)  # files, or folders of them
    prompt: str = ""  # only what the user typed
    source: str = "startup"  # of a start; or clear, compact, resume or fork
    is_heard: bool = True  # whether context given now would reach the model
    in_subagent: bool = False
    is_unattended: bool = False  # the payload says that a script drives the session
    is_reliable: bool = True  # if not, the agent may drop the context, so it must carry no mail
    may_be_start: bool = False  # a prompt of an agent with no start event: the first is the start
    takes_follow_up: bool = False  # context given at this turn's end becomes the next prompt
    run: str = ""  # the id of the hook's process, if it gave one
    lost_start: str = ""  # of a prompt: the source of a start whose context never arrived

    @property
    def workspace(self) -> list[str]:
        """Every folder that the session has open. The privacy policy must allow them all."""
        return [storable(folder) for folder in dict.fromkeys([self.cwd, *self.folders])]


def read_common(events: Mapping[str, HookKind], payload: Json) -> HookCall | None:
    def text(name: str) -> str:
        value = payload.get(name)
        return value if isinstance(value, str) else ""

    if not (kind := events.get(text("hook_event_name"))):
        return None
    return HookCall(
        kind,
        event=text("hook_event_name"),
        session_id=text("session_id"),
        cwd=text("cwd"),
        transcripts=list(filter(None, map(text, ("transcript_path", "agent_transcript_path")))),
        prompt=text("prompt"),
        source=text("source") or "startup",
        in_subagent=bool(text("agent_id")),
        is_unattended=payload.get("unattended") is True,  # from our plugins
    )


def answer_common(call: HookCall, context: str) -> Json:
    """Exactly these keys: one more, and Codex injects nothing."""
    return {"hookSpecificOutput": {"hookEventName": call.event, "additionalContext": context}}


def is_plain(session_id: str) -> bool:
    """Whether a payload's id can be the name of a file, and no path."""
    return session_id[:1].isalnum() and not set(session_id) & set("/\\\0")
