"""The hook events of Gemini CLI, and the parsing of their input."""

from pathlib import Path
from typing import ClassVar

from recalletta.agents.content import as_object, as_string, join_text
from recalletta.agents.gemini import tool_calls
from recalletta.agents.gemini.parser import typed_text
from recalletta.agents.hooks import HookCall, Hooks, ToolUse
from recalletta.model import Json

_SUBAGENT_TOOL = "invoke_agent"


class GeminiHooks(Hooks):
    """Gemini CLI's hooks."""

    events: ClassVar = {  # PreCompress is left out, as it precedes every request
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "AfterAgent": "turn-end",
        "SessionEnd": "end",
        "BeforeTool": "subagent",  # no event marks a subagent's start, so its task gets the rules
        "AfterTool": "tool",
    }
    matchers: ClassVar = {
        "BeforeTool": f"^{_SUBAGENT_TOOL}$",
        "AfterTool": "^(run_shell_command|read_file|replace|write_file)$",
    }

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, or return None for an ignored event.

        The prompt is cut to what the user typed, and the folder of the subagents' transcripts is
        added. A start after `/clear` accepts no context, and neither does a tool that could not run.
        """
        if call := super().parse(payload):
            call.prompt = typed_text({"content": call.prompt})
            call.accepts_context = call.source != "clear"
            if call.transcripts and call.session_id:
                call.transcripts.append(str(Path(call.transcripts[0]).parent / call.session_id))
            tool, arguments = (
                as_string(payload.get("tool_name")),
                as_object(payload.get("tool_input")),
            )
            if call.kind == "subagent":
                call.in_subagent, call.tool_input = True, arguments
                has_task = bool(as_string(arguments.get("prompt")))
                call.accepts_context = tool == _SUBAGENT_TOOL and has_task
            elif call.kind == "tool":
                response = as_object(payload.get("tool_response"))
                call.accepts_context = not response.get("error")
                if report := tool_calls.read_failure(tool, join_text(response.get("llmContent"))):
                    call.tool = ToolUse(as_string(arguments.get("command")), report)
        return call

    def format_output(self, call: HookCall, context: str) -> Json:
        """Return the hook output that adds `context`; for a subagent, to the end of its task."""
        if call.kind != "subagent":
            return super().format_output(call, context)
        arguments = call.tool_input | {"prompt": f"{call.tool_input['prompt']}\n\n{context}"}
        return {"hookSpecificOutput": {"hookEventName": call.event, "tool_input": arguments}}


HOOKS = GeminiHooks()
