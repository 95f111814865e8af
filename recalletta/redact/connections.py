"""Secrets in URLs, connection strings, `.pgpass` and HTTP headers, and keys with a vague prefix."""

from collections.abc import Iterator
from functools import partial

from recalletta.redact.detector import LOOK, QUOTE, Hit, LazyPattern, Rule, Span
from recalletta.redact.lines import line_start
from recalletta.redact.values import is_generated, is_stand_in, is_unusual, looks_secret
from recalletta.redact.vendor_keys import AMBIGUOUS, INFIXES, WITH_INFIX

_COOKIE = LazyPattern(r"""[ ]?([\w.-]+)=(?:"(?=[\w+/=.-]+"))?([^\s;"'`\\]*)"?;?""")
_GO_LOGIN = LazyPattern(r"""(?:(?<=\\n)|(?<![\w./]))[A-Za-z_][\w.-]*:(?!//|\d+:)([^\s"'`]+)$""")
_ORACLE_LOGIN = LazyPattern(r"""(?:(?<=\\n)|(?<![\w./@-]))\w+/([^\s/"'`]+)$""")
_WITH_INFIX = LazyPattern(WITH_INFIX)
_EXAMPLE = LazyPattern(r"(?i)pass(?:word|wd)?|pwd?")


def _captured(data: bytes, hit: Hit, label: str = "token") -> Iterator[Span]:
    """The captured text, in a place that only a secret can fill."""
    if not is_stand_in(hit[1]):
        yield hit.start(1), hit.end(1), label


_password = partial(_captured, label="password")


def _credential(data: bytes, hit: Hit) -> Iterator[Span]:
    """The captured text, in a place that a word could fill too."""
    value = hit[1].rstrip(b".")
    if is_generated(value, 10) or (value.isalnum() and is_unusual(value)):
        yield from _captured(data, hit)


def _prefixed_key(data: bytes, hit: Hit) -> Iterator[Span]:
    """A key (group 1), if what follows its prefix (group 2) is random, and so no name in code."""
    if is_generated(hit[2], 24) and not hit[2].isalpha():
        yield hit.start(1), hit.end(1), "api-key"


def _key_around(data: bytes, hit: Hit) -> Iterator[Span]:
    for key in _WITH_INFIX.finditer(data, max(0, hit.start() - 40), hit.end() + LOOK):
        yield key.start(), key.end(), "api-key"


def _cookies(data: bytes, hit: Hit) -> Iterator[Span]:
    position = hit.start(1)
    while cookie := _COOKIE.match(data, position):
        position = cookie.end()
        attribute = cookie[1].lower() in (b"path", b"domain", b"expires", b"max-age", b"samesite")
        if not attribute and not is_stand_in(cookie[2]):
            yield cookie.start(2), cookie.end(2), "cookie"


def _go_password(data: bytes, hit: Hit) -> Iterator[Span]:
    """The password in `user:password@tcp(host)`."""
    login = _GO_LOGIN.search(data, line_start(data, hit.start()), hit.start())
    if login and not _EXAMPLE.fullmatch(login[1]):
        yield from _password(data, login)


def _oracle_password(data: bytes, hit: Hit) -> Iterator[Span]:
    """The password in `user/password@host/service`, which a package and its version resemble."""
    login = _ORACLE_LOGIN.search(data, line_start(data, hit.start()), hit.start())
    if login and looks_secret(b"password", login[1]):
        yield from _password(data, login)


def _pgpass(data: bytes, hit: Hit) -> Iterator[Span]:
    """The last field of `host:port:database:user:password`, but not of an ARN or IPv6 address."""
    if b"arn:" in data[line_start(data, hit.start()) : hit.start()] or _EXAMPLE.fullmatch(hit[1]):
        return
    is_address = max(map(len, hit[0].split(b":"))) <= 4
    if hit[0].startswith(b":5432:") or (looks_secret(b"password", hit[1]) and not is_address):
        yield from _password(data, hit)


_HEADER = rf"(?:{QUOTE}?\]? ?[:=] ?{QUOTE}?|{QUOTE},? ?{QUOTE}| {QUOTE})"
_TOKEN = r"([\w.~+/=|:-]{6,})"
_DATABASE = r"(?:postgres(?:ql)?|mysql|mongodb|rediss?|amqps?|mssql|sqlserver)(?:\+\w+)?"
_PGPASS_FIELD = r"(?:\*|[A-Za-z_][\w.@-]*)"
RULES = [
    Rule(rf"(?i:authorization{_HEADER}(?:bearer|basic|token) +){_TOKEN}", _captured),
    Rule(rf"(?i:authorization{_HEADER}[a-z]{{3,12}} |bearer ){_TOKEN}", _credential),
    Rule(r"Basic ([A-Za-z0-9+/]{10,}={1,2}|[A-Za-z0-9+/]{20,})", _credential),
    Rule(rf"(?:(?i:cookie){_HEADER}|--cookie {QUOTE}?| -b {QUOTE})([\w.-]{{1,80}}=)", _cookies),
    Rule(r"(?:PHPSESSID|JSESSIONID|connect\.sid|_session)=([\w%.-]{20,})", _credential),
    Rule(
        r"(?:\\[nrt]|%[0-9A-F]{2}|_)(sk-[A-Za-z0-9]{20}[\w-]*)",
        partial(_captured, label="openai-key"),
    ),
    Rule(AMBIGUOUS, _prefixed_key),
    Rule(INFIXES, _key_around),
    Rule(r"""://[^\s:/"'\[]*:([^\s/"`<>][^\s/"`]*|[A-Za-z+][\w+/=]+)@[\w\[$]""", _password),
    Rule(rf"""{_DATABASE}://[\w.-]*:(\d*[^\s\d"`/,@:][^\s"`,@:]*)@\w""", _password),
    Rule(r"://([\w-]{20,}):?@", _credential),
    Rule(
        r"[?&;](?i:sig|(?:x-amz-|x-goog-)?signature|key|appid)=([\w%+/=.-]{16,})",
        _credential,
    ),
    Rule(r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})", _captured),
    Rule(r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})", _captured),
    Rule(r"webhook\.office\.com/webhookb2/([\w@/-]{40,})", _captured),
    Rule(
        r"(?:(?:infura\.io/v3|alchemy\.com/v2)/|hooks\.zapier\.com/hooks/catch/)([\w/-]{12,})",
        _credential,
    ),
    Rule(r"@(?:tcp[46]?|unix|cloudsql)\(|\b@(?:/\w|\([\w.-]+:\d)", _go_password),
    Rule(r""":(?:25|465|587)[ \t]+[\w.@+-]+:([^\s"'\\]{6,})""", _credential),
    Rule(
        r"""(?:jdbc:oracle:\w+:|(?i:\bconn(?:ect)? |(?:conn|dsn|userid)=["']?))\w+/([^\s"'`/]+)@""",
        _password,
    ),
    Rule(r"\b@(?://|\(DESCRIPTION|[a-uw-z][\w.-]*(?::\d+)?/\w|[\w.-]+:152\d)", _oracle_password),
    Rule(
        rf""":(?:\d{{4,5}}|\*):{_PGPASS_FIELD}:{_PGPASS_FIELD}:((?:[^\s"'`\\:]|\\+:)+)(?:$|[\r\n"'`\\]| >)""",
        _pgpass,
    ),
]
