"""Our regular expressions mean the same on every Python that we support."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_a_group_with_a_possessive_quantifier_is_atomic():
    """Before Python 3.11.5, `(?:X)*+` keeps what a failed X has read. `(?>X)*+` gives it back."""
    found = 0
    for path in [*PROJECT.glob("recalletta/**/*.py"), *PROJECT.glob("service/**/*.py")]:
        source = path.read_text(encoding="utf-8")
        found += (possessive := len(POSSESSIVE_GROUP.findall(source)))
        assert source.count("(?>") >= possessive, path
    assert found
