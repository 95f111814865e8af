"""Secrets that follow their name: in settings, code, flags, Markdown and prose."""

from collections.abc import Iterator

from recalletta.redact.detector import LOOK, QUOTE, AfterName, Hit, LazyPattern, Rule, Span
from recalletta.redact.lines import LINE_END, MARGIN, NEWLINE, lines_from
from recalletta.redact.names import NAME, PASSWORD_TRANSLATED, Kind, kind_of, label_of, name_before
from recalletta.redact.values import (
    assigned_secret,
    is_random,
    is_stand_in,
    nearby_secret,
    read_value,
)

_VARIABLE_SET = LazyPattern(r"[A-Z]{2,20}(?:_[A-Z]{2,20}){1,6}=[^\s=]")
_SMALL_WORD = LazyPattern(r"\b(?:the|and|for|with|that|are|from|was|not|your?|should|which)\b")


def _name(data: bytes, hit: Hit) -> bytes:
    """Return the name that ends where the link, a rule's first group, starts."""
    return name_before(data, hit.start(1))[0]


def _assigned(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value after a link that assigns it."""
    name, before = name_before(data, hit.start(1))
    return assigned_secret(data, name, hit[1].lstrip(b"\\\"']"), hit.end(1), before)


def _nearby(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value after a link that words or code could follow too."""
    if _VARIABLE_SET.match(data, hit.end(1)):  # whose own name says whether it holds a secret
        return iter(())
    return nearby_secret(data, _name(data, hit), hit.end(1))


def _next_line(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value that is alone on its line, where a line number must not count as a part of it."""
    line = next(lines_from(data, hit.end(1), hit.end(1) + LOOK))
    return nearby_secret(data, _name(data, hit), max(line.start, hit.end(1)))


def _random(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value after a link so loose that even a password must look random."""
    for start, end, label in _nearby(data, hit):
        if is_random(data[start:end], 12):
            yield start, end, label


def _stated(data: bytes, hit: Hit) -> Iterator[Span]:
    """The quoted value in a sentence such as: the password is "…"."""
    name = _name(data, hit)
    start, end, _ = read_value(data, hit.end(1), hit.end(1) + LOOK)
    if kind_of(name) is Kind.PASSWORD and not is_stand_in(data[start:end]):
        yield start, end, label_of(name)
    else:
        yield from _nearby(data, hit)


def _directive(data: bytes, hit: Hit) -> Iterator[Span]:
    """The password in a settings file that has only spaces between name and value."""
    end = read_value(data, hit.end(1), hit.end(1) + LOOK)[1]
    if LINE_END.match(data, end, end + 40):
        return assigned_secret(data, b"password", b" ", hit.end(1))
    return _password(data, hit)


def _second_argument(data: bytes, hit: Hit) -> Iterator[Span]:
    """The string after a quoted name: a default in `getenv("NAME", "…")`, or an item of a list."""
    name = _name(data, hit)
    opening = data[max(0, hit.start() - 100) : hit.start() - len(name)].rstrip(b"\\\"' ")
    if name.isupper() and opening.endswith(b"("):
        return _assigned(data, hit)
    return _nearby(data, hit)


def _password(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value after the first group, where a password is likely."""
    return nearby_secret(data, b"password", hit.end(1))


def _preceding(data: bytes, hit: Hit) -> Iterator[Span]:
    """The word before "as the password"."""
    if (space := data.rfind(b" ", max(0, hit.start() - LOOK), hit.start())) >= 0:
        yield from nearby_secret(data, hit[1], space + 1)


def _words(data: bytes, hit: Hit) -> Iterator[Span]:
    """A recovery phrase or a passphrase, which has hardly any of a sentence's small words."""
    if len(set(_SMALL_WORD.findall(hit[1]))) <= hit[1].count(b" ") // 11:
        yield hit.start(1), hit.end(1), "secret"


def _captured(data: bytes, hit: Hit) -> Iterator[Span]:
    yield hit.start(1), hit.end(1), "secret"


_IS = rf"{QUOTE}?\]?[ \t]*(?::=|=>|:-|\?=|[=:])[ \t]*"
_NEXT_LINE = NEWLINE + MARGIN
_STRING = rf"""[bru@]?{QUOTE}[^\s"']{{3}}"""

_SUFFIXED = (  # `DB_PASSWORD_READONLY`
    r"(?:(?i:password|secret|token|api_?key)(?:[_-][A-Za-z0-9]+|[A-Z][a-z]+){1,3}"
    r"|(?:PASS|_KEY|_PAT|_SALT)(?:_[A-Z0-9]+){1,3})"
)
_SETTINGS = [
    AfterName(rf"((?:: ?[\w\[\]|& ]{{1,24}}| string|\[\d*\]) = )[bru]?{QUOTE}", _assigned),
    AfterName(rf"({_IS}(?:&\w+ |!!\w+ )?)[^\s=]", _assigned),
    AfterName(rf'( += {QUOTE}[^\s"]+" -> ){QUOTE}', _assigned),  # a change in a Terraform plan
    AfterName(rf"({QUOTE}?>| [Tt]ype={QUOTE}[\w:/#.-]+{QUOTE}>|</t[dh]><td>)[^\s<>]+</", _assigned),
    Rule(rf"(?i:authorization)({_IS})[^\s=]", _assigned),
    Rule(rf"\$\{{\w*{NAME}(-)\w", _assigned),
    Rule(rf"{_SUFFIXED}({_IS}){QUOTE}?[\w+/-]{{12}}", _random),
    Rule(rf"(?i:secret[_-]id){QUOTE}?[ =:]+{QUOTE}?([0-9a-f]{{8}}-[0-9a-f-]{{27}})", _captured),
    Rule(rf"(?:ENV|ARG|#define|[Ss]et[Ee]nv|setx|set -[gxU]+) +\w*{NAME}([ \t]+)\S", _assigned),
    Rule(r"((?:requirepass|masterauth|rootpw|bindpw|auth_pass) +)\S", _directive),
    Rule(rf"((?:login|machine) \S+(?: +|{_NEXT_LINE})password +)\S", _directive),  # .netrc
    Rule(rf"--(?:[a-z]+-){{0,3}}(?:api|db|auth)?{NAME}( )[^\s-]", _assigned),
    Rule(rf" -(?:src|dest|new)?(?:store|key|[Aa]pi|Access)?{NAME}( )[^\s-]", _assigned),
]

_DEFAULT = r"(?i:default(?:_?value)?) ?[=:(] ?"
_FALLBACK = r"(?: ?(?:\|\||\?\?|\?:) ?| or | \{ |\.(?:unwrap_or|orElse|getOrElse)\()"
_OPTIONS = rf"(?:\w+=[^\n(),]+, |{QUOTE}[\w-]+{QUOTE}, ){{1,3}}"
_CALL = r"(?:new )?(?:[\w.\[\]]+(?:\(\)|::)){0,3}[\w.\[\]]+\("
_LOGIN = r"(?i:auth|login|credentials?|authenticate)(?: ?= ?)?\("
_CONNECT = r"(?:getConnection|_connect)\([^\s(,]+, ?"
_SIGN = r"(?:jwt\.(?:sign|verify|encode|decode)|createHmac)\("
_CODE = [
    AfterName(rf"((?:{QUOTE}?[\])])?{_FALLBACK}){_STRING}", _assigned),
    AfterName(rf"({QUOTE} ?,(?: *|{_NEXT_LINE})(?:{_DEFAULT})?){_STRING}", _second_argument),
    AfterName(r"(', +)'[^\s']{0,2} ", _second_argument),  # a salt may have a space anywhere
    AfterName(rf"({QUOTE}, {_OPTIONS}{_DEFAULT}){_STRING}", _nearby),
    AfterName(rf"({QUOTE} (?:value=|(?:env-?)?[dD]efault:)){_STRING}", _nearby),
    AfterName(rf"({QUOTE}?\]? [=!]==? ){_STRING}", _nearby),
    AfterName(rf"""(\(){_STRING}[^\s"']*{QUOTE}\)""", _nearby),  # a setter
    AfterName(rf"({QUOTE}\]?{QUOTE}?\)\.(?:fill|type|send_?[kK]eys)\(){_STRING}", _nearby),
    AfterName(rf"((?:: \w+)? ?:?[=:] ?{_CALL}(?:{_DEFAULT})?){_STRING}", _random),
    Rule(rf"((?:{_LOGIN}|{_CONNECT}){QUOTE}[\w.@+-]+{QUOTE}, ?){_STRING}", _password),
    Rule(rf"({_SIGN}(?:[^\s(,]+|\{{[^\n{{}}]*\}}), ?){_STRING}", _password),
]

_MARK = r"(?:\*\*?|__|`|\*\*`|`\*\*)"  # of Markdown
_DASH = r"(?:->?|\xe2\x80[\x93\x94]|\xe2\x86\x92)"
_NO_WORD = r"(?:\\+[\x22\x27])?[^\s\\]*(?:\d|[a-z][A-Z]+[a-z]{1,2}[A-Z]|[A-Z]{3}[a-z])"
_SOME_WORDS = r"(?: [\w@.()'-]+){1,6}"
_ALONE = rf"(?:`|{QUOTE})?[^\s\\`#>@+-][^\s\\]{{5,}}(?:{QUOTE}[,;]?)?(?:$|{NEWLINE})"
_OPENING = rf"(?:{QUOTE}?(?: is)? ?[:=]{_MARK}?(?: [(\\]| <<[-~]?\w+| {QUOTE}{{3}})?|{_MARK})? *"
_PHRASE = r"(?i:mnemonic|seed|phrase|recovery[ _]words)(?:_?[A-Za-z]{0,8}|(?: [a-z]+){1,3})\W{1,6}"
_ACCOUNT = r"(?i:log ?in|sign in|credentials|creds)(?: with| as| are| is)?\W{1,4}[\w.@+-]+`?"
_PHRASES = [
    Rule(
        rf"{_PHRASE}(?:{_NEXT_LINE}{QUOTE}?)?((?:[a-z]{{3,8}} ){{11,23}}[a-z]{{3,8}})\b",
        _words,
    ),
    Rule(rf"(?i:passphrase)(?:=|: )((?:[a-z]+ ){{3,9}}[a-z]+)(?:$|{NEWLINE})", _words),
]
_PROSE = [
    AfterName(rf"((?:{_MARK} ?[:=]|:{_MARK}) +)\S", _assigned),
    AfterName(rf"( (?:is:?|was|to) )(?:{QUOTE}|`)", _stated),
    AfterName(rf"({_MARK}?(?: (?:is:?|was|to|{_DASH}))?(?:[ \t]|\\+t)+){_NO_WORD}", _nearby),
    AfterName(
        rf"((?: is \w+ed)? (?:for|of|on|to)(?: [\w@.'-]+){{1,4}}(?: is:?|:) +){_NO_WORD}", _nearby
    ),
    AfterName(rf"( \([\w .@-]+\): +){_NO_WORD}", _nearby),
    AfterName(
        rf"({_SOME_WORDS}(?::| {_DASH})(?: +|(?:{_NEXT_LINE}){{1,2}}))[\w+/`]{{12}}", _random
    ),
    AfterName(  # alone on the next line, perhaps after a blank one or a code block's opening
        rf"({_OPENING}(?:{_NEXT_LINE}(?:```[a-z]*)?){{1,3}}){_ALONE}",
        _next_line,
    ),
    Rule(rf"({_ACCOUNT} / )\S", _password),
    Rule(rf"({PASSWORD_TRANSLATED}(?: ?: ?|\xef\xbc\x9a))\S", _password),
    Rule(r" as (?:the|your|my) (?:\w+ )?(password|token|API key|secret)", _preceding),
]

RULES = [*_PHRASES, *_SETTINGS, *_CODE, *_PROSE]
