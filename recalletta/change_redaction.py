"""Applies a redactor to each text field of a change. Clients and the service share this."""

import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from recalletta.model import (
    MAX_MODEL_LENGTH,
    Change,
    Entry,
    Mail,
    Message,
    Project,
    Rule,
    Session,
    Version,
)
from recalletta.sync_conflicts import distinct_quotes
from recalletta.text import to_printable, to_storable

Redact = Callable[[str], str]
C = TypeVar("C", bound=Change)

_MAX_PATH_STEM = 200
_RULE_LINE = re.compile(r"^(- |)(\w)(.*)", re.MULTILINE)


def redact_change(change: C, redact: Redact) -> C:
    """Return a copy of the change with its text redacted and fit to store, in a normal form.

    Unordered lists are sorted, a retracted message is emptied, and a rule's text becomes one line.
    Kinds with no free text are returned as they are.
    """
    return cast(C, _clean_text_fields(change, lambda text: redact(to_storable(text))))


def _clean_text_fields(change: Change, clean: Redact) -> Change:
    """Return the change with `clean` applied to each text field, and its unordered lists sorted.

    It also empties a retracted message, puts a rule's text on one line, and drops a project's or
    rule's reference to itself.
    """
    match change:
        case Project():
            return replace(
                change,
                name=clean(change.name),
                aliases=sorted({*map(clean, change.aliases)}),
                merged_into=None if change.merged_into == change.id else change.merged_into,
            )
        case Session():
            return replace(
                change,
                cwd=clean(change.cwd),
                title=clean(change.title),
                branch=change.branch and clean(change.branch),
                commit=change.commit and clean(change.commit),
                tags=[*map(clean, change.tags)],
                usage=[replace(u, model=clean_model_name(u.model, clean)) for u in change.usage],
            )
        case Message(retracted=True):
            return replace(change, text="", tool=None, files=[])
        case Message():
            tool = change.tool and clean(change.tool)
            files = [*map(clean, change.files)]
            return replace(change, text=clean(change.text), tool=tool, files=files)
        case Rule():
            return replace(
                change,
                text=redact_rules(" ".join(to_printable(clean(change.text)).split()), clean),
                source=clean(change.source),
                author=change.author and to_storable(change.author),
                file=change.file and clean(change.file),
                evidence=distinct_quotes(replace(q, text=clean(q.text)) for q in change.evidence),
                overrides=sorted({*change.overrides} - {change.id}),
            )
        case Entry():
            return replace(change, path=redact_entry_path(change.path, clean))
        case Version():
            return replace(change, text=clean(change.text), parents=sorted({*change.parents}))
        case Mail():
            agent = change.agent and clean(change.agent)
            return replace(change, text=clean(change.text), agent=agent)
    return change


def clean_model_name(name: str, redact: Redact) -> str:
    """Return a model's name redacted, on one line, and no longer than a change may hold."""
    return " ".join(to_printable(redact(name)).split())[:MAX_MODEL_LENGTH]


def redact_entry_path(path: str, redact: Redact) -> str:
    """Return a knowledge base entry's path with its secrets redacted, and still a valid path.

    The colon of a `[REDACTED:label]` mark becomes a dash, and a path that grew too long is cut.
    """
    if (clean := redact(path)) == path:
        return path
    return clean.replace(":", "-").removesuffix(".md")[:_MAX_PATH_STEM].rstrip("/") + ".md"


def redact_json(value: Any, redact: Redact, name: str = "") -> Any:
    """Return a JSON value with every key and string redacted, for a change of an unknown kind.

    `name` is the value's key, which may be what marks it as a secret.
    """
    match value:
        case dict():
            return {redact(key): redact_json(item, redact, key) for key, item in value.items()}
        case list():
            return [redact_json(item, redact, name) for item in value]
        case str():  # only its name shows that the value of "password" is a secret
            label = f'"{name}": "'
            clean = redact(value)
            pair = redact(f'{label}{clean}"')
            return pair[len(label) :].removesuffix('"') if pair.startswith(label) else clean
    return value


def redact_rules(text: str, clean: Redact) -> str:
    """Return a rule, or a text that lists rules, redacted also as it was typed.

    A learned rule gets a capital letter, which would hide its first word from a pattern.
    """

    def redact_line(line: re.Match[str]) -> str:
        """Return a line redacted, if it holds a secret when it starts in lower case."""
        typed = line[2].lower() + line[3]
        return line[1] + cleaned if (cleaned := clean(typed)) != typed else line[0]

    return _RULE_LINE.sub(redact_line, clean(text))
