"""Hook events in our terms, and the base class that translates an agent's hook input and output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from recalletta.agents import content
from recalletta.agents.content import as_object, as_string
from recalletta.daemon_client import HOOK_DEADLINE_SECONDS
from recalletta.model import Json
from recalletta.text import to_storable

HookKind = Literal["start", "prompt", "turn-end", "pre-compact", "end", "tool", "subagent"]

COMMON_EVENTS: Mapping[str, HookKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "turn-end",
    "PreCompact": "pre-compact",
    "SessionEnd": "end",
}
# Our plugins report tool calls as Claude Code does.
TOOL_EVENTS: Mapping[str, HookKind] = {"PostToolUse": "tool", "PostToolUseFailure": "tool"}


@dataclass
class ToolUse:
    """What a finished tool call did that the history may have a hint on. Often that is nothing."""

    failed_command: str = ""
    output: str = ""  # of that command
    files: list[str] = field(default_factory=list)  # read or edited; whole paths, or from `cwd`


@dataclass
class HookCall:
    """One run of a hook, in the same terms for every agent."""

    kind: HookKind
    event: str  # the agent's name for it
    session_id: str = ""
    cwd: str = ""
    folders: list[str] = field(default_factory=list)  # the workspace, if no transcript names it
    transcripts: list[str] = field(default_factory=list)  # files, or folders of them
    prompt: str = ""  # only what the user typed
    source: str = "startup"  # of a start; or clear, compact, resume or fork
    accepts_context: bool = True  # whether context given now would reach the model
    in_subagent: bool = False
    subagent_id: str = ""  # the agent's id for the subagent's own session, if it is known
    parent_id: str = ""  # the session that started the subagent, if that is not `session_id`
    tool: ToolUse = field(default_factory=ToolUse)
    tool_input: Json = field(default_factory=dict)  # of a call that is to start a subagent
    is_unattended: bool = False  # the payload says that a script drives the session
    is_reliable: bool = True  # if False, the agent may drop the context, so it gets no mail
    may_be_start: bool = False  # a prompt of an agent with no start event: the first is the start
    accepts_follow_up: bool = False  # context given at this turn's end becomes the next prompt
    run: str = ""  # the id of the hook's process, if it gave one
    deadline_seconds: float = HOOK_DEADLINE_SECONDS  # after which that process gives up

    @property
    def workspace(self) -> list[str]:
        """Return every folder that the session has open. The privacy policy must allow them all."""
        return [to_storable(folder) for folder in dict.fromkeys([self.cwd, *self.folders])]


class Hooks:
    """Lists an agent's hook events, parses their input and formats their output.

    The defaults are for the JSON shape that Claude Code introduced and most agents share.
    """

    events: ClassVar[Mapping[str, HookKind]] = COMMON_EVENTS  # to install, by the agent's names
    matchers: ClassVar[Mapping[str, str]] = {}  # by event: the only tools that start our hook
    variables: ClassVar[Sequence[str]] = ()  # needed from a hook's environment; see hook.py
    names_event_in_command: ClassVar[bool] = False  # payloads lack the event, so `--event` gives it

    def parse(self, payload: Json) -> HookCall | None:
        """Return the call that a hook's input describes, or None for an event that we ignore."""
        return parse_common_payload(self.events, payload)

    def format_output(self, call: HookCall, context: str) -> Json:
        """Return the hook output that makes the agent pass `context` to its model."""
        # Exactly these keys: with one more, Codex injects nothing.
        return {"hookSpecificOutput": {"hookEventName": call.event, "additionalContext": context}}

    def find_transcripts(self, call: HookCall, variables: Mapping[str, str]) -> list[str]:
        """Return the transcripts of a call's session; by default, those that the call names.

        The default ignores the hook's environment `variables`. With no result, the caller searches
        all the roots.
        """
        return call.transcripts

    def is_caller(self, payload: Json, variables: Mapping[str, str]) -> bool:
        """Return whether this agent ran a hook that was installed for one of `runs_hooks_of`; by
        default False.
        """
        return False


def parse_common_payload(events: Mapping[str, HookKind], payload: Json) -> HookCall | None:
    """Parse a payload of the common shape. Return None if its event is not among `events`."""

    def text(name: str) -> str:
        """Return a field of the payload, or "" if it is not a string."""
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
        subagent_id=text("agent_id"),
        parent_id=text("parent_id"),  # from our plugins, as is the next
        is_unattended=payload.get("unattended") is True,
        tool=_parse_tool_use(payload) if kind == "tool" else ToolUse(),
    )


def _parse_tool_use(payload: Json) -> ToolUse:
    """Return the failed command in a tool event of the common shape, or else the call's files."""
    arguments = as_object(payload.get("tool_input"))
    if error := as_string(payload.get("error")):
        is_interrupted = payload.get("is_interrupt") is True
        return ToolUse() if is_interrupted else ToolUse(as_string(arguments.get("command")), error)
    return ToolUse(files=content.list_files(arguments, as_string(arguments.get("command"))))


def is_safe_file_name(session_id: str) -> bool:
    """Return whether a payload's session id can be used as a file name, and is not a path."""
    return session_id[:1].isalnum() and not set(session_id) & set("/\\\0")
