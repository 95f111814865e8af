"""Removing secrets from text.

One RE2 pass over the UTF-8 bytes finds candidates, so ordinary text costs next to no Python. The
standard library then reads each candidate, which it does faster than RE2 can capture. Patterns in
`_VENDORS` and `_RULES` are given to both engines.
"""

import re
import secrets
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import re2

from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Scrub

VERSION = 1

_Span = tuple[int, int, str]  # start and end in bytes, and the label to leave there
_Hit = re.Match[bytes]

# The shortest start that identifies a credential. It runs to the end of the word.
_VENDORS = {
    "age-key": r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{50}",
    "anthropic-key": r"sk-ant-[\w-]{20}",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|ABSK[\w+/]{60}[\w+/=]*",
    "azure-secret": r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{22}",
    "gitlab-token": r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|oas|soat|imt|agent|ffct)-[\w-]{20}"
    r"[\w-]*(?:\.[0-9a-z]{2}\.?[0-9a-z]{7})?",
    "google-key": r"AIza[\w-]{30}|GOCSPX-[\w-]{24}|ya29\.(?:c\.)?[\w-]{20}|1//0[\w-]{40}",
    "huggingface-token": r"hf_[A-Za-z0-9]{30}",
    "jwt": r"eyJ[\w-]{8,}\.[\w-]*\.[\w-]*(?:\.[\w-]{16,}){0,2}",
    "npm-token": r"npm_[A-Za-z0-9]{30}",
    "openai-key": r"sk-(?:proj|svcacct|admin)-[\w-]{20}|\bsk-[A-Za-z0-9]{20}",
    "pypi-token": r"pypi-Ag[\w-]{30}",
    "recalletta-key": r"rcl_[\w-]{16}",
    "sendgrid-key": r"SG\.[\w-]{16,32}\.[\w-]{16}",
    "slack-token": r"(?:xox[abcdeoprs]|xapp)-\d[\w-]{9}",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9+/]{24,}",
    "telegram-token": r"\d{8,10}:AA[\w-]{32}",
    "twilio-key": r"SK[0-9a-f]{32}\b",
    "vault-token": r"hv[sbr]\.[\w-]{24}",
    "api-key": r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi|sk-or-v1-|rubygems_)[0-9a-f]{32}"
    r"|(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|nfp_|glsa_|sntryu_|dp\.pt\.)[A-Za-z0-9]{32}"
    r"|(?:dckr_pat_|sb_secret_|tskey-(?:auth|api|client)-|sq0(?:atp|csp)-|PMAK-|lsv2_)[\w-]{22}"
    r"|(?:ATATT3|sntrys_eyJ|ops_eyJ|glc_eyJ)[\w+/=-]{40,}",
}
_LABELS = [*_VENDORS, "password", "secret", "token", "cookie", "private-key", "custom", "forgotten"]
_PLACEHOLDER = rf"\[REDACTED:(?:{'|'.join(_LABELS)})\]"
_LOOK = 400  # a value is judged by this many bytes, which keeps rejections linear
_OVERLAP = 100  # the end of one secret is searched again for the start of another


