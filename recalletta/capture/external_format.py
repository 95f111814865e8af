"""Reads and validates the input of `recalletta capture`, whose format is called contract 1."""

import json
import re
from dataclasses import dataclass
from typing import BinaryIO

from recalletta import files
from recalletta.agents import records
from recalletta.errors import UsageError
from recalletta.model import Json
from recalletta.text import to_storable

MAX_TEXT_BYTES = 25 * 2**20
MAX_JSON_BYTES = 6 * MAX_TEXT_BYTES + 2**16  # an escape takes six bytes
EVENTS = ("turn_end", "session_end")

_HARNESS = re.compile(r"[a-z][a-z0-9-]{0,63}")
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f]")
_MAX_NAME_CHARACTERS = 512
_MAX_CHARACTERS = {"session_id": _MAX_NAME_CHARACTERS, "project": _MAX_NAME_CHARACTERS, "cwd": 4096}


@dataclass(frozen=True)
class ExternalCapture:
    """The validated input of one `recalletta capture`. Optional fields are "" when absent."""

    harness: str
    event: str
    text: str
    session_id: str
    cwd: str
    project: str


def usage_error(problem: str) -> UsageError:
    """Return the error for invalid input, which adds that nothing was stored."""
    return UsageError(f"{problem} Nothing was stored.", fix="recalletta capture --help")


def _too_long_error() -> UsageError:
    """Return the error for a text that is over the size limit."""
    return usage_error(f"The text is over the limit of {MAX_TEXT_BYTES // 2**20} MiB.")


def read_text(stream: BinaryIO) -> str:
    """Read a stream as text, without any NUL. Raise `UsageError` if it is over the size limit.

    UTF-16 that lacks its byte order mark has a NUL beside each letter, which would hide its secrets
    from redaction.
    """
    return files.decode(_read_limited(stream, MAX_TEXT_BYTES), "replace").replace("\0", "")


def read_json(stream: BinaryIO) -> Json:
    """Read a stream as one JSON object. Raise `UsageError` if it is too long or not such an object."""
    data = _read_limited(stream, MAX_JSON_BYTES)
    fields = records.parse(data)
    if fields is None:
        raise usage_error(f"The input is not one JSON object: {_describe_json_error(data)}.")
    return fields


def _describe_json_error(data: bytes) -> str:
    """Return, in words, why the data is not one JSON object."""
    try:
        json.loads(files.decode(data), strict=False)
    except files.NotText as error:
        return str(error)
    except json.JSONDecodeError as error:
        return (
            f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, column {error.colno}"
        )
    except (ValueError, RecursionError):
        return "it is nested too deeply, or a number is too long"
    return "it is a list or a single value"


def _read_limited(stream: BinaryIO, limit: int) -> bytes:
    """Read a whole stream, and raise `UsageError` if it has more than `limit` bytes."""
    if len(data := stream.read(limit + 1)) > limit:
        raise _too_long_error()
    return data


def validate(fields: Json) -> ExternalCapture:
    """Convert the input's fields to a capture. Raise `UsageError` for the first invalid field."""
    fields = {name.lower(): value for name, value in fields.items()}
    contract = fields.get("contract")
    if contract is not None and (contract != 1 or isinstance(contract, bool)):
        raise usage_error("Only contract 1 is known.")
    harness, event, text = (fields.get(name) for name in ("harness", "event", "text"))
    if not (isinstance(harness, str) and _HARNESS.fullmatch(harness)):
        raise usage_error("`harness` must be a lower-case letter, then up to 63 of a-z, 0-9 and -.")
    if event not in EVENTS:
        raise usage_error(f"`event` must be {' or '.join(EVENTS)}.")
    if not (isinstance(text, str) and text.strip()):
        raise usage_error("`text` must be a string that is not blank.")
    if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise _too_long_error()
    if fields.get("session_id") in (None, ""):
        fields = fields | {"session_id": fields.get("sessionid")}
    optional = {name: _validate_optional(fields.get(name), name) for name in _MAX_CHARACTERS}
    return ExternalCapture(harness, event, to_storable(text).replace("\r\n", "\n"), **optional)


def _validate_optional(value: object, name: str) -> str:
    """Return an optional field's text, or "" if it is absent or blank. Raise if it is invalid."""
    if value is None:
        return ""
    limit = _MAX_CHARACTERS[name]
    if not isinstance(value, str) or len(value) > limit or _CONTROL.search(value):
        raise usage_error(
            f"`{name}` must be a string of at most {limit} characters, none a control."
        )
    return to_storable(value) if value.strip() else ""
