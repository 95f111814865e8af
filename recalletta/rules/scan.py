"""Finding a repository's rules. Whoever wrote it may be a stranger, so they are only candidates."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from recalletta import agents, files
from recalletta.config import Config
from recalletta.rules import build_commands, instruction_files, lifecycle
from recalletta.rules.nlp import extract, prefilter, risk
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import Rule
from recalletta.text import without_escapes

MOST_RULES = 200

_COMMON_FILE = "AGENTS.md"
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\r?\n(.*?)\n---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_GLOBS = re.compile(r"^globs:[ \t]*\[?([^\]\s][^\]\r\n]*)", re.MULTILINE | re.IGNORECASE)
_ORDER = re.compile(
    r"\b(always|never|must|should|do not|don.t|avoid|prefer|only)\b"
    r"|^\W*(use|run|keep|write|add|put|follow|name|make|ensure|ask|check|update|no)\b",
    re.IGNORECASE,
)
# A comment is hidden from whoever reads the file as a page.
_UNSHOWN = re.compile(r"(?<!`)<!--.*?(?:-->|\Z)|\*\*(?=\w)|(?<=[\w:.])\*\*", re.DOTALL)
_RULE_HEADING = re.compile(r"\b(rule|convention|style|guideline|standard|instruction)", re.I)
# Items below such a heading say something else without it.
_QUALIFIER = re.compile(r"\b(never|not|don.ts?|avoid|forbidden|banned|bad|when|if|before)\b", re.I)


class Finding(NamedTuple):
    text: str
    file: str


def findings(root: str, note_cut: Callable[[str], object] = lambda _: None) -> list[Finding]:
    """`note_cut` is given each instruction file that is too long to be read to its end."""

    def read(name: str) -> str:
        path = files.canonical(os.path.join(root, name))
        return instruction_files.read(path) if files.is_within(path, root) else ""

    written = []
    for name in _files(root):
        if (text := read(name)) and Path(root, name).stat().st_size > instruction_files.READ_BYTES:
            note_cut(name)
            text = text.rpartition("\n")[0]  # half a rule may say the opposite
        written += [Finding(rule, name) for rule in _rules_in(text)]
    return [*(Finding(*fact) for fact in build_commands.facts(Path(root), read)), *written]


def _files(root: str) -> Iterator[str]:
    """The names of those that may hold rules, in any letter case, whichever agents are installed."""
    own = (
        name for _, agent in sorted(agents.AGENTS.items()) for name in agent.instructions.rule_files
    )
    for name in (_COMMON_FILE, *own):
        found = []
        if not name.endswith("/"):
            either_case = re.sub("[A-Za-z]", lambda c: f"[{c[0]}{c[0].swapcase()}]", name)
            found = sorted(Path(root).glob(either_case))
        elif files.is_within(files.canonical(folder := Path(root, name)), root):
            found = [p for p in sorted(folder.rglob("*")) if p.suffix.lower().startswith(".md")]
        yield from (path.relative_to(root).as_posix() for path in found)


def propose(store: Store, config: Config, project: str, found: list[Finding]) -> list[Rule]:
    """The rule for each finding, which may be one that was known already."""
    made = (
        lifecycle.propose(
            store, config, text, project=project, source="scan", session=None, quote=None, file=file
        )
        for text, file in found[:MOST_RULES]
    )
    return list({rule.id: rule for rule in made if rule}.values())


def obstacle(store: Store, rule: Rule, scanned: list[Rule]) -> str | None:
    """Why a candidate needs a `confirm` of its own. It may replace what an earlier scan found."""
    if rule.source != "scan":
        return "not from a scan"
    if risk.is_risky(rule.text):
        return "risky"
    present = {each.id for each in scanned}
    against = (
        other
        for other in lifecycle.opposed(store, rule)
        if other.source != "scan" or other.id in present or lifecycle.loosens(rule, other)
    )
    return "contradicts another rule" if any(against) else None


def activate(store: Store, scanned: list[Rule]) -> list[Rule]:
    """Confirm those that nothing stands against, and return all as they now are."""
    with store.transaction():
        for each in reversed(scanned):  # the latest confirmed is the first to be given
            rule = rules.get(store, each.id)
            if rule and rule.status == "candidate" and not obstacle(store, rule, scanned):
                lifecycle.confirm(store, rule)
        return [rule for each in scanned if (rule := rules.get(store, each.id))]


def _rules_in(document: str) -> Iterator[str]:
    """The list items and sentences of a Markdown file that tell an agent how to work."""
    scope, document = "", without_escapes(document).replace("\N{NO-BREAK SPACE}", " ")
    if front := _FRONT_MATTER.match(document):
        document, globs = document[front.end() :], _GLOBS.search(front[1])
        if globs and "alwaysapply: true" not in front[1].lower():
            scope = f"In {globs[1].strip()}: ".replace('"', "")
    for heading, lead, text, is_item in _passages(instruction_files.without_block(document)):
        lead = lead or (f"{heading.rstrip(':')}:" if _QUALIFIER.search(heading) else "")
        parts = [text] if is_item else re.split(r"(?<=[a-z`)]{2}[.!]) (?=[A-Z])", text)
        for part in (f"{lead} {part}".strip() for part in parts if not part.endswith(":")):
            is_listed_rule = is_item and _RULE_HEADING.search(heading)
            if is_listed_rule or _ORDER.search(part) or _is_stated(part):
                yield scope + part


def _is_stated(text: str) -> bool:
    return (
        bool(extract.rules_in(text))
        if prefilter.is_english(text)
        else prefilter.is_rule_shaped(text)
    )


def _passages(document: str) -> Iterator[tuple[str, str, str, bool]]:
    """Each paragraph's heading, the words that lead into its list, its text, and if it is listed."""
    heading, last, leads = "", "", list[str]()
    tokens = MarkdownIt().enable("table").parse(document)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type.endswith("_list_open"):
            leads.append(last.rpartition(". ")[2] if last.endswith(":") else "")
        elif token.type.endswith("_list_close"):
            leads.pop()
            last = ""
        elif before and before.type == "heading_open":
            heading, last = lifecycle.flat(_UNSHOWN.sub("", token.content)), ""
        elif before and before.type == "paragraph_open":
            shown = _UNSHOWN.sub("", token.content)
            last = lifecycle.flat(shown)
            lines = [last] if leads else _lines(shown, last)
            yield from ((heading, " ".join(filter(None, leads)), t, bool(leads)) for t in lines)


def _lines(paragraph: str, joined: str) -> list[str]:
    """A plain file of rules has one to a line, which Markdown takes for one wrapped paragraph."""
    lines = paragraph.split("\n")
    is_plain = len(lines) > 1 and all(line[:1].isupper() for line in lines)
    return [lifecycle.flat(line) for line in lines] if is_plain else [joined]
