"""Finds the lines of a command's output that name an error, and tells when two name the same one."""

import re
from typing import Literal, NamedTuple

from recalletta.text import strip_terminal_escapes

_READ_AT_EACH_END = 6000  # characters; runners print their summary last, compilers the cause first
_MAX_LINE_LENGTH = 300
_MAX_ERRORS = 8
_MIN_WORDS = 2

_EXCEPTION = r"\w(?:Error|Exception): \S|^panic: \S"
# Lines that name what broke, the most telling first.
_REAL_FAILURES = (
    re.compile(rf"{_EXCEPTION}|^E  +\S"),
    re.compile(r"^\W*FAIL(?:ED)?\b:? +\S"),
)
# A compiler's, a linter's or a shell's complaint. Mending one teaches nothing.
_SLIPS = (
    re.compile(r"^\S+\.\w+[:(]\d+[:,]\d+\)?: \S|^(?:error(?:\[\w+\])?|fatal): \S"),
    re.compile(r"^\S+: .*(?:denied|not found|no such)|^\d+ (?:errors?|failed)\b", re.IGNORECASE),
)

# What stands before the message: an agent's wrapper, a task's label, a time, a shell's name.
_PREFIX = re.compile(
    r"""(?:(?:Output|Std(?:out|err)):\s+ | E\s\s+ | \[[\w:. -]{1,30}\]\s+
    | \d[\d/:.,TZ+-]{7,}\s+ | (?:FAILED|ERROR)\s\S+\s-\s
    | (?:\S*\b(?:ba|z|da)?sh|\(eval\)|\S+\.sh):(?:\s?(?:line\s)?\d+:)?\s)*""",
    re.VERBOSE,
)
_LOCATION = re.compile(r"(\S+\.[A-Za-z]\w*)(?:[:(]\d+(?:[:,]\d+)?\)?:?|(?= \w+ ━))\s+(?:- )?")
_COMPLAINT = re.compile(
    rf"""{_EXCEPTION}|\b(?:error|err!|fatal|fail(?:ed|ure)|cannot|can't|could\s?n[o']t|unable
    |unknown|unrecogni[sz]ed|unexpected|unsupported|invalid|illegal|denied|refus(?:ed|ing)|rejected
    |forbidden|missing|require[ds]|must|needed|deprecated|mismatch|incompatible|outdated|stale
    |expired|locked|already|out\sof|no\s\w+\s(?:named|found|left)
    |not\s(?:found|set|defined|installed|allowed|permitted|supported|running|available|a\b)
    |does\s?n[o']t)(?![\w/.=-]\w)""",
    re.VERBOSE | re.IGNORECASE,
)
# Failures that have a new cause each time, and lines that only say that something failed.
_GENERIC = re.compile(
    r"""no\ssuch\sfile|ENOENT|(?:file|directory|path)\s(?:not\sfound|does\snot\sexist)
    |FileNotFound|cannot\s(?:find\sthe\s(?:file|path)|access|stat)|pathspec|unknown\srevision
    |timed?\s?out|deadline\sexceeded|interrupted|\bkilled\b
    |assert|\bexpected\b.*\b(?:got|received|but|to\s(?:be|equal))\b|\bexpect\(|\bwant\b
    |merge\s(?:conflict|failed)|could\snot\sapply
    |exit(?:ed)?\s(?:with\s)?(?:exit\s)?(?:code|status)|\*\*\*\s.*error\s\d|ELIFECYCLE
    |\b(?:task|build|command|tests?|checks?|compilation|setup|suites?|job|hook)\sfailed\W*$
    |\b\d+\s(?:\w+\s)?(?:errors?|failed|failures?|problems?|issues?)\b|too\smany\serrors
    |could\snot\scompile|aborting\sdue|failed\sto\spush\ssome|complete\slog\sof|for\smore\sinfo
    |^(?:hint|tip|help|note|usage|warn(?:ing)?|info|debug)\b|^(?:[$>#+|{"'-]|\d+\s*[|:\t])
    |^(?:raise|throw|at|if|return)\s|^\W*(?:FAIL|ok|pass)\b|^error:\s\(none\)""",
    re.VERBOSE | re.IGNORECASE,
)
_FAILED_TEST = re.compile(
    r"^\W*(?:FAIL(?:ED)?\b|\(fail\)|not ok\b)|\b[1-9]\d* (?:tests? )?fail(?:ed|ing)?\b"
    r"|AssertionError",
    re.MULTILINE,
)
_BUG = re.compile(
    r"\b(?:Syntax|Indentation|Name|Type|Reference|Attribute|Index|Key|UnboundLocal|ZeroDivision)"
    r"Error\b|NullPointer|^panic: runtime|^error(?:\[E\d+\]| [A-Z]+\d+):"
)
_PATH = re.compile(r"(?<![\w@./:~-])(?:[A-Za-z]:\\|[\w.~:-]*/)[^\s'\"`,;()]*(?<![.:])")
# A number, or an id, a hash or a secret. The store has a marker in place of a secret.
_VARIABLE = re.compile(
    r"\[REDACTED[^\]]*\]|(?<![\w-])(?=[\w-]*\d)[\w-]{12,}|\b(?=[a-f]*\d)[0-9a-f]{6,}\b"
    r"|(?<!HTTP )(?<!error: )(?<!status )\b(?:v|0x)?\d+(?:\.\d+)*[a-z]{0,2}\b"
)
_WORD = re.compile(r"[^\W_]+")


