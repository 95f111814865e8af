"""Cleans and shortens text so that it is safe to store, print and inject.

A block is the `<recalletta>…</recalletta>` text that is injected into an agent.
"""

import re

OPEN_TAG = "<recalletta>"
CLOSE_TAG = "</recalletta>"

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_OUR_TAG = re.compile(r"<(?=\s*/?\s*recalletta)", re.IGNORECASE)
_ESCAPED_TAG = re.compile(r"(?:\\u003[cC]|<)\\?(/?)recalletta(?:\\u003[eE]|>)")
# On a line of its own, perhaps behind a line number or inside a JSON string.
_LONE_OPEN = re.compile(r'(?:^[\d \t:→-]*|(?<="))<recalletta>(?=\r?\n|\\n)', re.MULTILINE)
_LONE_CLOSE = re.compile(r"(?:^[\d \t:→-]*|\\n)</recalletta>", re.MULTILINE)
_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/=]{256,}")


def to_storable(text: str) -> str:
    """Return the text with U+FFFD for NUL and lone surrogates, which databases and encoders refuse."""
    if "\0" not in text and (text.isascii() or _is_encodable(text)):
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def _is_encodable(text: str) -> bool:
    """Return whether a text has no lone surrogate. Encoding tells far sooner than a search."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def to_printable(text: str) -> str:
    """Return the text without terminal escapes and control characters, except newlines and tabs."""
    return _CONTROL.sub("", strip_terminal_escapes(text))


def strip_terminal_escapes(text: str) -> str:
    """Return the text without terminal escape sequences, such as colours."""
    return _TERMINAL_ESCAPE.sub("", text) if "\x1b" in text else text


def strip_data_urls(text: str) -> str:
    """Return the text with the content of long base64 data URLs replaced by `[omitted]`."""
    return _DATA_URL.sub(";base64,[omitted]", text) if ";base64," in text else text


def strip_between(text: str, opening: str, closing: str) -> str:
    """Return the text without each complete `opening … closing` span, using the nearest opening."""
    if closing not in text:
        return text
    *closed, rest = text.split(closing)
    parts = (part.rpartition(opening)[0] if opening in part else part + closing for part in closed)
    return "".join(parts) + rest


def strip_injected(text: str) -> str:
    """Return the text without the `<recalletta>` blocks that were injected into it.

    Call this before cutting at an agent's own markers. Mail in a block may have those too, and
    would then pass for the user's words.
    """
    return strip_between(text, OPEN_TAG, CLOSE_TAG)


def strip_multiline_blocks(text: str) -> str:
    """Return the text without `<recalletta>` blocks whose tags are on lines of their own.

    This is for text that someone saves on purpose, where a mere mention of the tags must stay.
    """
    return strip_between(text, f"{OPEN_TAG}\n", f"\n{CLOSE_TAG}")


def strip_injected_from_output(text: str) -> str:
    """Return a tool's output without `<recalletta>` blocks, even if cut short or escaped as JSON."""
    if "recalletta" not in text:
        return text
    text = strip_injected(_ESCAPED_TAG.sub(r"<\1recalletta>", text))
    if ends := list(_LONE_CLOSE.finditer(text)):
        text = text[ends[-1].end() :]
    return _LONE_OPEN.split(text, maxsplit=1)[0]


def strip_noise(text: str) -> str:
    """Return the text without terminal escapes, base64 data and injected `<recalletta>` blocks."""
    return strip_injected(strip_data_urls(strip_terminal_escapes(text)))


def strip_elements(text: str, tags: tuple[str, ...]) -> str:
    """Return the text without each complete `<tag> … </tag>` element of these tags."""
    for tag in tags:
        text = strip_between(text, f"<{tag}>", f"</{tag}>")
    return text


def one_line(text: str, limit: int) -> str:
    """Return the start of the text as one printable line of at most `limit` characters.

    White space is collapsed. A longer text is cut, between words if possible, and ends in `…`.
    """
    line = " ".join(to_printable(text.lstrip()[: limit * 8]).split())
    if len(line) <= limit:
        return line
    cut = line[: limit - 1]
    words = cut.rpartition(" ")[0]
    return (words if len(words) > limit * 0.7 else cut) + "…"


def truncate_middle(text: str, limit: int) -> str:
    """Return the text, with its middle replaced by a notice if it is over `limit` characters.

    Redact before cutting, since half of a secret is not recognised.
    """
    if len(text) <= limit:
        return text
    half = (limit - 50) // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half} characters omitted …]\n{text[-half:]}"


def split_into_chunks(text: str, size: int, separators: tuple[str, ...]) -> list[str]:
    """Split a text into chunks of at most `size` characters, losing nothing.

    `separators` are in order of preference. Each chunk ends at the last occurrence of the best one
    in its second half, or at `size` if there is none.
    """
    found = []
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(gap, start + size // 2, start + size) + 1 for gap in separators)
        end = next(filter(None, cuts), start + size)
        found.append(text[start:end])
        start = end
    return [*found, text[start:]]


def escape_block_tags(text: str) -> str:
    """Return the text with `<recalletta>` tags escaped, so that it cannot open or close a block."""
    return _OUR_TAG.sub("&lt;", text)


def wrap_in_block(body: str) -> str:
    """Wrap text for an agent in a `<recalletta>` block, which ingest never stores again.

    Any such tags inside the text are escaped.
    """
    return f"{OPEN_TAG}\n{escape_block_tags(body)}\n{CLOSE_TAG}"


def join_blocks(*blocks: str) -> str:
    """Join `<recalletta>` blocks into one, with a blank line between their bodies."""
    return "".join(blocks).replace(CLOSE_TAG + OPEN_TAG, "")


def plural(count: int, noun: str, nouns: str = "") -> str:
    """Return a count with its noun: "1 rule", "1,200 rules". `nouns` is an irregular plural."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {nouns or noun + 's'}"
