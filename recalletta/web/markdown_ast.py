"""Markdown and code as a tree of plain data, from which the page builds its nodes.

A node is a string, or `[tag, attributes, *nodes]`. No HTML is ever made.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import token as kinds
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, get_all_lexers

from recalletta.search import query_parser, snippets

Node = str | list[Any]

_MAX_DEPTH = 24
_MAX_HIGHLIGHTED = 20_000  # characters; some lexers are quadratic
_MAX_LINE_LENGTH = 600
_WEB_LINK = re.compile(r"https?://[^\s/]\S*\Z", re.IGNORECASE)
_LANGUAGES = """bash c clojure console cpp csharp css dart diff docker elixir erlang go graphql haskell
    html ini java javascript json jsx kotlin lua make nix objective-c php powershell protobuf python
    r ruby rust scala scss sql swift terraform toml tsx typescript xml yaml zig""".split()  # noqa: SIM905
_CLASSES = (  # the first match is used
    (kinds.Comment, "comment"),
    (kinds.Keyword.Type, "type"),
    (kinds.Keyword, "keyword"),
    (kinds.Operator.Word, "keyword"),
    (kinds.String, "string"),
    (kinds.Number, "number"),
    (kinds.Name.Function, "name"),
    (kinds.Name.Decorator, "name"),
    (kinds.Name.Tag, "name"),
    (kinds.Name.Class, "type"),
    (kinds.Name.Builtin, "type"),
    (kinds.Generic.Inserted, "added"),
    (kinds.Generic.Deleted, "removed"),
    (kinds.Generic.Subheading, "comment"),
    (kinds.Generic.Prompt, "comment"),
)

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def parse_markdown(text: str, *, keeps_lines: bool = True) -> list[Node]:
    """Parse Markdown into nodes. With `keeps_lines`, every newline becomes a line break.

    In a conversation a newline is meant, while in a document it is only where the editor wrapped.
    """
    root: list[Node] = []
    _append_tokens([root], _parser.parse(text), keeps_lines)
    return root


def _append_tokens(open_nodes: list[list[Any]], tokens: Sequence[Token], keeps_lines: bool) -> None:
    """Add Markdown tokens to the tree, below the last of `open_nodes`. Very deep nesting is
    flattened.
    """
    for token in tokens:
        if token.hidden:
            continue
        if token.nesting < 0:
            open_nodes.pop()
        elif token.type == "inline":
            _append_tokens(open_nodes, token.children or [], keeps_lines)
        elif token.type == "softbreak" and not keeps_lines:
            open_nodes[-1].append(" ")
        elif token.nesting == 0:
            open_nodes[-1].append(_make_leaf(token))
        elif len(open_nodes) > _MAX_DEPTH:
            open_nodes.append(open_nodes[-1])
        else:
            node = _make_container(token)
            open_nodes[-1].append(node)
            open_nodes.append(node)


def _make_container(token: Token) -> list[Any]:
    """Return the childless node for a token that opens an element. A non-web link becomes a span."""
    if token.tag == "a":
        return _make_link(str(token.attrs["href"]))
    return [token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}]


def _make_link(address: str) -> list[Any]:
    """Return an empty link node for a web address, or a plain span for any other address."""
    return ["a", {"href": address}] if _WEB_LINK.match(address) else ["span", {}]


def _make_leaf(token: Token) -> Node:
    """Return the node for a token without children. An image becomes a link, and is not loaded."""
    match token.type:
        case "fence" | "code_block":
            return highlight_code(token.content.removesuffix("\n"), "".join(token.info.split()[:1]))
        case "code_inline":
            return ["code", {}, token.content]
        case "softbreak" | "hardbreak":
            return ["br", {}]
        case "hr":
            return ["hr", {}]
        case "image":  # loading it would tell its host what is being read
            return [
                *_make_link(str(token.attrs["src"])),
                f"[image: {token.content or 'no description'}]",
            ]
        case _:
            return token.content


def highlight_code(text: str, language: str = "") -> Node:
    """Return a `pre` node, highlighted if the language is known and the text is not too long.

    `language` is a name or a file's extension.
    """
    name = _get_lexer_names().get(language.lower())
    lexer = _get_lexer(name) if name else None
    if (
        not lexer
        or len(text) > _MAX_HIGHLIGHTED
        or max(map(len, text.split("\n"))) > _MAX_LINE_LENGTH
    ):
        return ["pre", {}, text]
    runs = groupby(lexer.get_tokens(text), key=lambda token: _get_css_class(token[0]))
    pieces = ((kind, "".join(part for _, part in run)) for kind, run in runs)
    return ["pre", {}, *(["span", {"kind": kind}, part] if kind else part for kind, part in pieces)]


@cache
def _get_lexer_names() -> dict[str, str]:
    """Map each supported language's names and file extensions to the name of its lexer."""
    known = [(names, files) for _, names, files, _ in get_all_lexers(plugins=False)]
    known = [(names, files) for names, files in known if set(names) & set(_LANGUAGES)]
    by_file = {
        file.removeprefix("*.").lower(): names[0] for names, files in known for file in files
    }
    return by_file | {name: names[0] for names, _ in known for name in names}


@cache
def _get_lexer(name: str) -> Lexer:
    """Return a cached Pygments lexer that leaves newlines as they are."""
    return find_lexer_class_by_name(name)(stripnl=False, ensurenl=False)


@cache
def _get_css_class(kind: Any) -> str:
    """Return the page's style class for a Pygments token type, or "" for plain text."""
    return next((name for parent, name in _CLASSES if kind in parent), "")


def compile_query(query: str) -> re.Pattern[str] | None:
    """Return a pattern that matches a query's words, or None if it has none."""
    found = snippets.match_pattern(query_parser.parse_query(query)) if query.strip() else None
    return found if found and found.pattern else None


def mark_matches(nodes: Sequence[Node], pattern: re.Pattern[str] | None) -> list[Node]:
    """Return the nodes with every match of the pattern wrapped in a `mark` node."""
    return [new for node in nodes for new in _mark_node(node, pattern)] if pattern else [*nodes]


def _mark_node(node: Node, pattern: re.Pattern[str]) -> Iterator[Node]:
    """Yield the nodes that replace one node when the pattern's matches in it are marked."""
    if isinstance(node, str):
        pieces = snippets.highlight(node, pattern)
        yield from (["mark", {}, text] if is_match else text for text, is_match in pieces if text)
    else:
        yield [*node[:2], *mark_matches(node[2:], pattern)]
