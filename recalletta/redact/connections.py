"""Detects secrets in URLs, connection strings, `.pgpass` and HTTP headers.

It also detects vendors' keys whose prefix alone does not identify them.
"""

from collections.abc import Iterator
from functools import partial

from recalletta.redact.detector import LOOKAHEAD, QUOTE, Detector, LazyPattern, Match, SecretSpan
from recalletta.redact.lines import line_start
from recalletta.redact.values import (
    is_generated,
    is_password_like,
    is_placeholder,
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


def _find_group(data: bytes, match: Match, label: str = "token") -> Iterator[SecretSpan]:
    """Yield the match's group 1 as a secret, unless it is a placeholder such as `$TOKEN`."""
    if not is_placeholder(match[1]):
        yield match.start(1), match.end(1), label


# Yields group 1 as a password, unless it is a placeholder.
_find_password = partial(_find_group, label="password")


def _find_credential(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the match's group 1 as a token, if it looks like one and not like an ordinary word."""
    value = match[1].rstrip(b".")
    if is_generated(value, 10) or (value.isalnum() and is_password_like(value)):
        yield from _find_group(data, match)


def _find_prefixed_key(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield a key such as `sk_…` (group 1), if the part after its prefix (group 2) looks random.

    Names in code have such prefixes too.
    """
    if is_generated(match[2], 24) and not match[2].isalpha():
        yield match.start(1), match.end(1), "api-key"


def _find_key_around_infix(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the whole API key around a matched middle or ending, such as `.atlasv1.` or `-us6`."""
    for key in _WITH_INFIX.finditer(data, max(0, match.start() - 40), match.end() + LOOKAHEAD):
        yield key.start(), key.end(), "api-key"


def _find_cookies(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield each cookie's value in a header, except placeholders and attributes such as `Path`."""
    position = match.start(1)
    while cookie := _COOKIE.match(data, position):
        position = cookie.end()
        attribute = cookie[1].lower() in (b"path", b"domain", b"expires", b"max-age", b"samesite")
        if not attribute and not is_placeholder(cookie[2]):
            yield cookie.start(2), cookie.end(2), "cookie"


def _find_go_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the password in Go's `user:password@tcp(host)`, looking back from the matched `@`."""
    login = _GO_LOGIN.search(data, line_start(data, match.start()), match.start())
    if login and not _EXAMPLE.fullmatch(login[1]):
        yield from _find_password(data, login)


def _find_oracle_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the password in Oracle's `user/password@host/service`, looking back from the `@`.

    It must look like a password, since `scope/package@version` has the same form.
    """
    login = _ORACLE_LOGIN.search(data, line_start(data, match.start()), match.start())
    if login and looks_like_secret(b"password", login[1]):
        yield from _find_password(data, login)


def _find_pgpass_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the password of `host:port:database:user:password`, unless it is an ARN or IPv6."""
    if b"arn:" in data[line_start(data, match.start()) : match.start()] or _EXAMPLE.fullmatch(
        match[1]
    ):
        return
    is_address = max(map(len, match[0].split(b":"))) <= 4
    if match[0].startswith(b":5432:") or (
        looks_like_secret(b"password", match[1]) and not is_address
    ):
        yield from _find_password(data, match)


# What lies between a header's name and its value, in HTTP, JSON or code.
_HEADER = rf"(?:{QUOTE}?\]? ?[:=] ?{QUOTE}?|{QUOTE},? ?{QUOTE}| {QUOTE})"
_TOKEN = r"([\w.~+/=|:-]{6,})"
_DATABASE = r"(?:postgres(?:ql)?|mysql|mongodb|rediss?|amqps?|mssql|sqlserver)(?:\+\w+)?"
_PGPASS_FIELD = r"(?:\*|[A-Za-z_][\w.@-]*)"
# In the examples, … is the secret.
DETECTORS = [
    # Authorization: Bearer …
    Detector(rf"(?i:authorization{_HEADER}(?:bearer|basic|token) +){_TOKEN}", _find_group),
    # Authorization: AnyScheme …, or just: bearer …
    Detector(rf"(?i:authorization{_HEADER}[a-z]{{3,12}} |bearer ){_TOKEN}", _find_credential),
    # Basic …
    Detector(r"Basic ([A-Za-z0-9+/]{10,}={1,2}|[A-Za-z0-9+/]{20,})", _find_credential),
    # Cookie: name=…; other=…
    Detector(
        rf"(?:(?i:cookie){_HEADER}|--cookie {QUOTE}?| -b {QUOTE})([\w.-]{{1,80}}=)", _find_cookies
    ),
    # JSESSIONID=…
    Detector(r"(?:PHPSESSID|JSESSIONID|connect\.sid|_session)=([\w%.-]{20,})", _find_credential),
    # An OpenAI key straight after an escape or an underscore: %20sk-…
    Detector(
        r"(?:\\[nrt]|%[0-9A-F]{2}|_)(sk-[A-Za-z0-9]{20}[\w-]*)",
        partial(_find_group, label="openai-key"),
    ),
    # key-…, sk_…, and other prefixes that names in code have too
    Detector(AMBIGUOUS_PREFIX_KEY, _find_prefixed_key),
    # ….atlasv1.…, …-us6
    Detector(INFIXES, _find_key_around_infix),
    # https://alice:…@host
    Detector(
        r"""://[^\s:/"'\[]*:([^\s/"`<>][^\s/"`]*|[A-Za-z+][\w+/=]+)@[\w\[$]""", _find_password
    ),
    # postgres://alice:…@host, with a slash in the password
    Detector(rf"""{_DATABASE}://[\w.-]*:(\d*[^\s\d"`/,@:][^\s"`,@:]*)@\w""", _find_password),
    # https://…@host
    Detector(r"://([\w-]{20,}):?@", _find_credential),
    # ?sig=…, &key=…
    Detector(
        r"[?&;](?i:sig|(?:x-amz-|x-goog-)?signature|key|appid)=([\w%+/=.-]{16,})",
        _find_credential,
    ),
    # A Slack webhook's URL
    Detector(r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})", _find_group),
    # A Discord webhook's URL
    Detector(r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})", _find_group),
    # A Teams webhook's URL
    Detector(r"webhook\.office\.com/webhookb2/([\w@/-]{40,})", _find_group),
    # An Infura, Alchemy or Zapier URL
    Detector(
        r"(?:(?:infura\.io/v3|alchemy\.com/v2)/|hooks\.zapier\.com/hooks/catch/)([\w/-]{12,})",
        _find_credential,
    ),
    # alice:…@tcp(host), as in Go
    Detector(r"@(?:tcp[46]?|unix|cloudsql)\(|\b@(?:/\w|\([\w.-]+:\d)", _find_go_password),
    # [smtp.example.com]:587 alice:…, as in Postfix
    Detector(r""":(?:25|465|587)[ \t]+[\w.@+-]+:([^\s"'\\]{6,})""", _find_credential),
    # jdbc:oracle:thin:alice/…@host, connect alice/…@host
    Detector(
        r"""(?:jdbc:oracle:\w+:|(?i:\bconn(?:ect)? |(?:conn|dsn|userid)=["']?))\w+/([^\s"'`/]+)@""",
        _find_password,
    ),
    # alice/…@host:1521/service
    Detector(
        r"\b@(?://|\(DESCRIPTION|[a-uw-z][\w.-]*(?::\d+)?/\w|[\w.-]+:152\d)", _find_oracle_password
    ),
    # host:5432:database:alice:…, in .pgpass
    Detector(
        rf""":(?:\d{{4,5}}|\*):{_PGPASS_FIELD}:{_PGPASS_FIELD}:((?:[^\s"'`\\:]|\\+:)+)(?:$|[\r\n"'`\\]| >)""",
        _find_pgpass_password,
    ),
]
