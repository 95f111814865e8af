"""Reads how a call ended from the report that Codex wraps around a tool's output."""

import re

from msgspec import Struct

from recalletta.agents import records
from recalletta.agents.content import as_object, as_string
from recalletta.model import Json, Stopped

_MAX_REPORT = 300  # characters
_STATUS_LINE = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (?P<code>-?\d{1,10})"
    r"|(?:Process running with session|Script running with cell) ID (?P<job>[\w:.-]+)"
    r"|Script (?P<script>completed|failed|terminated))$",
    re.MULTILINE,
)
_INTERRUPTED = re.compile(r"(?:Wall time:? [^\n]*\n)?aborted(?: by user[^\n]*)?\s*\Z")
_REFUSED = re.compile(
    r"(?:[\w ]{0,30}rejected by user|patch rejected:|user (?:rejected|cancelled) MCP tool call"
    r"|This action was rejected|(?:\w+ failed|Script error)\b.*\bRejected\()",
    re.DOTALL,
)
_NOT_RUN = re.compile(r"failed to parse function arguments|unsupported call|execution error")


class Outcome(Struct):
    """A tool's own output, and how its call ended."""

    text: str
    failed: bool = False
    exit_status: int | None = None
    stopped: Stopped | None = None
    status: str = ""  # the line in which Codex says how a command or script stands
    job: str = ""  # the id under which it is still running


def read_outcome(tool: str, text: str) -> Outcome:
    """Return the outcome in the text that Codex gave the model for a call of `tool`."""
    if text.startswith('{"output":') and (wrapped := parse_json(text)):
        code = as_object(wrapped.get("metadata")).get("exit_code")
        return build_exit(as_string(wrapped.get("output")), code)
    report, found, rest = text.partition("Output:\n")
    if found and len(report) < _MAX_REPORT:
        if line := _STATUS_LINE.search(report):
            return _read_report(line, rest)
        if report.startswith("Wall time"):
            text = rest
    if _INTERRUPTED.match(text):
        return Outcome(text, stopped="interrupted")
    if _REFUSED.match(text):
        return Outcome(text, stopped="refused")
    is_error = text.startswith((f"{tool} failed", f"{tool} verification failed"))
    return Outcome(text, failed=is_error or bool(_NOT_RUN.match(text)))


def build_exit(text: str, code: object) -> Outcome:
    """Return the outcome of a command that ended with `code`, which is ignored if it is no integer."""
    if type(code) is not int:
        return Outcome(text)
    return Outcome(text, code != 0, code, status=f"Process exited with code {code}")


def _read_report(line: re.Match[str], output: str) -> Outcome:
    """Return the outcome that a report's status line gives to the output that follows it."""
    if line["code"]:
        return build_exit(output, int(line["code"]))
    if line["job"]:
        return Outcome(output, status=line[0], job=line["job"])
    if line["script"] == "completed" and (command := _read_printed_command(output.strip())):
        return command
    outcome = Outcome(output, failed=line["script"] == "failed", status=line[0])
    if line["script"] == "terminated":
        outcome.stopped = "interrupted"
    elif outcome.failed and _REFUSED.match(output.lstrip()):
        outcome.stopped = "refused"
    return outcome


def _read_printed_command(output: str) -> Outcome | None:
    """Return the outcome of the one command whose result a script printed, or None if it printed
    anything else.
    """
    result = parse_json(output) if output.startswith('{"chunk_id":') else None
    if not result:
        return None
    text, job = as_string(result.get("output")), result.get("session_id")
    if type(job) is int and result.get("exit_code") is None:
        return Outcome(text, status=f"Process running with session ID {job}", job=str(job))
    return build_exit(text, result.get("exit_code"))


def parse_json(text: str) -> Json | None:
    """Return a text as a JSON object, or None if it is not one."""
    return records.parse(text.encode(errors="replace"))
