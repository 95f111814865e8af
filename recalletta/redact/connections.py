"""Secrets in URLs, connection strings, `.pgpass` and HTTP headers, and keys with a vague prefix."""

from collections.abc import Iterator
from functools import partial

from recalletta.redact.detector import LOOKAHEAD, QUOTE, Match, LazyPattern, Detector, SecretSpan
from recalletta.redact.lines import line_start
from recalletta.redact.values import (
    is_generated,
    is_placeholder,
    is_password_like,
    looks_like_secret,
)
from recalletta.redact.vendor_keys import AMBIGUOUS_PREFIX_KEY, INFIXES, KEY_WITH_INFIX

# One `name=value;` of a cookie header.
_COOKIE = LazyPattern(r"""[ ]?([\w.-]+)=(?:"(?=[\w+/=.-]+"))?([^\s;"'`\\]*)"?;?""")
# `user:password`, and below `user/password`, at the end of the text before an `@`.
_GO_LOGIN = LazyPattern(r"""(?:(?<=\\n)|(?<![\w./]))[A-Za-z_][\w.-]*:(?!//|\d+:)([^\s"'`]+)$""")
_ORACLE_LOGIN = LazyPattern(r"""(?:(?<=\\n)|(?<![\w./@-]))\w+/([^\s/"'`]+)$""")
_WITH_INFIX = LazyPattern(KEY_WITH_INFIX)
# A word that documentation puts in a password's place.
_EXAMPLE = LazyPattern(r"(?i)pass(?:word|wd)?|pwd?")


def _captured(data: bytes, match: Match, label: str = "token") -> Iterator[SecretSpan]:
    """The captured text, in a place that only a secret can fill."""
    if not is_placeholder(match[1]):
        yield match.start(1), match.end(1), label


# Yields group 1 as a password, unless it is a placeholder.
_password = partial(_captured, label="password")