class _Lazy:
    """A pattern over bytes that is compiled when first needed."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __getattr__(self, name: str) -> Any:
        method = getattr(re.compile(self.source.encode()), name)
        setattr(self, name, method)
        return method


_PLACEHOLDERS = _Lazy(f"(?:{_PLACEHOLDER})+")
_VENDOR = _Lazy("|".join(rf"({pattern})[\w-]*" for pattern in _VENDORS.values()))
_NAME_PART = _Lazy(r"[\w.-]*")
_QUOTED = _Lazy(
    r"""[bru]?(?:\"{3}(?P<a>[^"\n]+)|(?P<q>\\+["'])(?P<b>(?:(?!(?P=q)).)*+)"""
    r"""|(?P<r>["'`])(?P<c>(?:\\.|(?!(?P=r)).)*+))"""
)
_BARE = _Lazy(  # up to a space, a quote, or the next pair of a query or connection string
    r"(?:[\w+/=.-]++|(?!&[a-z_][\w.-]{0,30}=|[;,][\w .-]{1,30}[=:]|&&[a-z ]|</|\xe2\x80)"
    r"[^\s\x22\x27`\\\x1b]|\\[^nrt\x22\x27\\\s])*+"
)
_SYMBOL_INSIDE = _Lazy(r"\w[#^@$!%][\w#^@$%&*]")
_STAND_IN = _Lazy(  # a variable, template, path or example, or what follows a closing quote
    r"\$[{(]|\$\w+->|\$[A-Za-z_:]+$|\$[A-Z_0-9]+\b|[#%]?\{(?:\W|[\w.]*(?:[}\[(:!]|$))|<[\w |-]*(?:>|$)"
    r"|%(?:\(|[sdvq]\b|\w+%)|\[[A-Za-z .]*[]:]|\W*$|-----|[A-Z]+(?:_[A-Z]+\d{0,2})+$"
    r"|(?:~|\.\.?)/|/[a-z]+(?:/|$)|/Users/|[A-Z]:\\|\w+://|\S{0,16}\.\.\.$|[)\],;]+[ .:;]|\+[A-Za-z_.]+\W*$"
    r"|(?i:your[a-z _-]*$|[a-z_-]*(?:x{3,}|\*{3,}|placeholder|redacted|[_-]here)$|env[:(]|arn:)"
)
_CODE = _Lazy(r"[-+*&!@:]*(?:(?:[A-Za-z_$]\w*(?:\??\.|::|->))*[A-Za-z_]\w*!?)?[(\[<]|[=>|]\W*$")
_ATTRIBUTE = _Lazy(r"[*&!]*[A-Za-z_$]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?")
_IDENTIFIER = _Lazy(r"[-*&!:@\\]*[A-Za-z_]+(?:[-|/][A-Za-z_]+)*[?!]?|[A-Z]\w+(?:Key|Types?)")
_COMMON_WORD = _Lazy(
    r"(?i)n(?:one|ull|il|o|ot|ew)|undefined|true|false|yes|o(?:n|ff|k|r|f|mit|ptions?|ptional)"
    r"|str(?:ing)?|bytes?|bool(?:ean)?|[uif]\d\d|u?int\d*|number|any|text|object|unknown|value"
    r"|required|include|same-origin|inherit|read|write|empty|(?:un)?set|hidden|missing|flags?"
    r"|arg(?:ument)?s?|headers?|tokens?|and|from|with|when|instead|bearer|basic|await|lambda"
    r"|(?:utf|sha|base|md|aes|argon|oauth|pbkdf|[ehr]s)-?\d{1,3}(?:id)?(?:-[a-z]+)?|\d+-[a-z]+"
)
_PASSWORD_NAME = _Lazy(r"(?i:pass(?:word|wd|phrase|code)|[_.-](?:pwd?|pass\b)|^pwd)|[a-z]Pass$")
_SECRET_NAME = _Lazy(
    r"(?i)secret|(?:api|access|auth|private|master|account|signing|encryption|license)[ _-]?key"
    r"|(?:api|access|auth|refresh|bearer|session|bot|private)[_-]?token|(?-i:TOKEN)|^--token"
)
_HARMLESS_NAME = _Lazy(
    r"(?i)_(?:id|name|path|file|dir|ur[il]|type|hash|sha\d*|arn|ref|env|var|prefix|header)$"
    r"|public_?key|pub_?key|(?:cache|idempotency)[_-]?key|page_?token|(?:by|com|first_|second_)pass$"
)
_SECRET_WORD = _Lazy(r"(?i)pass|pw|secret|token|key|cred|auth")
_LINE_END = _Lazy(r"[ \t]*(?:$|[\r\n#]|\\[nr])")
_PIECE = _Lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_COOKIE = _Lazy(r"""[ ]?([\w.-]+)=(?:"(?=[\w+/=.-]+"))?([^\s;"'`\\]*)"?;?""")
_KEY_MARK = _Lazy(r"-{4,5} ?(BEGIN|END)[ A-Z0-9]{0,40}-{4,5}|PuTTY-")
_KEY_RUN = _Lazy(r"[A-Za-z0-9+/=]{20,}")
_KEY_LINE = _Lazy(  # line numbers, quoting and diff signs, then a header, key data or the end
    r"""(?:[\s"',>#*|+]|-(?!--+ ?END)|\\+[nrt"]|\d{1,7}(?:[\t :|-]|\\+t|\xe2\x86\x92)"""
    r"|[\w./-]{1,200}?[:-]\d+[:-])*+"
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment|Encryption|P\w+-Lines|Key-\w+|Argon2-\w+):[^\n\\]*"
    r"|((?:Private-MAC: )?(?:[A-Za-z0-9+/=]|\\/){20,}|-+ ?END[ A-Z0-9]+-{4,5}"
    r"""|(?![A-Z]?[a-z]*\b(?![=\w]))[A-Za-z0-9+/=]{4,}(?=$|[\r\n"'\\]| ?-----)))"""
)
_ARGUMENTS = r"(?:[^\n|;&]|\\\n)*?\s"
_PASSWORD_FLAG = _Lazy(  # short flags mean a password only to certain programs
    rf"""curl{_ARGUMENTS}(?:-[a-zA-Z]*u ?|--(?:proxy-)?user[ =])["']?[\w.@+${{}}-]*:"""
    rf"|(?:mysql|mariadb){_ARGUMENTS}-p|redis-cli{_ARGUMENTS}-a "
    rf"|(?:sshpass|docker login|mongo){_ARGUMENTS}-p ?"
)


