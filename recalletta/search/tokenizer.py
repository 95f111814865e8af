"""Turns text into search terms: tokenising, folding accents, stemming and splitting camelCase.

Changing any of this needs a new `index.VERSION`.
"""

import re
import unicodedata
from itertools import filterfalse

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

_MAX_TERM_BYTES = 65  # a SHA-256 in hex still fits
_ASCII = bytes(range(128))
_UNSPACED = re.compile(  # Thai, Japanese, Chinese and Korean
    "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f]+"
)
_MIXED_CASE = re.compile(r"\b\w*[a-z0-9][A-Z]\w*|\b[A-Z]{3,}[a-z]{2}\w*", re.ASCII)
# A capital that every such name has. Searching for it is several times quicker.
_INNER_CAPITAL = re.compile(r"[A-Z](?:(?<=[a-z0-9][A-Z])|[A-Z]{2}[a-z]{2})")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# Each begins with its signs, which the regex engine finds far faster than a look-behind.
_PLUS_PLUS = re.compile(r"\+\+(?<=(?<![\w+])[CcFf]\+\+)(?![\w+])")
_SHARP = re.compile(r"#(?<=(?<![\w+])[CcFf]#)(?![\w+])")
# Accents that the index's own folding, which is for Latin letters, would leave.
UNACCENTED = dict(zip("İёЁάέήίϊΐόύϋΰώςΆΈΉΊΪΌΎΫΏ", "IеЕαεηιιιουυυωσΑΕΗΙΙΟΥΥΩ", strict=True))
_ACCENTED = re.compile(f"[{''.join(UNACCENTED)}]")


def _build_analyzer(*last: Filter) -> TextAnalyzer:
    """Return an analyzer that splits into lower-case, unaccented words, then applies these filters."""
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in (
        Filter.remove_long(_MAX_TERM_BYTES),
        Filter.lowercase(),
        Filter.ascii_fold(),
        *last,
    ):
        builder = builder.filter(step)
    return builder.build()


# Tool traffic is most of the text, and is matched word for word: stems would double its cost.
WORDS = _build_analyzer()
STEMS = _build_analyzer(Filter.stemmer("english"))


def prepare_text(text: str, *, as_query: bool = False) -> str:
    """Rewrite what the analyzers would lose: `C++`, `C#`, and words in scripts without spaces.

    `C++` becomes `Cplusplus`. Chinese and the like become pairs of characters and, unless
    `as_query`, single ones too. Other text is put in NFKC, without Greek or Cyrillic accents.
    """
    if "++" in text:
        text = _PLUS_PLUS.sub("plusplus", text)
    if "#" in text:
        text = _SHARP.sub("sharp", text)
    if text.isascii():
        return text

    def to_bigrams(run: re.Match[str]) -> str:
        """Return a run of characters from a script without spaces as space-separated terms."""
        pairs = [a + b for a, b in zip(run[0], run[0][1:], strict=False)]
        # The index has pairs and single characters. A query uses pairs, if it has any.
        if as_query and pairs:
            return f" {' '.join(pairs)} "
        return f" {' '.join([*pairs, *run[0]])} "

    if not unicodedata.is_normalized("NFKC", text):  # most lines of a long output are ASCII
        text = "\n".join(unicodedata.normalize("NFKC", line) for line in text.split("\n"))
    # The patterns are slow, so first try them on the few characters that can match.
    rare = text.encode(errors="ignore").translate(None, _ASCII).decode()
    if _ACCENTED.search(rare):
        text = _ACCENTED.sub(lambda letter: UNACCENTED[letter[0]], text)
    return _UNSPACED.sub(to_bigrams, text) if _UNSPACED.search(rare) else text


def append_camel_case_parts(text: str) -> str:
    """Return the text, followed by the words inside each of its camelCase names."""
    if not _INNER_CAPITAL.search(text):
        return text
    names = _MIXED_CASE.findall(" ".join(filterfalse(str.islower, text.split())))
    return " ".join([text, *_PART.findall(" ".join(n for n in names if len(n) < _MAX_TERM_BYTES))])