def _credential(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The captured text, in a place that a word could fill too."""
    value = match[1].rstrip(b".")
    if is_generated(value, 10) or (value.isalnum() and is_password_like(value)):
        yield from _captured(data, match)


def _prefixed_key(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """A key (group 1), if what follows its prefix (group 2) is random, and so no name in code."""
    if is_generated(match[2], 24) and not match[2].isalpha():
        yield match.start(1), match.end(1), "api-key"


def _key_around(data: bytes, match: Match) -> Iterator[SecretSpan]:
    for key in _WITH_INFIX.finditer(data, max(0, match.start() - 40), match.end() + LOOKAHEAD):
        yield key.start(), key.end(), "api-key"


def _cookies(data: bytes, match: Match) -> Iterator[SecretSpan]:
    position = match.start(1)
    while cookie := _COOKIE.match(data, position):
        position = cookie.end()
        attribute = cookie[1].lower() in (b"path", b"domain", b"expires", b"max-age", b"samesite")
        if not attribute and not is_placeholder(cookie[2]):
            yield cookie.start(2), cookie.end(2), "cookie"


def _go_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The password in `user:password@tcp(host)`."""
    login = _GO_LOGIN.search(data, line_start(data, match.start()), match.start())
    if login and not _EXAMPLE.fullmatch(login[1]):
        yield from _password(data, login)


def _oracle_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The password in `user/password@host/service`, which a package and its version resemble."""
    login = _ORACLE_LOGIN.search(data, line_start(data, match.start()), match.start())
    if login and looks_like_secret(b"password", login[1]):
        yield from _password(data, login)


def _pgpass(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The last field of `host:port:database:user:password`, but not of an ARN or IPv6 address."""
    if b"arn:" in data[line_start(data, match.start()) : match.start()] or _EXAMPLE.fullmatch(
        match[1]
    ):
        return
    is_address = max(map(len, match[0].split(b":"))) <= 4
    if match[0].startswith(b":5432:") or (
        looks_like_secret(b"password", match[1]) and not is_address
    ):
        yield from _password(data, match)


# What lies between a header's name and its value, in HTTP, JSON or code.
_HEADER = rf"(?:{QUOTE}?\]? ?[:=] ?{QUOTE}?|{QUOTE},? ?{QUOTE}| {QUOTE})"
_TOKEN = r"([\w.~+/=|:-]{6,})"
_DATABASE = r"(?:postgres(?:ql)?|mysql|mongodb|rediss?|amqps?|mssql|sqlserver)(?:\+\w+)?"
_PGPASS_FIELD = r"(?:\*|[A-Za-z_][\w.@-]*)"
# In the examples, … is the secret.
DETECTORS = [
    # Authorization: Bearer …
    Detector(rf"(?i:authorization{_HEADER}(?:bearer|basic|token) +){_TOKEN}", _captured),
    # Authorization: AnyScheme …, or just: bearer …
    Detector(rf"(?i:authorization{_HEADER}[a-z]{{3,12}} |bearer ){_TOKEN}", _credential),
    # Basic …
    Detector(r"Basic ([A-Za-z0-9+/]{10,}={1,2}|[A-Za-z0-9+/]{20,})", _credential),
    # Cookie: name=…; other=…
    Detector(rf"(?:(?i:cookie){_HEADER}|--cookie {QUOTE}?| -b {QUOTE})([\w.-]{{1,80}}=)", _cookies),
    # JSESSIONID=…
    Detector(r"(?:PHPSESSID|JSESSIONID|connect\.sid|_session)=([\w%.-]{20,})", _credential),
    # An OpenAI key straight after an escape or an underscore: %20sk-…
    Detector(
        r"(?:\\[nrt]|%[0-9A-F]{2}|_)(sk-[A-Za-z0-9]{20}[\w-]*)",
        partial(_captured, label="openai-key"),
    ),
    # key-…, sk_…, and other prefixes that names in code have too
    Detector(AMBIGUOUS_PREFIX_KEY, _prefixed_key),
    # ….atlasv1.…, …-us6
    Detector(INFIXES, _key_around),
    # https://alice:…@host
    Detector(r"""://[^\s:/"'\[]*:([^\s/"`<>][^\s/"`]*|[A-Za-z+][\w+/=]+)@[\w\[$]""", _password),
    # postgres://alice:…@host, with a slash in the password
    Detector(rf"""{_DATABASE}://[\w.-]*:(\d*[^\s\d"`/,@:][^\s"`,@:]*)@\w""", _password),
    # https://…@host
    Detector(r"://([\w-]{20,}):?@", _credential),
    # ?sig=…, &key=…
    Detector(
        r"[?&;](?i:sig|(?:x-amz-|x-goog-)?signature|key|appid)=([\w%+/=.-]{16,})",
        _credential,
    ),
    # A Slack webhook's URL
    Detector(r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})", _captured),
    # A Discord webhook's URL
    Detector(r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})", _captured),
    # A Teams webhook's URL
    Detector(r"webhook\.office\.com/webhookb2/([\w@/-]{40,})", _captured),
    # An Infura, Alchemy or Zapier URL
    Detector(
        r"(?:(?:infura\.io/v3|alchemy\.com/v2)/|hooks\.zapier\.com/hooks/catch/)([\w/-]{12,})",
        _credential,
    ),
    # alice:…@tcp(host), as in Go
    Detector(r"@(?:tcp[46]?|unix|cloudsql)\(|\b@(?:/\w|\([\w.-]+:\d)", _go_password),
    # [smtp.example.com]:587 alice:…, as in Postfix
    Detector(r""":(?:25|465|587)[ \t]+[\w.@+-]+:([^\s"'\\]{6,})""", _credential),
    # jdbc:oracle:thin:alice/…@host, connect alice/…@host
    Detector(
        r"""(?:jdbc:oracle:\w+:|(?i:\bconn(?:ect)? |(?:conn|dsn|userid)=["']?))\w+/([^\s"'`/]+)@""",
        _password,
    ),
    # alice/…@host:1521/service
    Detector(
        r"\b@(?://|\(DESCRIPTION|[a-uw-z][\w.-]*(?::\d+)?/\w|[\w.-]+:152\d)", _oracle_password
    ),
    # host:5432:database:alice:…, in .pgpass
    Detector(
        rf""":(?:\d{{4,5}}|\*):{_PGPASS_FIELD}:{_PGPASS_FIELD}:((?:[^\s"'`\\:]|\\+:)+)(?:$|[\r\n"'`\\]| >)""",
        _pgpass,
    ),
]