def _generated(value: bytes, length: int) -> bool:
    """Whether the value reads as a machine's random string, and not as words."""
    if len(value) < length or b" " in value or not (pieces := _PIECE.findall(value, 0, 64)):
        return False
    sizes = [len(piece) for piece in pieces]
    return sum(sizes) < 3 * len(sizes) or max(sizes) > 20 or sum(map(bytes.isdigit, pieces)) > 2


def _unusual(value: bytes) -> bool:
    """Whether the value could be a password, and could not be a word, name or number."""
    return (
        len(value) >= 4 and not _IDENTIFIER.fullmatch(value) and bool(value.strip(b"0123456789-"))
    )


def _value(data: bytes, start: int, limit: int) -> tuple[int, int, bool]:
    """Where the value that begins at `start` lies, and whether it is quoted."""
    if quoted := _QUOTED.match(data, start, limit):
        return quoted.start(quoted.lastgroup), quoted.end(), True
    return start, start + len(_BARE.match(data, start, limit)[0].rstrip(b",;:.)]}")), False


def _is_code(value: bytes, after: bytes, exported: bool) -> bool:
    """Whether an unquoted value is a call, an index or an attribute."""
    if _ATTRIBUTE.fullmatch(value):
        return bool(_SECRET_WORD.search(value)) if exported else not _generated(value, 24)
    if _SYMBOL_INSIDE.search(value):
        return False
    closed = value[-1:] in b"([" or any(bracket in value for bracket in b")]>")
    return bool(_CODE.match(value)) and (closed or not _LINE_END.match(after))


def _is_secret(name: bytes, link: bytes, value: bytes, quoted: bool, around: list[bytes]) -> bool:
    """Judge a `value` that `link` joins to `name`: the clearer the name, the less proof needed."""
    before, after = around
    exported = name.isupper() and link in (b"=", b":-", b" ")
    password = bool(_PASSWORD_NAME.search(name)) or (exported and name == b"PASS")
    if _HARMLESS_NAME.search(name) or _STAND_IN.match(value) or _COMMON_WORD.fullmatch(value):
        return False
    if (name == b"PWD" and value[:1] == b"/") or (not quoted and _is_code(value, after, exported)):
        return False
    prose = link.strip(b" :") in (b"is", b"was", b"to") or (link == b" " and name[:2] != b"--")
    if prose and password:
        return quoted or (_unusual(value) and (link != b" " or not set(value) & set(b"=/:.(")))
    if not password and not _SECRET_NAME.search(name):
        if b"key" in name.lower() and (prose or not name.isupper()):
            return _generated(value, 20) and value.lower() != value and value.isalnum()
        if prose or name.isupper() or not value.isalnum():
            return _generated(value, 20 if prose else 12) and not (prose and b"=" in value)
        return _generated(value, 12) or (len(value) >= 6 and _unusual(value) and quoted)
    if prose or b" " in name:
        return _generated(value, 16) and b"=" not in value.rstrip(b"=")
    if quoted and b" " in value:
        return password and not _SECRET_WORD.search(value) and value[:1].isalnum()
    if value.isdigit():
        return len(value) >= (4 if password else 8)
    if len(value) < 3 or (not exported and value.lower().replace(b"-", b"_") in name.lower()):
        return False
    if quoted or exported or _unusual(value) or _generated(value, 16):
        return True
    # A bare word is a value in a settings file or a command, but a variable or type in code.
    if len(value) < 4 or (_SECRET_WORD.search(value) and not (value.isalpha() and value.islower())):
        return False
    if link in (b"=", b" ", b">"):
        return after[:1] not in (b",", b")") and not (link == b" " and value.isupper())
    if b"=" in link and (b"." in name or before[-1:] not in b"\n"):
        return False
    return (value.islower() or name.isupper()) and bool(
        _LINE_END.match(after) or after[:1] in b"\"'"
    )


