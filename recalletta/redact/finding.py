"""Finding the known kinds of secret.

One RE2 pass over the UTF-8 bytes finds candidates, so ordinary text costs next to no Python. The
standard library then reads each candidate, which it does faster than RE2 can capture. Patterns in
`VENDORS` and `_RULES` are given to both engines.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import re2

from recalletta.redact import patterns

Span = tuple[int, int, str]  # start and end in bytes, and the label to leave there
_Hit = re.Match[bytes]

_LOOK = 400  # a value is judged by this many bytes, which keeps rejections linear
_OVERLAP = 100  # the end of one secret is searched again for the start of another


def _generated(value: bytes, length: int) -> bool:
    """Whether the value reads as a machine's random string, and not as words."""
    if len(value) < length or b" " in value or not (pieces := patterns.PIECE.findall(value, 0, 64)):
        return False
    sizes = [len(piece) for piece in pieces]
    return sum(sizes) < 3 * len(sizes) or max(sizes) > 20 or sum(map(bytes.isdigit, pieces)) > 2


def _unusual(value: bytes) -> bool:
    """Whether the value could be a password, and could not be a word, name or number."""
    return (
        len(value) >= 4
        and not patterns.IDENTIFIER.fullmatch(value)
        and bool(value.strip(b"0123456789-"))
    )


def _value(data: bytes, start: int, limit: int) -> tuple[int, int, bool]:
    """Where the value that begins at `start` lies, and whether it is quoted."""
    if quoted := patterns.QUOTED.match(data, start, limit):
        return quoted.start(quoted.lastgroup), quoted.end(), True
    return start, start + len(patterns.BARE.match(data, start, limit)[0].rstrip(b",;:.)]}")), False


def _is_code(value: bytes, after: bytes, exported: bool) -> bool:
    """Whether an unquoted value is a call, an index or an attribute."""
    if patterns.ATTRIBUTE.fullmatch(value):
        return bool(patterns.SECRET_WORD.search(value)) if exported else not _generated(value, 24)
    if patterns.SYMBOL_INSIDE.search(value):
        return False
    closed = value[-1:] in b"([" or any(bracket in value for bracket in b")]>")
    return bool(patterns.CODE.match(value)) and (closed or not patterns.LINE_END.match(after))


def _is_secret(name: bytes, link: bytes, value: bytes, quoted: bool, around: list[bytes]) -> bool:
    """Judge a `value` that `link` joins to `name`: the clearer the name, the less proof needed."""
    before, after = around
    exported = name.isupper() and link in (b"=", b":-", b" ")
    password = bool(patterns.PASSWORD_NAME.search(name)) or (exported and name == b"PASS")
    if (
        patterns.HARMLESS_NAME.search(name)
        or patterns.STAND_IN.match(value)
        or patterns.COMMON_WORD.fullmatch(value)
    ):
        return False
    if (name == b"PWD" and value[:1] == b"/") or (not quoted and _is_code(value, after, exported)):
        return False
    prose = link.strip(b" :") in (b"is", b"was", b"to") or (link == b" " and name[:2] != b"--")
    if prose and password:
        return quoted or (_unusual(value) and (link != b" " or not set(value) & set(b"=/:.(")))
    if not password and not patterns.SECRET_NAME.search(name):
        if b"key" in name.lower() and (prose or not name.isupper()):
            return _generated(value, 20) and value.lower() != value and value.isalnum()
        if prose or name.isupper() or not value.isalnum():
            return _generated(value, 20 if prose else 12) and not (prose and b"=" in value)
        return _generated(value, 12) or (len(value) >= 6 and _unusual(value) and quoted)
    if prose or b" " in name:
        return _generated(value, 16) and b"=" not in value.rstrip(b"=")
    if quoted and b" " in value:
        return password and not patterns.SECRET_WORD.search(value) and value[:1].isalnum()
    if value.isdigit():
        return len(value) >= (4 if password else 8)
    if len(value) < 3 or (not exported and value.lower().replace(b"-", b"_") in name.lower()):
        return False
    if quoted or exported or _unusual(value) or _generated(value, 16):
        return True
    # A bare word is a value in a settings file or a command, but a variable or type in code.
    if len(value) < 4 or (
        patterns.SECRET_WORD.search(value) and not (value.isalpha() and value.islower())
    ):
        return False
    if link in (b"=", b" ", b">"):
        return after[:1] not in (b",", b")") and not (link == b" " and value.isupper())
    if b"=" in link and (b"." in name or before[-1:] not in b"\n"):
        return False
    return (value.islower() or name.isupper()) and bool(
        patterns.LINE_END.match(after) or after[:1] in b"\"'"
    )


