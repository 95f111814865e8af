"""Finds rules in a repository's files. A stranger may have written them, so all are candidates."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from recalletta import files
from recalletta.config import Config
from recalletta.rules import build_commands, conflicts, instruction_files, lifecycle
from recalletta.rules.build_commands import UsedCommand
from recalletta.rules.nlp import extract, prefilter, risk
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.text import strip_terminal_escapes

MAX_RULES = 200

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\r?\n(.*?)\n---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_GLOBS = re.compile(r"^globs:[ \t]*\[?([^\]\s][^\]\r\n]*)", re.MULTILINE | re.IGNORECASE)
_ORDER = re.compile(
    r"\b(always|never|must|should|do not|don.t|avoid|prefer|only)\b"
    r"|^\W*(use|run|keep|write|add|put|follow|name|make|ensure|ask|check|update|no)\b",
    re.IGNORECASE,
)
# HTML comments and bold marks, which a reader of the rendered page does not see.
_HIDDEN_MARKUP = re.compile(r"(?<!`)<!--.*?(?:-->|\Z)|\*\*(?=\w)|(?<=[\w:.])\*\*", re.DOTALL)
_RULE_HEADING = re.compile(r"\b(rule|convention|style|guideline|standard|instruction)", re.I)
# A heading such as "Never" or "Before a release" is part of the meaning of each item below it.
_QUALIFIER = re.compile(r"\b(never|not|don.ts?|avoid|forbidden|banned|bad|when|if|before)\b", re.I)


class ScannedRule(NamedTuple):
    """A rule's text, and the file of the repository or the session in which it was found."""

    text: str
    file: str | None
    session: str | None = None
    is_guess: bool = False  # a build file implies it


def find_rules(
    root: str, on_truncated: Callable[[str], object] = lambda _: None
) -> list[ScannedRule]:
    """Return the rules that a repository's build files imply and its instruction files state.

    `on_truncated` is called with the name of each file that is too long to be read to its end.
    """

    def read(name: str) -> str:
        """Return the text of a file, or "" if it is unreadable or links outside the repository."""
        path = files.canonical(os.path.join(root, name))
        return instruction_files.read(path) if files.is_within(path, root) else ""

    written = []
    for name in instruction_files.list_names(root):
        if (text := read(name)) and Path(root, name).stat().st_size > instruction_files.READ_BYTES:
            on_truncated(name)
            text = text.rpartition("\n")[0]  # half a rule may say the opposite
        written += [ScannedRule(rule, name) for rule in _extract_markdown_rules(text)]
    return [
        *(
            ScannedRule(text, file, is_guess=True)
            for text, file in build_commands.infer_rules(Path(root), read)
        ),
        *written,
    ]


def prefer_used_commands(
    found: list[ScannedRule], used: Sequence[UsedCommand]
) -> list[ScannedRule]:
    """Return rules for the commands that passed in the project's sessions, then the `found` rules
    without the guesses that those commands replace.

    Only a command for the whole project replaces a guess, and none replaces a written instruction.
    """
    replaced = tuple(
        build_commands.JOB_RULES[each.job].partition("{")[0] for each in used if not each.folder
    )
    return [
        *(ScannedRule(each.rule, None, each.session) for each in used),
        *(rule for rule in found if not (rule.is_guess and rule.text.startswith(replaced))),
    ]


def propose(store: Store, config: Config, project: str, found: list[ScannedRule]) -> list[RuleRow]:
    """Store the first 200 scanned texts as candidates, and return their rules, which may have
    existed before.
    """
    made = (
        lifecycle.propose(
            store,
            config,
            text,
            project=project,
            source="scan",
            session=session,
            quote=None,
            file=file,
        )
        for text, file, session, _ in found[:MAX_RULES]
    )
    return list({rule.id: rule for rule in made if rule}.values())


