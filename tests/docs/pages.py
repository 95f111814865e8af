"""The README and docs/, as a Markdown renderer sees them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]
NOT_SHELL = {"json", "markdown", "text", "toml", "yaml"}


@dataclass
class Command:
    text: str
    shown: str | None = None  # the output under it, in a `console` block


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.name
        self.text = path.read_text(encoding="utf-8")
        self._tokens = MarkdownIt().enable("table").parse(self.text)
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def fences(self):
        return [token for token in self._tokens if token.type in ("fence", "code_block")]

    def blocks(self):
        """The commands of each shell block."""
        readers = {"sh": _script, "console": _dialogue}
        return [readers[f.info](f.content) for f in self.fences() if f.info in readers]

    def spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    def links(self):
        return [link for t in self._inline if (link := t.attrGet("href") or t.attrGet("src"))]

    def anchors(self):
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        headings = [text.content for start, text in pairs if start.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _script(block):
    commands, is_open = [], False
    for line in filter(str.strip, block.splitlines()):
        if is_open:
            commands[-1].text += f"\n{line}"
        else:
            commands.append(Command(line))
        unquoted = re.sub(r"""'[^']*'|"[^"]*"|(^|\s)#.*""", "", commands[-1].text)
        is_open = bool(re.search(r"""['"]|[|\\&]\s*\Z""", unquoted))
    return commands


def _dialogue(block):
    before, *parts = re.split(r"^\$ ", block, flags=re.MULTILINE)
    assert not before, f"a console block begins with a command: {before}"
    return [Command(*part.split("\n", 1)) for part in parts]


README = Page(PROJECT / "README.md")
PAGES = [README, *map(Page, sorted((PROJECT / "docs").rglob("*.md")))]