def _named(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    """The value that follows a secret's name."""
    first = hit.start() - _NAME_PART.match(data[max(0, hit.start() - 60) : hit.start()][::-1]).end()
    before, name = data[max(0, first - 1) : first], data[first : hit.end(1)]
    if before == b"\\":  # the name follows an escaped newline
        before, name = b"\n", name[1:]
    start, end, quoted = _value(data, hit.end(2), hit.end(2) + _LOOK)
    link = hit[2].lstrip(b"\\\"']")
    if _is_secret(name, link, data[start:end], quoted, [before, data[end : end + 40]]):
        if _PASSWORD_NAME.search(name):
            label = "password"
        elif b"token" in name.lower():
            label = "token"
        yield start, _value(data, hit.end(2), len(data))[1], label


def _command(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    if flag := _PASSWORD_FLAG.match(data, hit.start(), hit.start() + _LOOK):
        start, end, _ = _value(data, flag.end(), flag.end() + _LOOK)
        if not _STAND_IN.match(data[start:end]):
            yield start, end, label


def _captured(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    """The captured text, in a place that only a secret can fill."""
    if not _STAND_IN.match(hit[1]) and not _COMMON_WORD.fullmatch(hit[1]):
        yield hit.start(1), hit.end(1), label


def _credential(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    """The captured text, in a place that a word could fill too."""
    value = hit[1].rstrip(b".")
    if _generated(value, 10) or (value.isalnum() and _unusual(value)):
        yield from _captured(data, hit, label)


def _cookies(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    position = hit.start(1)
    while cookie := _COOKIE.match(data, position):
        position = cookie.end()
        attribute = cookie[1].lower() in (b"path", b"domain", b"expires", b"max-age", b"samesite")
        if not attribute and not _STAND_IN.match(cookie[2]):
            yield cookie.start(2), cookie.end(2), label


def _private_key(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    """A whole block, or failing that the lines of a key that follow its opening."""
    mark = _KEY_MARK.search(data, hit.end(), hit.end() + 20_000)
    if mark and mark[1] == b"END":
        body = data[hit.end() : mark.start()]
        if sum(map(len, _KEY_RUN.findall(body))) * 3 > len(body):
            yield hit.start(), mark.end(), label
            return
    end, position = 0, hit.end()
    while line := _KEY_LINE.match(data, position):
        position = line.end()
        if line[1] and line[1].startswith(b"--"):
            end = end and position
            break
        end = position if line[1] else end
    if end:
        yield hit.start(), end, label


def _key_ending(data: bytes, hit: _Hit, label: str) -> Iterator[_Span]:
    """The last lines of a key whose opening was cut off."""
    start = position = hit.start()
    for line in reversed(data[max(0, start - 8000) : start].splitlines(keepends=True)):
        position -= len(line)
        if (run := _KEY_RUN.search(line)) and b"-----" not in line:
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
_RULES: list[tuple[str, Callable[[bytes, _Hit, str], Iterator[_Span]], str]] = [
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


def _compile(pattern: str, encoding: Any) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.encoding = False, True, encoding
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(errors="replace"), options)


@cache
def _engines() -> tuple[Any, list[re.Pattern[bytes]]]:
    rules = [pattern for _, _, pattern in _RULES]
    anything = "|".join([_PLACEHOLDER, *_VENDORS.values(), *rules])
    scanner = _compile(anything, re2.Options.Encoding.LATIN1)
    return scanner, [re.compile(pattern.encode()) for pattern in rules]


def _spans_at(data: bytes, start: int) -> Iterator[_Span]:
    """What the first rule that matches here finds, under a vendor's label where one fits."""
    if vendor := _VENDOR.match(data, start):
        yield start, vendor.end(), _LABELS[vendor.lastindex - 1]
        return
    for reader, (kind, find, _) in zip(_engines()[1], _RULES, strict=True):
        if hit := reader.match(data, start):
            for first, end, label in find(data, hit, kind):
                vendor = _VENDOR.match(data, first, end)
                yield first, end, _LABELS[vendor.lastindex - 1] if vendor else label
            return


def _built_in(data: bytes) -> Iterator[_Span]:
    search, position = _engines()[0].search, 0
    while candidate := search(data, position):
        start, end = candidate.span()
        position = end if data.startswith(b"[REDACTED:", start) else start + 1
        for span in _spans_at(data, start):
            position = max(position, span[1] - _OVERLAP)
            yield span


def _digest(salt: str, text: str) -> str:
    return sha256((salt + text).encode(errors="surrogatepass")).hexdigest()


def make_scrub(text: str) -> Scrub:
    """Describe a string so that a `Redactor` can remove it without holding it."""
    if not 4 <= len(text) <= 100_000:
        raise UsageError("The text to forget must be 4 to 100,000 characters long.")
    if any(text in f"[REDACTED:{label}]" for label in _LABELS):
        raise UsageError("That text is part of the marks that stand in for removed secrets.")
    salt = secrets.token_hex(16)
    return Scrub(id=salt, length=len(text), ends=text[0] + text[-1], digest=_digest(salt, text))


def _forgotten(text: str, data: bytes, scrub: Scrub, ends: re.Pattern[str]) -> Iterator[_Span]:
    tried = ""
    for hit in ends.finditer(text):
        if tried and text.startswith(tried, hit.start()):
            continue
        tried = text[hit.start() : hit.start() + scrub.length]
        if _digest(scrub.id, tried) == scrub.digest:
            found, end = tried.encode(errors="surrogatepass"), 0
            while (start := data.find(found, end)) >= 0:
                end = start + len(found)
                yield start, end, "forgotten"
            return


def _replaced(data: bytes, spans: list[_Span]) -> bytes:
    """Put a placeholder for each run of overlapping spans, never cutting an existing one."""
    marks = [(-1, -1), *(mark.span() for mark in _PLACEHOLDERS.finditer(data))]
    starts = [start for start, _ in marks]
    parts, done = [], 0
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
        start = max(start, marks[bisect_right(starts, start) - 1][1])
        last = marks[bisect_right(starts, end - 1) - 1]
        end = last[0] if end < last[1] else end
        if start < end:
            if start >= done:
                parts += [data[done:start], f"[REDACTED:{label}]".encode()]
            done = max(done, end)
    return b"".join([*parts, data[done:]])


class Redactor:
    """Replaces known kinds of secret, the user's RE2 patterns and forgotten strings."""

    def __init__(self, patterns: Sequence[str] = (), scrubs: Sequence[Scrub] = ()) -> None:
        self._patterns = []
        for pattern in patterns:
            try:
                self._patterns.append(_compile(pattern, re2.Options.Encoding.UTF8))
            except re2.error as error:
                problem = error.args[0].decode(errors="replace")
                raise RecallettaError(
                    f"A redaction pattern is not valid: {problem}.",
                    fix="correct it in config.toml; RE2 has no lookaround or backreferences",
                ) from None
        self._scrubs = []
        for scrub in scrubs:
            first, last = map(re.escape, scrub.ends)
            ends = re.compile(f"{first}(?=.{{{scrub.length - 2}}}{last})", re.DOTALL)
            self._scrubs.append((scrub, ends))

    def __call__(self, text: str) -> str:
        # A replacement can change how its neighbours read, so repeat until nothing changes.
        while True:
            data = text.encode(errors="surrogatepass")
            spans = list(_built_in(data))
            for pattern in self._patterns:
                spans += [(hit.start(), hit.end(), "custom") for hit in pattern.finditer(data)]
            for scrub, ends in self._scrubs:
                spans += _forgotten(text, data, scrub, ends)
            if not spans or (redacted := _replaced(data, spans)) == data:
                return text
            try:
                text = redacted.decode(errors="surrogatepass")
            except UnicodeDecodeError:  # a pattern with \C can end inside a character
                text = redacted.decode(errors="ignore")
