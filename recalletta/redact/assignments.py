"""Detects secrets that follow their name: in settings, code, flags, Markdown and prose."""

from collections.abc import Iterator

from recalletta.redact.detector import (
    LOOKAHEAD,
    QUOTE,
    AfterNameDetector,
    Detector,
    LazyPattern,
    Match,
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
    find_nearby_secret,
    is_placeholder,
    is_random,
    read_value,
)

# The start of another assignment: `LOG_LEVEL=x`.
_VARIABLE_SET = LazyPattern(r"[A-Z]{2,20}(?:_[A-Z]{2,20}){1,6}=[^\s=]")
_SMALL_WORD = LazyPattern(r"\b(?:the|and|for|with|that|are|from|was|not|your?|should|which)\b")


def _name_of_match(data: bytes, match: Match) -> bytes:
    """Return the secret's name, which ends where the separator (the match's group 1) starts."""
    return read_name_before(data, match.start(1))[0]


def _find_assigned(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value after an assignment such as `password=`, if it is a secret."""
    name, before = read_name_before(data, match.start(1))
    return find_assigned_secret(data, name, match[1].lstrip(b"\\\"']"), match.end(1), before)


def _find_nearby(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value after a loose separator ("token is", `==`), if it looks like a secret.

    Ordinary words or code could follow such a separator too. Another assignment, such as
    `LOG_LEVEL=x`, is skipped.
    """
    if _VARIABLE_SET.match(data, match.end(1)):  # whose own name says whether it holds a secret
        return iter(())
    return find_nearby_secret(data, _name_of_match(data, match), match.end(1))


def _find_on_next_line(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value that is alone on a line below its name, if it looks like a secret.

    A line number before the value is not taken as part of it.
    """
    line = next(lines_from(data, match.end(1), match.end(1) + LOOKAHEAD))
    return find_nearby_secret(data, _name_of_match(data, match), max(line.start, match.end(1)))


def _find_if_random(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value after a very loose separator, only if it looks random, even for a password."""
    for start, end, label in _find_nearby(data, match):
        if is_random(data[start:end], 12):
            yield start, end, label


def _find_stated(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the quoted value in a sentence such as `the password is "…"`.

    After a password's name anything but a placeholder counts. Other values must look secret.
    """
    name = _name_of_match(data, match)
    start, end, _ = read_value(data, match.end(1), match.end(1) + LOOKAHEAD)
    if classify_name(name) is NameKind.PASSWORD and not is_placeholder(data[start:end]):
        yield start, end, label_for_name(name)
    else:
        yield from _find_nearby(data, match)


def _find_directive_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the password in a settings line such as `requirepass …`, which has no `=`.

    If more text follows on the line, it may be prose, so the value must look like a password.
    """
    end = read_value(data, match.end(1), match.end(1) + LOOKAHEAD)[1]
    if LINE_END.match(data, end, end + 40):
        return find_assigned_secret(data, b"password", b" ", match.end(1))
    return _find_likely_password(data, match)


def _find_second_argument(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the string after a quoted name, as in `getenv("PASSWORD", "…")`, if it is a secret.

    Outside such a call it may be just the next item of a list, and so must look like a secret.
    """
    name = _name_of_match(data, match)
    opening = data[max(0, match.start() - 100) : match.start() - len(name)].rstrip(b"\\\"' ")
    if name.isupper() and opening.endswith(b"("):
        return _find_assigned(data, match)
    return _find_nearby(data, match)


def _find_likely_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value after the match's group 1, if it looks like a password."""
    return find_nearby_secret(data, b"password", match.end(1))


def _find_preceding_word(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the word before a phrase such as "as the password", if it looks like a secret."""
    if (space := data.rfind(b" ", max(0, match.start() - LOOKAHEAD), match.start())) >= 0:
        yield from find_nearby_secret(data, match[1], space + 1)


def _find_word_phrase(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield group 1 as a recovery phrase or passphrase, unless it reads as a sentence.

    A sentence is known by small words such as "the" and "and".
    """
    if len(set(_SMALL_WORD.findall(match[1]))) <= match[1].count(b" ") // 11:
        yield match.start(1), match.end(1), "secret"


def _find_group(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the span of the match's group 1 as a secret, without any check. `data` is not used."""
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
    AfterNameDetector(
        rf"((?:: ?[\w\[\]|& ]{{1,24}}| string|\[\d*\]) = )[bru]?{QUOTE}", _find_assigned
    ),
    # password=…, "token": "…", secret => …
    AfterNameDetector(rf"({_ASSIGNS}(?:&\w+ |!!\w+ )?)[^\s=]", _find_assigned),
    # password = "…" -> "…", the new value in a Terraform plan
    AfterNameDetector(rf'( += {QUOTE}[^\s"]+" -> ){QUOTE}', _find_assigned),
    # <password>…</password>, <th>Password</th><td>…</td>
    AfterNameDetector(
        rf"({QUOTE}?>| [Tt]ype={QUOTE}[\w:/#.-]+{QUOTE}>|</t[dh]><td>)[^\s<>]+</", _find_assigned
    ),
    # Authorization: …
    Detector(rf"(?i:authorization)({_ASSIGNS})[^\s=]", _find_assigned),
    # ${DB_PASSWORD-…}
    Detector(rf"\$\{{\w*{NAME}(-)\w", _find_assigned),
    # DB_PASSWORD_READONLY=…
    Detector(rf"{_SUFFIXED_NAME}({_ASSIGNS}){QUOTE}?[\w+/-]{{12}}", _find_if_random),
    # secret_id: UUID
    Detector(
        rf"(?i:secret[_-]id){QUOTE}?[ =:]+{QUOTE}?([0-9a-f]{{8}}-[0-9a-f-]{{27}})", _find_group
    ),
    # ENV DB_PASSWORD …, #define API_KEY …
    Detector(
        rf"(?:ENV|ARG|#define|[Ss]et[Ee]nv|setx|set -[gxU]+) +\w*{NAME}([ \t]+)\S", _find_assigned
    ),
    # requirepass …
    Detector(r"((?:requirepass|masterauth|rootpw|bindpw|auth_pass) +)\S", _find_directive_password),
    # machine example.com password …, in .netrc
    Detector(rf"((?:login|machine) \S+(?: +|{_NEXT_LINE})password +)\S", _find_directive_password),
    # --db-password …
    Detector(rf"--(?:[a-z]+-){{0,3}}(?:api|db|auth)?{NAME}( )[^\s-]", _find_assigned),
    # -storepass …
    Detector(rf" -(?:src|dest|new)?(?:store|key|[Aa]pi|Access)?{NAME}( )[^\s-]", _find_assigned),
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
    AfterNameDetector(rf"((?:{QUOTE}?[\])])?{_FALLBACK}){_STRING}", _find_assigned),
    # getenv("PASSWORD", "…")
    AfterNameDetector(
        rf"({QUOTE} ?,(?: *|{_NEXT_LINE})(?:{_DEFAULT})?){_STRING}", _find_second_argument
    ),
    # define('AUTH_SALT', '…'), where the salt may have a space anywhere
    AfterNameDetector(r"(', +)'[^\s']{0,2} ", _find_second_argument),
    # add_argument("--password", help="x", default="…")
    AfterNameDetector(rf"({QUOTE}, {_OPTIONS}{_DEFAULT}){_STRING}", _find_nearby),
    # <input name="password" value="…">
    AfterNameDetector(rf"({QUOTE} (?:value=|(?:env-?)?[dD]efault:)){_STRING}", _find_nearby),
    # password == "…"
    AfterNameDetector(rf"({QUOTE}?\]? [=!]==? ){_STRING}", _find_nearby),
    # setPassword("…")
    AfterNameDetector(rf"""(\(){_STRING}[^\s"']*{QUOTE}\)""", _find_nearby),
    # locator("#password").fill("…")
    AfterNameDetector(
        rf"({QUOTE}\]?{QUOTE}?\)\.(?:fill|type|send_?[kK]eys)\(){_STRING}", _find_nearby
    ),
    # secret = new Key("…")
    AfterNameDetector(rf"((?:: \w+)? ?:?[=:] ?{_CALL}(?:{_DEFAULT})?){_STRING}", _find_if_random),
    # login("alice", "…"), getConnection(url, "alice", "…")
    Detector(
        rf"((?:{_LOGIN}|{_CONNECT}){QUOTE}[\w.@+-]+{QUOTE}, ?){_STRING}", _find_likely_password
    ),
    # jwt.sign(payload, "…")
    Detector(rf"({_SIGN}(?:[^\s(,]+|\{{[^\n{{}}]*\}}), ?){_STRING}", _find_likely_password),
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
        _find_word_phrase,
    ),
    # passphrase: followed by 4 to 10 words
    Detector(
        rf"(?i:passphrase)(?:=|: )((?:[a-z]+ ){{3,9}}[a-z]+)(?:$|{NEWLINE})", _find_word_phrase
    ),
]
_PROSE = [
    # **Password:** …
    AfterNameDetector(rf"((?:{_EMPHASIS} ?[:=]|:{_EMPHASIS}) +)\S", _find_assigned),
    # the password is "…"
    AfterNameDetector(rf"( (?:is:?|was|to) )(?:{QUOTE}|`)", _find_stated),
    # the password is …, token → …
    AfterNameDetector(
        rf"({_EMPHASIS}?(?: (?:is:?|was|to|{_DASH}))?(?:[ \t]|\\+t)+){_NOT_A_WORD}", _find_nearby
    ),
    # the password for the staging database is …
    AfterNameDetector(
        rf"((?: is \w+ed)? (?:for|of|on|to)(?: [\w@.'-]+){{1,4}}(?: is:?|:) +){_NOT_A_WORD}",
        _find_nearby,
    ),
    # password (admin): …
    AfterNameDetector(rf"( \([\w .@-]+\): +){_NOT_A_WORD}", _find_nearby),
    # the token that CI uses: …
    AfterNameDetector(
        rf"({_SOME_WORDS}(?::| {_DASH})(?: +|(?:{_NEXT_LINE}){{1,2}}))[\w+/`]{{12}}",
        _find_if_random,
    ),
    # Password: and then … alone on the next line, perhaps after a blank one or a code fence
    AfterNameDetector(
        rf"({_OPENING}(?:{_NEXT_LINE}(?:```[a-z]*)?){{1,3}}){_ALONE_ON_LINE}",
        _find_on_next_line,
    ),
    # log in with alice / …
    Detector(rf"({_ACCOUNT} / )\S", _find_likely_password),
    # Passwort: …
    Detector(rf"({PASSWORD_TRANSLATED}(?: ?: ?|\xef\xbc\x9a))\S", _find_likely_password),
    # use … as the password
    Detector(r" as (?:the|your|my) (?:\w+ )?(password|token|API key|secret)", _find_preceding_word),
]

DETECTORS = [*_PHRASES, *_SETTINGS, *_CODE, *_PROSE]