def get_activation_obstacle(store: Store, rule: RuleRow, scanned: list[RuleRow]) -> str | None:
    """Return why a scanned candidate needs its own `confirm`, or None if a scan may activate it.

    It may replace a rule that only an earlier scan found, unless that weakens a safety rule.
    """
    if rule.source != "scan":
        return "not from a scan"
    if risk.is_risky(rule.text):
        return "risky"
    present = {each.id for each in scanned}
    against = (
        other
        for other in conflicts.find_opposites(store, rule)
        if other.source != "scan" or other.id in present or conflicts.weakens_safety(rule, other)
    )
    return "contradicts another rule" if any(against) else None


def activate(store: Store, scanned: list[RuleRow]) -> list[RuleRow]:
    """Confirm the scanned candidates that have no obstacle, and return all the rules, updated."""
    with store.transaction():
        for each in reversed(scanned):  # the last to be confirmed is injected first
            rule = rules.get(store, each.id)
            if (
                rule
                and rule.status == "candidate"
                and not get_activation_obstacle(store, rule, scanned)
            ):
                lifecycle.confirm(store, rule)
        return [rule for each in scanned if (rule := rules.get(store, each.id))]


def _extract_markdown_rules(document: str) -> Iterator[str]:
    """Yield the list items and sentences of a Markdown file that tell an agent how to work."""
    document = strip_terminal_escapes(document).replace("\N{NO-BREAK SPACE}", " ")
    scope = ""
    if front := _FRONT_MATTER.match(document):
        document = document[front.end() :]
        globs = _GLOBS.search(front[1])
        if globs and "alwaysapply: true" not in front[1].lower():
            scope = f"In {globs[1].strip()}: ".replace('"', "")
    for heading, lead, text, is_item in _iter_passages(instruction_files.strip_block(document)):
        lead = lead or (f"{heading.rstrip(':')}:" if _QUALIFIER.search(heading) else "")
        parts = [text] if is_item else re.split(r"(?<=[a-z`)]{2}[.!]) (?=[A-Z])", text)
        for part in (f"{lead} {part}".strip() for part in parts if not part.endswith(":")):
            is_listed_rule = is_item and _RULE_HEADING.search(heading)
            if is_listed_rule or _ORDER.search(part) or _states_rule(part):
                yield scope + part


def _states_rule(text: str) -> bool:
    """Return whether a sentence states a rule: by the extractor for English, else by keywords."""
    if prefilter.is_english(text):
        return bool(extract.extract_rules(text))
    return prefilter.may_hold_rule(text)


def _iter_passages(document: str) -> Iterator[tuple[str, str, str, bool]]:
    """Yield (heading, introduction of its list, text, is a list item) for each Markdown paragraph."""
    heading = last = ""
    leads: list[str] = []  # the introduction of each open list
    tokens = MarkdownIt().enable("table").parse(document)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type.endswith("_list_open"):
            leads.append(last.rpartition(". ")[2] if last.endswith(":") else "")
        elif token.type.endswith("_list_close"):
            leads.pop()
            last = ""
        elif before and before.type == "heading_open":
            heading = lifecycle.flatten(_HIDDEN_MARKUP.sub("", token.content))
            last = ""
        elif before and before.type == "paragraph_open":
            shown = _HIDDEN_MARKUP.sub("", token.content)
            last = lifecycle.flatten(shown)
            lines = [last] if leads else _split_plain_lines(shown, last)
            yield from ((heading, " ".join(filter(None, leads)), t, bool(leads)) for t in lines)


def _split_plain_lines(paragraph: str, joined: str) -> list[str]:
    """Return a paragraph's lines if each starts with a capital, and otherwise only `joined`.

    A plain file has one rule on each line, which Markdown reads as one wrapped paragraph.
    """
    lines = paragraph.split("\n")
    is_plain = len(lines) > 1 and all(line[:1].isupper() for line in lines)
    return [lifecycle.flatten(line) for line in lines] if is_plain else [joined]
