"""How text becomes terms. Changing any of this needs a new `index.VERSION`."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

_LONGEST_TERM = 65  # bytes; a SHA-256 in hex still fits
_UNSPACED = re.compile(  # Thai, Japanese, Chinese and Korean
    "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f]+"
)
_HUMP = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_MIXED_CASE = re.compile(r"\b\w*[a-z0-9][A-Z]\w*|\b[A-Z]{3,}[a-z]{2}\w*", re.ASCII)
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LANGUAGE = re.compile(r"(?<![\w+])([CcFf])(\+\+|#)(?![\w+])")


def _analyzer(*last: Filter) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in (Filter.remove_long(_LONGEST_TERM), Filter.lowercase(), Filter.ascii_fold(), *last):
        builder = builder.filter(step)
    return builder.build()


# Tool traffic is most of the text, and is matched word for word: stems would double its cost.
WORDS = _analyzer()
STEMS = _analyzer(Filter.stemmer("english"))


def prepare(text: str, *, as_query: bool = False) -> str:
    """Spell out what the tokenizer would lose: `C++`, and words in scripts without spaces."""
    if "++" in text or "#" in text:
        text = _LANGUAGE.sub(lambda m: m[1] + ("sharp" if m[2] == "#" else "plusplus"), text)
    if text.isascii():
        return text

    def pieces(run: re.Match[str]) -> str:
        pairs = [a + b for a, b in zip(run[0], run[0][1:], strict=False)]
        return f" {' '.join((pairs or run[0]) if as_query else [*pairs, *run[0]])} "

    return _UNSPACED.sub(pieces, unicodedata.normalize("NFKC", text))


def with_parts(text: str) -> str:
    """The text, followed by the words inside each of its camelCase names."""
    if not _HUMP.search(text):
        return text
    names = (name for name in _MIXED_CASE.findall(text) if len(name) < _LONGEST_TERM)
    return " ".join([text, *(part for name in names for part in _PART.findall(name))])
