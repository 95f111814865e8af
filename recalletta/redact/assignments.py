"""Secrets that follow their name: in settings, code, flags, Markdown and prose."""

from collections.abc import Iterator

from recalletta.redact.detector import (
    LOOKAHEAD,
    QUOTE,
    AfterNameDetector,
    Match,
    LazyPattern,
    Detector,
    SecretSpan,
)
from recalletta.redact.lines import LINE_END, MARGIN, NEWLINE, lines_from
from recalletta.redact.names import (
    NAME,
    PASSWORD_TRANSLATED,
    NameKind,
    classify_name,
    label_for_name,
    read_name_before,
)
from recalletta.redact.values import (
    find_assigned_secret,
    is_random,
    is_placeholder,
    find_nearby_secret,
    read_value,
)

# The start of another assignment: `LOG_LEVEL=x`.
_VARIABLE_SET = LazyPattern(r"[A-Z]{2,20}(?:_[A-Z]{2,20}){1,6}=[^\s=]")
_SMALL_WORD = LazyPattern(r"\b(?:the|and|for|with|that|are|from|was|not|your?|should|which)\b")


def _name(data: bytes, match: Match) -> bytes:
    """Return the name that ends where the separator, a detector's first group, starts."""
    return read_name_before(data, match.start(1))[0]


