"""Text as a tree of plain data, from which the page builds its nodes. No HTML is ever made.

A node is a string, or `[tag, attributes, *nodes]`.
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

_DEEPEST = 24
_MOST_HIGHLIGHTED = 20_000  # characters; some lexers are quadratic
_LONGEST_LINE = 600
_WEB_LINK = re.compile(r"https?://[^\s/]\S*\Z", re.IGNORECASE)
_LANGUAGES = """bash c clojure console cpp csharp css dart diff docker elixir erlang go graphql haskell
    html ini java javascript json jsx kotlin lua make nix objective-c php powershell protobuf python
    r ruby rust scala scss sql swift terraform toml tsx typescript xml yaml zig""".split()  # noqa: SIM905
_CLASSES = (  # the first that fits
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


def markdown(text: str, *, keeps_lines: bool = True) -> list[Node]:
    """In a conversation, a new line is meant. In a document, it is only where the editor wrapped."""
    root: list[Node] = []
    _grow([root], _parser.parse(text), keeps_lines)
    return root


def _grow(open_nodes: list[list[Any]], tokens: Sequence[Token], keeps_lines: bool) -> None:
    for token in tokens:
        if token.hidden:
            continue
        if token.nesting < 0:
            open_nodes.pop()
        elif token.type == "inline":
            _grow(open_nodes, token.children or [], keeps_lines)
        elif token.type == "softbreak" and not keeps_lines:
            open_nodes[-1].append(" ")
        elif token.nesting == 0:
            open_nodes[-1].append(_leaf(token))
        elif len(open_nodes) > _DEEPEST:
            open_nodes.append(open_nodes[-1])
        else:
            open_nodes[-1].append(node := _branch(token))
            open_nodes.append(node)


def _branch(token: Token) -> list[Any]:
    if token.tag == "a":
        return _link(str(token.attrs["href"]))
    return [token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}]


def _link(address: str) -> list[Any]:
    return ["a", {"href": address}] if _WEB_LINK.match(address) else ["span", {}]


def _leaf(token: Token) -> Node:
    match token.type:
        case "fence" | "code_block":
            return code(token.content.removesuffix("\n"), "".join(token.info.split()[:1]))
        case "code_inline":
            return ["code", {}, token.content]
        case "softbreak" | "hardbreak":
            return ["br", {}]
        case "hr":
            return ["hr", {}]
        case "image":  # loading it would tell its host what is being read
            return [
                *_link(str(token.attrs["src"])),
                f"[image: {token.content or 'no description'}]",
            ]
        case _:
            return token.content


def code(text: str, language: str = "") -> Node:
    """`language` is a name or a file's extension."""
    lexer = _lexer(name) if (name := _names().get(language.lower())) else None
    if (
        not lexer
        or len(text) > _MOST_HIGHLIGHTED
        or max(map(len, text.split("\n"))) > _LONGEST_LINE
    ):
        return ["pre", {}, text]
    runs = groupby(lexer.get_tokens(text), key=lambda token: _class(token[0]))
    pieces = ((kind, "".join(part for _, part in run)) for kind, run in runs)
    return ["pre", {}, *(["span", {"kind": kind}, part] if kind else part for kind, part in pieces)]


@cache
def _names() -> dict[str, str]:
    known = [(names, files) for _, names, files, _ in get_all_lexers(plugins=False)]
    known = [(names, files) for names, files in known if set(names) & set(_LANGUAGES)]
    by_file = {
        file.removeprefix("*.").lower(): names[0] for names, files in known for file in files
    }
    return by_file | {name: names[0] for names, _ in known for name in names}


@cache
def _lexer(name: str) -> Lexer:
    return find_lexer_class_by_name(name)(stripnl=False, ensurenl=False)


@cache
def _class(kind: Any) -> str:
    return next((name for parent, name in _CLASSES if kind in parent), "")


def wanted(query: str) -> re.Pattern[str] | None:
    found = snippets.pattern(query_parser.read(query)) if query.strip() else None
    return found if found and found.pattern else None


def marked(nodes: Sequence[Node], words: re.Pattern[str] | None) -> list[Node]:
    return [new for node in nodes for new in _marked(node, words)] if words else [*nodes]


def _marked(node: Node, words: re.Pattern[str]) -> Iterator[Node]:
    if isinstance(node, str):
        pieces = snippets.highlight(node, words)
        yield from (["mark", {}, text] if is_match else text for text, is_match in pieces if text)
    else:
        yield [*node[:2], *marked(node[2:], words)]