def _named(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    """The value that follows a secret's name."""
    first = (
        hit.start()
        - patterns.NAME_PART.match(data[max(0, hit.start() - 60) : hit.start()][::-1]).end()
    )
    before, name = data[max(0, first - 1) : first], data[first : hit.end(1)]
    if before == b"\\":  # the name follows an escaped newline
        before, name = b"\n", name[1:]
    start, end, quoted = _value(data, hit.end(2), hit.end(2) + _LOOK)
    link = hit[2].lstrip(b"\\\"']")
    if _is_secret(name, link, data[start:end], quoted, [before, data[end : end + 40]]):
        if patterns.PASSWORD_NAME.search(name):
            label = "password"
        elif b"token" in name.lower():
            label = "token"
        yield start, _value(data, hit.end(2), len(data))[1], label


def _command(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    if flag := patterns.PASSWORD_FLAG.match(data, hit.start(), hit.start() + _LOOK):
        start, end, _ = _value(data, flag.end(), flag.end() + _LOOK)
        if not patterns.STAND_IN.match(data[start:end]):
            yield start, end, label


def _captured(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    """The captured text, in a place that only a secret can fill."""
    if not patterns.STAND_IN.match(hit[1]) and not patterns.COMMON_WORD.fullmatch(hit[1]):
        yield hit.start(1), hit.end(1), label


def _credential(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    """The captured text, in a place that a word could fill too."""
    value = hit[1].rstrip(b".")
    if _generated(value, 10) or (value.isalnum() and _unusual(value)):
        yield from _captured(data, hit, label)


def _cookies(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    position = hit.start(1)
    while cookie := patterns.COOKIE.match(data, position):
        position = cookie.end()
        attribute = cookie[1].lower() in (b"path", b"domain", b"expires", b"max-age", b"samesite")
        if not attribute and not patterns.STAND_IN.match(cookie[2]):
            yield cookie.start(2), cookie.end(2), label


def _private_key(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    """A whole block, or failing that the lines of a key that follow its opening."""
    mark = patterns.KEY_MARK.search(data, hit.end(), hit.end() + 20_000)
    if mark and mark[1] == b"END":
        body = data[hit.end() : mark.start()]
        if sum(map(len, patterns.KEY_RUN.findall(body))) * 3 > len(body):
            yield hit.start(), mark.end(), label
            return
    end, position = 0, hit.end()
    while line := patterns.KEY_LINE.match(data, position):
        position = line.end()
        if line[1] and line[1].startswith(b"--"):
            end = end and position
            break
        end = position if line[1] else end
    if end:
        yield hit.start(), end, label


def _key_ending(data: bytes, hit: _Hit, label: str) -> Iterator[Span]:
    """The last lines of a key whose opening was cut off."""
    start = position = hit.start()
    for line in reversed(data[max(0, start - 8000) : start].splitlines(keepends=True)):
        position -= len(line)
        if (run := patterns.KEY_RUN.search(line)) and b"-----" not in line:
            start = position + run.start()
        elif b"-----" in line or hit.start() - position > 60:
            break
    if start < hit.start():
        yield start, hit.end(), label


_NAME = r"(?i:pass(?:word|wd|phrase|code)?|pwd|_pw|secret|token|(?:api )?key|credentials?|auth)"
_STAGE = r"(?i:[_-]?(?:\d\d?|prod(?:uction)?|dev|staging|test|live|old|new|base|value|data|b64))?"
_QUOTE = r"""(?:\\*["'])"""
_IS = rf"{_QUOTE}?\]?[ \t]*(?::=|=>|:-|\?=|[=:])[ \t]*"
_HEADER = rf"(?:{_QUOTE}?\]? ?[:=] ?{_QUOTE}?|{_QUOTE}, ?{_QUOTE})"
_KEY = r"[A-Z0-9 ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{4,5}"
_TOKEN = r"([\w.~+/=|:-]{6,})"
_RULES: list[tuple[str, Callable[[bytes, _Hit, str], Iterator[Span]], str]] = [
    ("private-key", _private_key, rf"-{{4,5}} ?BEGIN {_KEY}|PuTTY-User-Key-File-\d: [\w@.-]+"),
    ("private-key", _key_ending, rf"-{{4,5}} ?END {_KEY}"),
    ("token", _captured, rf"(?i:authorization{_HEADER}(?:bearer|basic|token) +){_TOKEN}"),
    ("token", _credential, rf"(?i:authorization{_HEADER}[a-z]{{3,12}} |bearer ){_TOKEN}"),
    ("openai-key", _captured, r"(?:\\[nrt]|%[0-9A-F]{2}|_)(sk-[A-Za-z0-9]{20}[\w-]*)"),
    ("token", _credential, r"Basic ([A-Za-z0-9+/]{10,}={1,2}|[A-Za-z0-9+/]{20,})"),
    ("cookie", _cookies, rf"(?:(?i:cookie){_HEADER}|--cookie {_QUOTE}?)([\w.-]{{1,80}}=)"),
    ("password", _captured, r"""://[^\s:/"'\[]*:([^\s/"`<>]+|[A-Za-z+][\w+/=]+)@[\w\[$]"""),
    ("token", _credential, r"://([\w-]{20,}):?@"),
    ("token", _credential, r"[?&;](?i:sig|(?:x-amz-|x-goog-)?signature|key)=([\w%+/=.-]{16,})"),
    ("token", _captured, r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})"),
    ("token", _captured, r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})"),
    (
        "password",
        _command,
        r"curl |mysql[a-z]* |mariadb |mongo[a-z]* -|redis-cli |sshpass |docker login",
    ),
    ("password", _captured, r"(?:IDENTIFIED (?:WITH \w+ )?BY|PASSWORD|with password) '([^\s']+)'"),
    ("secret", _named, rf"({_NAME}{_STAGE})(: ?[\w\[\]|& ]{{1,24}} = )[bru]?{_QUOTE}"),
    ("secret", _named, rf"({_NAME})({_QUOTE}?,?\s+{_QUOTE}?value{_IS})\S"),
    ("secret", _named, rf"({_NAME}{_STAGE}|(?i:authorization))({_IS})[^\s=]"),
    ("secret", _named, r"((?:PASSWORD|SECRET|TOKEN|API_KEY)_[A-Z0-9_]{1,20})(=)[\w\"'+/-]{16}"),
    ("secret", _named, rf"({_NAME})(>)[^\s<]{{1,100}}</"),
    ("secret", _named, rf"(--(?:[a-z]{{1,12}}-){{0,3}}(?:api)?{_NAME})( )[^\s-]"),
    ("secret", _named, rf"({_NAME})( (?:is:?|was|to) ){_QUOTE}"),
    ("secret", _named, rf"({_NAME})( (?:is:? |was |to )?)[^\s\d]{{0,24}}\d"),
]


def compile_re2(pattern: str, encoding: Any) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.encoding = False, True, encoding
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(errors="replace"), options)


@cache
def _engines() -> tuple[Any, list[re.Pattern[bytes]]]:
    rules = [pattern for _, _, pattern in _RULES]
    anything = "|".join([patterns.PLACEHOLDER, *patterns.VENDORS.values(), *rules])
    scanner = compile_re2(anything, re2.Options.Encoding.LATIN1)
    return scanner, [re.compile(pattern.encode()) for pattern in rules]


def _spans_at(data: bytes, start: int) -> Iterator[Span]:
    """What the first rule that matches here finds, under a vendor's label where one fits."""
    if vendor := patterns.VENDOR.match(data, start):
        yield start, vendor.end(), patterns.LABELS[vendor.lastindex - 1]
        return
    for reader, (kind, find, _) in zip(_engines()[1], _RULES, strict=True):
        if hit := reader.match(data, start):
            for first, end, label in find(data, hit, kind):
                vendor = patterns.VENDOR.match(data, first, end)
                yield first, end, patterns.LABELS[vendor.lastindex - 1] if vendor else label
            return


def known_secrets(data: bytes) -> Iterator[Span]:
    search, position = _engines()[0].search, 0
    while candidate := search(data, position):
        start, end = candidate.span()
        position = end if data.startswith(b"[REDACTED:", start) else start + 1
        for span in _spans_at(data, start):
            position = max(position, span[1] - _OVERLAP)
            yield span