def _assigned(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value after a separator that assigns it."""
    name, before = read_name_before(data, match.start(1))
    return find_assigned_secret(data, name, match[1].lstrip(b"\\\"']"), match.end(1), before)


def _nearby(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value after a separator that words or code could follow too."""
    if _VARIABLE_SET.match(data, match.end(1)):  # whose own name says whether it holds a secret
        return iter(())
    return find_nearby_secret(data, _name(data, match), match.end(1))


def _next_line(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value that is alone on its line, where a line number must not count as a part of it."""
    line = next(lines_from(data, match.end(1), match.end(1) + LOOKAHEAD))
    return find_nearby_secret(data, _name(data, match), max(line.start, match.end(1)))


def _random(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value after a separator so loose that even a password must look random."""
    for start, end, label in _nearby(data, match):
        if is_random(data[start:end], 12):
            yield start, end, label


def _stated(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The quoted value in a sentence such as: the password is "…"."""
    name = _name(data, match)
    start, end, _ = read_value(data, match.end(1), match.end(1) + LOOKAHEAD)
    if classify_name(name) is NameKind.PASSWORD and not is_placeholder(data[start:end]):
        yield start, end, label_for_name(name)
    else:
        yield from _nearby(data, match)


def _directive(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The password in a settings file that has only spaces between name and value."""
    end = read_value(data, match.end(1), match.end(1) + LOOKAHEAD)[1]
    if LINE_END.match(data, end, end + 40):
        return find_assigned_secret(data, b"password", b" ", match.end(1))
    return _password(data, match)


def _second_argument(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The string after a quoted name: a default in `getenv("NAME", "…")`, or an item of a list."""
    name = _name(data, match)
    opening = data[max(0, match.start() - 100) : match.start() - len(name)].rstrip(b"\\\"' ")
    if name.isupper() and opening.endswith(b"("):
        return _assigned(data, match)
    return _nearby(data, match)


def _password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value after the first group, where a password is likely."""
    return find_nearby_secret(data, b"password", match.end(1))


def _preceding(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The word before "as the password"."""
    if (space := data.rfind(b" ", max(0, match.start() - LOOKAHEAD), match.start())) >= 0:
        yield from find_nearby_secret(data, match[1], space + 1)


def _words(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """A recovery phrase or a passphrase, which has hardly any of a sentence's small words."""
    if len(set(_SMALL_WORD.findall(match[1]))) <= match[1].count(b" ") // 11:
        yield match.start(1), match.end(1), "secret"


def _captured(data: bytes, match: Match) -> Iterator[SecretSpan]:
    yield match.start(1), match.end(1), "secret"


# An assignment operator, after any quote and bracket that close the name.
_ASSIGNS = rf"{QUOTE}?\]?[ \t]*(?::=|=>|:-|\?=|[=:])[ \t]*"
_NEXT_LINE = NEWLINE + MARGIN
# The start of a string literal.
_STRING = rf"""[bru@]?{QUOTE}[^\s"']{{3}}"""

_SUFFIXED_NAME = (  # `DB_PASSWORD_READONLY`
    r"(?:(?i:password|secret|token|api_?key)(?:[_-][A-Za-z0-9]+|[A-Z][a-z]+){1,3}"
    r"|(?:PASS|_KEY|_PAT|_SALT)(?:_[A-Z0-9]+){1,3})"
)
# In the tables below, each pattern's first group is the separator between a name and its value,
# unless its function says otherwise. In the examples, … is the secret.
_SETTINGS = [
    # password: str = "…"
    AfterNameDetector(rf"((?:: ?[\w\[\]|& ]{{1,24}}| string|\[\d*\]) = )[bru]?{QUOTE}", _assigned),
    # password=…, "token": "…", secret => …
    AfterNameDetector(rf"({_ASSIGNS}(?:&\w+ |!!\w+ )?)[^\s=]", _assigned),
    # password = "…" -> "…", the new value in a Terraform plan
    AfterNameDetector(rf'( += {QUOTE}[^\s"]+" -> ){QUOTE}', _assigned),
    # <password>…</password>, <th>Password</th><td>…</td>
    AfterNameDetector(
        rf"({QUOTE}?>| [Tt]ype={QUOTE}[\w:/#.-]+{QUOTE}>|</t[dh]><td>)[^\s<>]+</", _assigned
    ),
    # Authorization: …
    Detector(rf"(?i:authorization)({_ASSIGNS})[^\s=]", _assigned),
    # ${DB_PASSWORD-…}
    Detector(rf"\$\{{\w*{NAME}(-)\w", _assigned),
    # DB_PASSWORD_READONLY=…
    Detector(rf"{_SUFFIXED_NAME}({_ASSIGNS}){QUOTE}?[\w+/-]{{12}}", _random),
    # secret_id: UUID
    Detector(rf"(?i:secret[_-]id){QUOTE}?[ =:]+{QUOTE}?([0-9a-f]{{8}}-[0-9a-f-]{{27}})", _captured),
    # ENV DB_PASSWORD …, #define API_KEY …
    Detector(rf"(?:ENV|ARG|#define|[Ss]et[Ee]nv|setx|set -[gxU]+) +\w*{NAME}([ \t]+)\S", _assigned),
    # requirepass …
    Detector(r"((?:requirepass|masterauth|rootpw|bindpw|auth_pass) +)\S", _directive),
    # machine example.com password …, in .netrc
    Detector(rf"((?:login|machine) \S+(?: +|{_NEXT_LINE})password +)\S", _directive),
    # --db-password …
    Detector(rf"--(?:[a-z]+-){{0,3}}(?:api|db|auth)?{NAME}( )[^\s-]", _assigned),
    # -storepass …
    Detector(rf" -(?:src|dest|new)?(?:store|key|[Aa]pi|Access)?{NAME}( )[^\s-]", _assigned),
]

_DEFAULT = r"(?i:default(?:_?value)?) ?[=:(] ?"
# An operator or a method that gives a default: `||`, `??`, ` or `, `.unwrap_or(`.
_FALLBACK = r"(?: ?(?:\|\||\?\?|\?:) ?| or | \{ |\.(?:unwrap_or|orElse|getOrElse)\()"
_OPTIONS = rf"(?:\w+=[^\n(),]+, |{QUOTE}[\w-]+{QUOTE}, ){{1,3}}"
_CALL = r"(?:new )?(?:[\w.\[\]]+(?:\(\)|::)){0,3}[\w.\[\]]+\("
_LOGIN = r"(?i:auth|login|credentials?|authenticate)(?: ?= ?)?\("
_CONNECT = r"(?:getConnection|_connect)\([^\s(,]+, ?"
_SIGN = r"(?:jwt\.(?:sign|verify|encode|decode)|createHmac)\("
_CODE = [
    # env.PASSWORD || "…"
    AfterNameDetector(rf"((?:{QUOTE}?[\])])?{_FALLBACK}){_STRING}", _assigned),
    # getenv("PASSWORD", "…")
    AfterNameDetector(
        rf"({QUOTE} ?,(?: *|{_NEXT_LINE})(?:{_DEFAULT})?){_STRING}", _second_argument
    ),
    # define('AUTH_SALT', '…'), where the salt may have a space anywhere
    AfterNameDetector(r"(', +)'[^\s']{0,2} ", _second_argument),
    # add_argument("--password", help="x", default="…")
    AfterNameDetector(rf"({QUOTE}, {_OPTIONS}{_DEFAULT}){_STRING}", _nearby),
    # <input name="password" value="…">
    AfterNameDetector(rf"({QUOTE} (?:value=|(?:env-?)?[dD]efault:)){_STRING}", _nearby),
    # password == "…"
    AfterNameDetector(rf"({QUOTE}?\]? [=!]==? ){_STRING}", _nearby),
    # setPassword("…")
    AfterNameDetector(rf"""(\(){_STRING}[^\s"']*{QUOTE}\)""", _nearby),
    # locator("#password").fill("…")
    AfterNameDetector(rf"({QUOTE}\]?{QUOTE}?\)\.(?:fill|type|send_?[kK]eys)\(){_STRING}", _nearby),
    # secret = new Key("…")
    AfterNameDetector(rf"((?:: \w+)? ?:?[=:] ?{_CALL}(?:{_DEFAULT})?){_STRING}", _random),
    # login("alice", "…"), getConnection(url, "alice", "…")
    Detector(rf"((?:{_LOGIN}|{_CONNECT}){QUOTE}[\w.@+-]+{QUOTE}, ?){_STRING}", _password),
    # jwt.sign(payload, "…")
    Detector(rf"({_SIGN}(?:[^\s(,]+|\{{[^\n{{}}]*\}}), ?){_STRING}", _password),
]

_EMPHASIS = r"(?:\*\*?|__|`|\*\*`|`\*\*)"  # of Markdown
# A hyphen, an en or em dash, or an arrow.
_DASH = r"(?:->?|\xe2\x80[\x93\x94]|\xe2\x86\x92)"
# Text with a digit, or with letter cases mixed as in no ordinary word.
_NOT_A_WORD = r"(?:\\+[\x22\x27])?[^\s\\]*(?:\d|[a-z][A-Z]+[a-z]{1,2}[A-Z]|[A-Z]{3}[a-z])"
_SOME_WORDS = r"(?: [\w@.()'-]+){1,6}"
_ALONE_ON_LINE = rf"(?:`|{QUOTE})?[^\s\\`#>@+-][^\s\\]{{5,}}(?:{QUOTE}[,;]?)?(?:$|{NEWLINE})"
# What ends a line that announces a value: `:`, ` is:`, `= (`, `= <<EOF`.
_OPENING = (
    rf"(?:{QUOTE}?(?: is)? ?[:=]{_EMPHASIS}?(?: [(\\]| <<[-~]?\w+| {QUOTE}{{3}})?|{_EMPHASIS})? *"
)
_PHRASE = r"(?i:mnemonic|seed|phrase|recovery[ _]words)(?:_?[A-Za-z]{0,8}|(?: [a-z]+){1,3})\W{1,6}"
_ACCOUNT = r"(?i:log ?in|sign in|credentials|creds)(?: with| as| are| is)?\W{1,4}[\w.@+-]+`?"
_PHRASES = [
    # mnemonic: followed by 12 to 24 words
    Detector(
        rf"{_PHRASE}(?:{_NEXT_LINE}{QUOTE}?)?((?:[a-z]{{3,8}} ){{11,23}}[a-z]{{3,8}})\b",
        _words,
    ),
    # passphrase: followed by 4 to 10 words
    Detector(rf"(?i:passphrase)(?:=|: )((?:[a-z]+ ){{3,9}}[a-z]+)(?:$|{NEWLINE})", _words),
]
_PROSE = [
    # **Password:** …
    AfterNameDetector(rf"((?:{_EMPHASIS} ?[:=]|:{_EMPHASIS}) +)\S", _assigned),
    # the password is "…"
    AfterNameDetector(rf"( (?:is:?|was|to) )(?:{QUOTE}|`)", _stated),
    # the password is …, token → …
    AfterNameDetector(
        rf"({_EMPHASIS}?(?: (?:is:?|was|to|{_DASH}))?(?:[ \t]|\\+t)+){_NOT_A_WORD}", _nearby
    ),
    # the password for the staging database is …
    AfterNameDetector(
        rf"((?: is \w+ed)? (?:for|of|on|to)(?: [\w@.'-]+){{1,4}}(?: is:?|:) +){_NOT_A_WORD}",
        _nearby,
    ),
    # password (admin): …
    AfterNameDetector(rf"( \([\w .@-]+\): +){_NOT_A_WORD}", _nearby),
    # the token that CI uses: …
    AfterNameDetector(
        rf"({_SOME_WORDS}(?::| {_DASH})(?: +|(?:{_NEXT_LINE}){{1,2}}))[\w+/`]{{12}}", _random
    ),
    # Password: and then … alone on the next line, perhaps after a blank one or a code fence
    AfterNameDetector(
        rf"({_OPENING}(?:{_NEXT_LINE}(?:```[a-z]*)?){{1,3}}){_ALONE_ON_LINE}",
        _next_line,
    ),
    # log in with alice / …
    Detector(rf"({_ACCOUNT} / )\S", _password),
    # Passwort: …
    Detector(rf"({PASSWORD_TRANSLATED}(?: ?: ?|\xef\xbc\x9a))\S", _password),
    # use … as the password
    Detector(r" as (?:the|your|my) (?:\w+ )?(password|token|API key|secret)", _preceding),
]

DETECTORS = [*_PHRASES, *_SETTINGS, *_CODE, *_PROSE]