class Error(NamedTuple):
    """A line of output that names an error.

    Its `kind` is "tool" for a complaint about a command or its environment, "code" for one about
    source code, and "log" for a line among the output of tests, which may be harmless.
    """

    text: str
    words: tuple[
        str, ...
    ]  # in lower case, without paths, numbers and ids; equal for the same error
    names: frozenset[str]  # the last parts of the paths in the message
    file: str  # the source file that the line starts with, or ""
    kind: Literal["tool", "code", "log"]


def find_headline(output: str) -> str:
    """Return the line near the end of a command's output that best names its error, or ""."""
    lines = [line.strip()[:_MAX_LINE_LENGTH] for line in output[-4000:].split("\n")]
    return next(
        (line for pattern in (*_REAL_FAILURES, *_SLIPS) for line in lines if pattern.search(line)),
        "",
    )


def is_real_failure(headline: str) -> bool:
    """Return whether a headline names an exception or a failed test, and not a mere slip."""
    return any(pattern.search(headline) for pattern in _REAL_FAILURES)


def has_failed_test(output: str) -> bool:
    """Return whether an output reports a failed test."""
    return bool(_FAILED_TEST.search(_read_ends(output)))


def list_errors(output: str) -> list[Error]:
    """Return the distinct errors in a failed command's output that could have a known cause.

    A failed assertion, a missing file, a timeout and the like are left out. Those about the command
    or its environment come first.
    """
    of_tests = has_failed_test(output)
    found: dict[tuple[str, ...], Error] = {}
    for line in _read_ends(output).splitlines():
        if error := _read_error(line[:_MAX_LINE_LENGTH].strip(), of_tests):
            found.setdefault(error.words, error)
    order = ("tool", "code", "log")
    return sorted(found.values(), key=lambda error: order.index(error.kind))[:_MAX_ERRORS]


def split_words(text: str) -> list[str]:
    """Return a text's runs of letters and digits, in lower case."""
    return _WORD.findall(text.lower())


def _read_ends(output: str) -> str:
    """Return the start and the end of an output, without colours."""
    if len(output) > 2 * _READ_AT_EACH_END:
        start = output[:_READ_AT_EACH_END].rpartition("\n")[0]
        output = start + "\n" + output[-_READ_AT_EACH_END:].partition("\n")[2]
    return strip_terminal_escapes(output)


def _read_error(line: str, of_tests: bool) -> Error | None:
    """Return the error that a line names, or None. `of_tests` says that tests printed the line."""
    prefix = _PREFIX.match(line)
    text = line[prefix.end() if prefix else 0 :]
    location = _LOCATION.match(text)
    message = text[location.end() :] if location else text
    if not (location or _COMPLAINT.search(message)) or _GENERIC.search(message):
        return None
    words = tuple(split_words(_VARIABLE.sub(" ", _PATH.sub(" ", message))))
    if len(words) < _MIN_WORDS and not location:
        return None
    last_parts = (re.split(r"[/\\]", path.rstrip("/"))[-1] for path in _PATH.findall(message))
    names = frozenset(name for name in last_parts if name and not _VARIABLE.search(name))
    file = location[1] if location else ""
    if of_tests and not re.search(_EXCEPTION, message):
        return Error(text, words, names, file, "log") if words else None
    kind: Literal["tool", "code"] = "code" if location or _BUG.search(message) else "tool"
    return Error(text, words, names, file, kind) if words else None
