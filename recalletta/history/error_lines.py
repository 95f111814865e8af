"""Finds the lines of a command's output that name an error, and tells when two name the same one."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from recalletta.text import strip_terminal_escapes

_READ_AT_EACH_END = 6000  # characters; runners print their summary last, compilers the cause first
_MAX_LINE_LENGTH = 300
_MAX_ERRORS = 8
_MIN_WORDS = 2
_MIN_WORDS_WITHOUT_NAMES = 6  # a shorter message says too little without the names that it quotes
_MAX_PLAIN_LINES = 2  # so short an output is the error, whatever its words
_MIN_PLAIN_WORDS = 4

_EXCEPTION = r"\w(?:Error|Exception):\ \S|^panic:\ \S"  # also for verbose patterns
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

# The lines that agents and `make` put around a command's output.
_WRAPPER = re.compile(
    r"""(?:Chunk\sID|Wall\stime|Original\stoken\scount|Command|Directory|Signal|Background\sPIDs
    |Process\sGroup\sPGID):|(?:Exit\scode|(?:Process|Command)\sexited\swith\scode):?\s-?\d+$
    |Shell\scwd\swas\s|make\S*:\s\*\*\*.*Error\s\d+$
    |\w+:(?:\s\((?:none|empty)\))?$|</?\w+>$""",
    re.VERBOSE | re.IGNORECASE,
)
# What stands before the message: an agent's label, a task's, a time, a shell's name.
_PREFIX = re.compile(
    r"""(?:(?:Output|Std(?:out|err)):\s+ | E\s\s+ | \[(?!Errno)[\w:. -]{1,30}\]\s+
    | \d[\d/:.,TZ+-]{7,}\s+ | (?:FAILED|ERROR)\s\S+\s-\s
    | (?:\S*\b(?:ba|z|da)?sh|\(eval\)):(?:\s?(?:line\s)?\d+:)?\s | \S+:\sline\s\d+:\s)*""",
    re.VERBOSE,
)
_LOCATION = re.compile(r"(\S+\.[A-Za-z]\w*)(?:[:(]\d+(?:[:,]\d+)?\)?:?|(?= \w+ ━))\s+(?:- )?")
_SETTINGS_FILE = re.compile(r"\.(?:ya?ml|toml|json|ini|cfg|conf|env|mod|lock|properties)$")
# A linter names its rule after the message, or before it.
_RULE = re.compile(r"\s[(\[]([\w@/-]+)[)\]]$|^([A-Z]+\d{3,4})\s|^(lint/[\w/]+)")
# One shell says "command not found: x", the others "x: command not found".
_UNKNOWN_COMMAND = re.compile(r"^command not found: (\S+)$|^(\S+): (?:command )?not found$")
_COMPLAINT = re.compile(
    rf"""{_EXCEPTION}|(?<![\w./-])(?:error|err!|fatal|fail(?:ed|ure)|cannot|can't|could\s?n[o']t
    |unable|unknown|unrecogni[sz]ed|unexpected|unsupported|invalid|illegal|denied|refus(?:ed|ing)
    |rejected|forbidden|missing|require[ds]|must|needed|deprecated|mismatch|incompatible|outdated
    |stale|expired|locked|already|out\sof|no\s\w+\s(?:named|found|left)|does\s?n[o']t
    |not\s(?:found|set|defined|installed|allowed|permitted|supported|running|available|a)
    )(?![\w/=-]|\.\w)""",
    re.VERBOSE | re.IGNORECASE,
)
# Failures that have a new cause each time, and lines that only say that something failed.
_GENERIC = re.compile(
    r"""no\ssuch\sfile|ENOENT|(?:file|directory|path)\s(?:not\sfound|does\snot\sexist)
    |FileNotFound|cannot\s(?:find\sthe\s(?:file|path)|access|stat)|pathspec|unknown\srevision
    |timed\sout|timeout(?:error|expired|\b)|deadline\sexceeded|interrupted|\bkilled\b|assert
    |merge\s(?:conflict|failed)|could\snot\sapply
    |exit(?:ed)?\s(?:with\s)?(?:exit\s)?(?:code|status)|ELIFECYCLE
    |^\W*(?:\w+\W+){0,2}failed\W*$|\b\d+\s(?:\w+\s)?(?:errors?|failed|failures?|problems?|issues?)\b
    |could\snot\scompile|aborting\sdue|failed\sto\spush\ssome|complete\slog\sof|for\smore\sinfo""",
    re.VERBOSE | re.IGNORECASE,
)
# A missing header, library or program is mended by an install, unlike other missing files.
_MISSING_DEPENDENCY = re.compile(r"\.h(?:pp)?: No such|shared object|spawn \S+ ENOENT|^env: ")
# So is a script that the shell looked for in the wrong place.
_MISSING_SCRIPT = re.compile(
    r"\S*\b(?:(?:ba|da)?sh:(?: line \d+:)? \S*/\S+: No such file or directory"
    r"|zsh:\d+: no such file or directory: \S*/\S+)$|\(eval\):\d+: no such file or directory: \S+$"
)
# Advice, logs, the verdicts of tests, and the source code that errors quote.
_NO_MESSAGE = re.compile(
    r"""^(?:hint|tip|help|note|usage|warn(?:ing)?|info|debug)\b|^\W*(?:FAIL|ok|pass)\b
    |^(?:[$>#+|{"'-]|/[/*]|\d+\s*[|│:\t])|^(?-i:raise|throw|at|if|return|File)\s
    |^[\w.]+(?:\(|\s=\s)|[{;,]$|:=""",
    re.VERBOSE | re.IGNORECASE,
)
_FINDING = re.compile(r"\.[a-z]+[:(]\d+[:,]\d+(?:\)?:| lint/)")  # of a compiler or a linter
_LABELLED = re.compile(rf"{_EXCEPTION}|^(?i:error|fatal):")
_COMPARISON = re.compile(r"\b(?:expect(?:ed)?|want|should|got|received|equal)\b", re.IGNORECASE)
_FAILED_TEST = re.compile(
    r"^[^\w\n]{0,20}(?:FAIL(?:ED)?\b|\(fail\)|not ok\b)"
    r"|\b[1-9]\d{0,5} (?:tests? )?fail(?:ed|ing)?\b|AssertionError",
    re.MULTILINE,
)
_BUG = re.compile(
    r"\b(?:Syntax|Indentation|Name|Type|Reference|Attribute|Index|UnboundLocal|ZeroDivision)"
    r"Error\b|KeyError: (?!'[A-Z_]+')|NullPointer|^panic: runtime|\berror(?:\[E\d+\]| [A-Z]+\d+):"
)
_PATH = re.compile(r"(?<![\w@./:~-])(?:[A-Za-z]:\\|[\w.~:-]*/)[^\s'\"`,;()]*(?<![.:])")
_QUOTED = re.compile(r"(?<!\w)['\"`]([^\s'\"`]+)['\"`]")
# A number, or an id, a hash or a secret. The store has a marker in place of a secret.
_VARIABLE = re.compile(
    r"\[REDACTED[^\]]*\]|(?<![\w-])(?=[\w-]*\d)[\w-]{12,}|\b(?=[a-f]*\d)[0-9a-f]{6,}\b"
    r"|\b(?:v|0x)?\d+(?:\.\d+)*[a-z]{0,2}\b"
)
# The numbers that tell errors apart: a status, and the port of a server that does not answer.
_TELLING_NUMBER = re.compile(
    r"(?:HTTP|status|error:?) ([45]\d\d)\b|(?:connect|dial).*(?:[\w\]]:|port )(\d{2,4})\b(?![:.]\d)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")

Kind = Literal["tool", "code", "log"]


class Error(NamedTuple):
    """A line of output that names an error.

    Its `kind` is "tool" for a complaint about a command or its environment, "code" for one about
    source code, and "log" for a line among failed tests or a compiler's findings, which may be
    harmless.
    """

    text: str
    kind: Kind
    words: tuple[str, ...]  # in lower case, without what varies; equal for the same error
    subjects: frozenset[str]  # the last parts of the paths that `words` leaves out
    names: frozenset[str]  # the quoted names that `words` leaves out
    file: str  # the source file that the line starts with, or ""
    rule: str  # the linter's rule, or ""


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
    stripped = (line.strip()[:_MAX_LINE_LENGTH] for line in _read_ends(output).splitlines())
    lines = [line for line in dict.fromkeys(stripped) if line and not _WRAPPER.match(line)]
    is_plain = len(lines) <= _MAX_PLAIN_LINES and not any(
        _COMPLAINT.search(line) or _GENERIC.search(line) for line in lines
    )
    has_findings = any(map(_FINDING.search, lines))
    found: dict[tuple[str, ...], Error] = {}
    for line in lines:
        if error := _read_error(line, of_tests, is_plain):
            if has_findings and error.kind == "tool":
                is_own_error = error.file or _LABELLED.search(error.text)
                error = error if is_own_error else error._replace(kind="log")
            found.setdefault(error.words, error)
    order = ("tool", "code", "log")
    return sorted(found.values(), key=lambda error: order.index(error.kind))[:_MAX_ERRORS]


def may_contain(output: str, errors: Iterable[Error]) -> bool:
    """Return whether an output has all the words of one of these errors, which is quick to test."""
    text = _read_ends(output).lower()
    return any(all(word in text for word in error.words) for error in errors)


def split_words(text: str) -> list[str]:
    """Return a text's runs of letters and digits, in lower case."""
    return _WORD.findall(text.lower())


def _read_ends(output: str) -> str:
    """Return the start and the end of an output, without colours."""
    if len(output) > 2 * _READ_AT_EACH_END:
        start = output[:_READ_AT_EACH_END].rpartition("\n")[0]
        output = start + "\n" + output[-_READ_AT_EACH_END:].partition("\n")[2]
    return strip_terminal_escapes(output)


def _read_error(line: str, of_tests: bool, is_plain: bool) -> Error | None:
    """Return the error that a line names, or None.

    `of_tests` says that tests printed the line, and `is_plain` that it needs no word of complaint.
    """
    prefix = _PREFIX.match(line)
    text = line[prefix.end() if prefix else 0 :]
    is_script = _MISSING_SCRIPT.match(line)
    location = None if is_script else _LOCATION.match(text)
    message = text[location.end() :] if location else text
    message = _UNKNOWN_COMMAND.sub(r"\1\2: not found", message)
    if not (is_plain or is_script or (location and not of_tests) or _COMPLAINT.search(message)):
        return None
    is_dependency = is_script or _MISSING_DEPENDENCY.search(message)
    if (_GENERIC.search(message) and not is_dependency) or _NO_MESSAGE.search(message):
        return None
    if of_tests and _COMPARISON.search(message):
        return None
    rule = _RULE.search(message) if location else None
    words, subjects, names = _split_message(message, keeps_paths=bool(is_dependency))
    if len(words) < (1 if location else _MIN_PLAIN_WORDS if is_plain else _MIN_WORDS):
        return None
    file = location[1] if location else ""
    is_in_code = file and (rule or "━" in message or not _SETTINGS_FILE.search(file))
    kind: Kind = "code" if is_in_code or _BUG.search(message) else "tool"
    if of_tests and not re.search(_EXCEPTION, message):
        kind = "log"
    return Error(text, kind, words, subjects, names, file, "".join(rule.groups("")) if rule else "")


def _split_message(
    message: str, keeps_paths: bool
) -> tuple[tuple[str, ...], frozenset[str], frozenset[str]]:
    """Return a message's words, and the subjects and quoted names that are left out of those."""
    keeps_paths = keeps_paths or message.startswith("lint/")
    paths = [] if keeps_paths else _PATH.findall(message)
    last_parts = (re.split(r"[/\\]", path.rstrip("/"))[-1] for path in paths)
    fixed = _VARIABLE.sub(" ", message if keeps_paths else _PATH.sub(" ", message))
    words, names = split_words(_QUOTED.sub(" ", fixed)), _QUOTED.findall(fixed)
    if len(words) < _MIN_WORDS_WITHOUT_NAMES:
        words, names = split_words(fixed), []
    words += ("".join(groups) for groups in _TELLING_NUMBER.findall(message))
    subjects = {part for part in last_parts if part and not _VARIABLE.search(part)}
    return tuple(words), frozenset(subjects), frozenset(names)
