"""Checks that titles say what their sessions were about.

A title is empty of meaning if it opens like a notice, a wrapper or a preamble, or if it has fewer
than two telling words. A slash command's name, a number and the filler below are not telling, and
a URL is one word. So "/model opus", "hi" and "commit this" are empty, and "fix tests" is not.
"""

import re

from tests.benchmarks.audit.report import Report
from tests.benchmarks.audit.stored import Stored

_CHECK = "Titles: under 2% empty of meaning"
_PREAMBLE = re.compile(
    r"<[\w-]+[ >]|\[Request interrupted|Implement the following plan|A previous agent produced"
    r"|This session is being continued|Operation stopped by hook|Caveat:|Tool loaded"
    r"|Base directory for|[# ]*(AGENTS\.md instructions|Context from my IDE|Files mentioned by)"
    r"|(/[\w:-]+ )?(Let me|I'll|I will) "  # how an agent opens its reply
)
_FILLER = """
    a about again ahead all also an and any are as at be but by can continue could did do does for
    from go going good got great had has have hello help here hey hi how i if in is it its just keep
    let lets ll look me morning my need next no not now of ok okay on one or our out please pls re
    redacted session should so some sure take thank thanks that the them then there these they
    thing this those to untitled up us ve want was we what will with would yeah yes you your
"""
_FILLER_WORDS = frozenset(_FILLER.split())


def is_empty_of_meaning(title: str) -> bool:
    """Return whether a title says nothing about its session, by the rule above."""
    if _PREAMBLE.match(title):
        return True
    text = re.sub(r"https?://\S+", "url", re.sub(r"\A\s*/[\w:-]+(?!\S)", "", title))
    # Chinese and Japanese have no spaces, so two of their characters count as a word.
    words = re.findall(r"[\u3040-\u9fff]{2}|[^\W\d_]{2,}", text.lower())
    return len(set(words) - _FILLER_WORDS) < 2


def check_titles(stored: Stored, report: Report) -> None:
    """Report the titles that are empty of meaning."""
    report.allowed_shares[_CHECK] = 0.02
    for session in stored.sessions.values():
        report.checked[_CHECK] += 1
        if is_empty_of_meaning(title := session.get("title", "")):
            report.add_fault(_CHECK, "empty of meaning", session["session_id"], repr(title))
