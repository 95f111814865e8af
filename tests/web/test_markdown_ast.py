"""Text becomes plain data, in which nothing can act."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.web import markdown_ast

PIECES = [
    "[a](",
    "![a](",
    "javascript:x",
    "https://a.example",
    ")",
    "<b>",
    "<",
    ">",
    "*",
    "`",
    "```js\n",
]
PIECES += [
    "\n",
    "|a|\n|-|\n",
    "1. ",
    "> ",
    "# ",
    " ",
    "&lt;",
    "data:image/png;base64,A",
    "//a",
    "é",
]


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2:])


def words(nodes):
    return "".join(node if isinstance(node, str) else words(node[2:]) for node in nodes)


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_markdown_gives_no_image_and_only_links_to_the_web(text):
    for tag, attributes, *_ in elements(markdown_ast.parse_markdown(text)):
        assert tag not in ("img", "b") and set(attributes) <= {"href", "kind", "start"}
        assert attributes.get("href", "https://").startswith("https://")


def test_html_stays_the_text_that_it_is():
    text = '<script>alert(1)</script> <img src=x onerror="alert(1)">'
    assert markdown_ast.parse_markdown(text) == [["p", {}, text]]


@pytest.mark.parametrize("text", ["*a " * 3000 + "b" + " a*" * 3000, ">" * 9000, "[" * 9000])
def test_deep_nesting_is_flattened(text):
    assert json.loads(json.dumps(tree := markdown_ast.parse_markdown(text))) == tree


@given(st.text("def (x):\n\t'#1", max_size=60), st.sampled_from(["py", "TS", "sh", "none", "../x"]))
def test_highlighting_and_marking_change_no_character(text, language):
    assert (
        words(
            markdown_ast.mark_matches(
                [markdown_ast.highlight_code(text, language)], markdown_ast.compile_query("def")
            )
        )
        == text
    )


def test_code_is_highlighted_by_name_or_extension():
    for language in ("python", "py"):
        assert ["span", {"kind": "keyword"}, "return"] in markdown_ast.highlight_code(
            "return 1", language
        )
