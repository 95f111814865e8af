"""Reads a value, and tells a secret from code, a placeholder or an ordinary word."""

from collections.abc import Iterator

from recalletta.redact.detector import LOOKAHEAD, LazyPattern, SecretSpan
from recalletta.redact.lines import LINE_END
from recalletta.redact.names import (
    PASSWORD_TRANSLATED,
    SECRET_WORD,
    NameKind,
    classify_name,
    label_for_name,
)

# A quoted value. Its text is the group that matched last: `d` for curly quotes, `a` for triple
# ones, `b` for escaped ones and `c` for plain ones.
_QUOTED = LazyPattern(
    r"""[bru@]?(?:\xe2\x80[\x98\x9c](?P<d>[^\xe2\n]*)|\"{3}(?P<a>[^"\n]+)|(?P<q>\\+["'])(?P<b>(?>(?!(?P=q)).)*+)"""
    r"""|(?P<r>["'`])(?P<c>(?>\\.|(?!(?P=r)).)*+))"""
)
_BARE = LazyPattern(  # up to a space, a quote, or the next pair of a query or connection string
    r"(?>[\w+/=.-]++|(?!&[a-z_][\w.-]{0,30}=|[;,][\w .-]{1,30}[=:]|&&[a-z ]|\)?\]\(|</|\xe2[\x80\x94])"
    r"[^\s\x22\x27`\\\x1b]|\\[^nrt\x22\x27\\\s]|(?<=[^\s=:(]{3})\x27(?=\w\w))*+"
)
# A symbol between other characters, as in `p@ssword`, which code seldom has.
_SYMBOL_INSIDE = LazyPattern(r"\w[#^@$!%][\w#^@$%&*]")
# The start of a template, a redaction mark, a path, a URL or an ARN.
_TEMPLATE = LazyPattern(r"\$[{(]|\{\{|\[REDACTED|(?:~|\.\.?)/|/[a-z]{3,}/|/Users/|\w+://|arn:")
_PLACEHOLDER = LazyPattern(  # a variable, path or example, or what follows a closing quote
    r"\$\w+->|\$[A-Za-z_:]+$|\$[A-Z_0-9]+\b|[#%]?\{(?:\W|[\w.]*(?:[}\[(:!]|$))|<[\w |-]*(?:>|$)"
    r"|%(?:\(|[sdvq]\b|\w+%)|\[[A-Za-z .]*[]:]|\W*$|-----|[A-Z]+(?:_[A-Z]+\d{0,2})+$"
    r"|/[a-z]+(?:/|$)|[A-Z]:\\|\S{0,16}\.\.\.$|[)\],;]+[ .:;\\]|\+[A-Za-z_.]+\W*$"
    r"|[~^]?v?\d+\.\d+\.\d+$|\d{4}-\d\d-\d\d(?:$|[T ]\d)|!(?:vault|secret|Ref|Sub)$"
    r"|(?i:your[a-z _-]*$|[a-z_-]*(?:x{3,}|\*{3,}|placeholder|redacted|[_-]here)$|env[:(])"
    r"|(?i:not[_-](?:required|needed|set|used)$)"
    r"|<<|id=|(?:required|nullable)\||0x[0-9a-fA-F]{40}$"
)
# The start of a call, an index or a generic type: `os.getenv(`, `config[`, `Option<`.
_CODE = LazyPattern(
    r"[-+*&!@:]*(?:(?:[A-Za-z_$]\w*(?:\??\.|::|->))*[A-Za-z_]\w*!?)?[(\[<]|[=>|]\W*$"
)
# A method call: `request.headers.get(`.
_METHOD = LazyPattern(r"[A-Za-z]\w+(?:\.[a-z]\w{2,})+\(")
# A chain of attributes: `self.password`, `user?.token`.
_ATTRIBUTE = LazyPattern(r"[*&!]*[A-Za-z_$]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?")
_TYPE_NAME = LazyPattern(r"[A-Z]\w+(?:Key|Types?)")
# A name with no digit in it, as a variable or a type has.
_IDENTIFIER = LazyPattern(rf"[-*&!:@\\]*[A-Za-z_]+(?:[-|/][A-Za-z_]+)*[?!]?|{_TYPE_NAME.source}")
# Keywords, types and algorithms that follow a secret's name in code: `null`, `str`, `sha256`.
_COMMON_WORD = LazyPattern(
    r"(?i)n(?:one|ull|il|o|ot|ew)|undefined|true|false|yes|o(?:n|ff|k|r|f|mit|ptions?|ptional)"
    r"|str(?:ing)?|bytes?|bool(?:ean)?|[uif]\d\d|u?int\d*|number|any|text|object|unknown|value"
    r"|required|include|same-origin|inherit|read|write|empty|(?:un)?set|hidden|missing|flags?"
    r"|arg(?:ument)?s?|headers?|tokens?|and|from|with|when|instead|bearer|basic|await|lambda"
    rf"|hashed|{PASSWORD_TRANSLATED}"
    r"|(?:utf|sha|base|md|aes|argon|oauth|pbkdf|[ehr]s)-?\d{1,3}(?:id)?(?:-[a-z]+)?|\d+-[a-z]+"
)
# Signs that a value is a regular expression.
_REGEX = LazyPattern(r"\(\?[:=]|a-z|A-Z|0-9")
_VOWEL = LazyPattern(r"[AEIOUaeiou]")
# A commit's hash, short or whole.
_HASH = LazyPattern(r"[0-9a-f]{7,12}|[0-9a-f]{40}")
_PLAIN = LazyPattern(r"[\w.+/=-]+")
# `user:password` or `user/password`. Group 1 is the password.
_LOGIN = LazyPattern(r"[\w.@-]+[:/](.+)")
_LOGIN_NAME = LazyPattern(r"(?i)(?<!o)auth$|cred")
# The pieces of a name: `getHTTP2` has `get`, `HTTP` and `2`. Random text has many short ones.
_PIECE = LazyPattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ALPHANUMERIC_RUN = LazyPattern(r"[A-Za-z0-9]{10,}")
_BASE64 = LazyPattern(r"[A-Za-z0-9+/]+=*")
_UUID = LazyPattern(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_HUMAN_PASSWORD = LazyPattern(
    r"(?=.*[A-Za-z])(?=.*\d|.*\w[@$!%^&*]\w)"
)  # as people choose passwords
_TECHNICAL = LazyPattern(  # a file, a call, a setting, a quantity or a port
    r"[\w./@-]*\.[a-z]{1,4}(?:[:#]|$)|[\w.]+[(\[<][\w\s,]*[)\]>]?$|[a-z_-]{2,}[=:/]|--?[a-z]"
    r"|[a-z]+\d?(?:_[a-z]+\d?)+$|Test[A-Z]\w*_|[\d.]+$|[\d.,]+[A-Za-z]{1,5}$|[\d.]+:\d|v\d+\."
)
# Words that show a sentence to be a message, as in "Password is required".
_MESSAGE = LazyPattern(
    r"(?i)\b(?:is|are|must|should|too|not|cannot|required|invalid|please|at least|the|your)\b"
)


def read_value(data: bytes, start: int, limit: int) -> tuple[int, int, bool]:
    """Return the start and end of the value at `start`, without its quotes, and whether it had any."""
    if quoted := _QUOTED.match(data, start, limit):
        return quoted.start(quoted.lastgroup), quoted.end(), True
    return start, start + len(_BARE.match(data, start, limit)[0].rstrip(b",;:.)]}")), False


def has_both_cases(value: bytes) -> bool:
    """Return whether the value has both upper-case and lower-case letters."""
    return value.lower() != value != value.upper()


def is_generated(value: bytes, min_length: int) -> bool:
    """Return whether the value is at least `min_length` long and looks machine-made, not like words.

    The signs are many short pieces, one very long piece, several numbers, or few vowels.
    """
    if len(value) < min_length or b" " in value or not (pieces := _PIECE.findall(value, 0, 64)):
        return False
    sizes = [len(piece) for piece in pieces]
    if sum(sizes) < 3 * len(sizes) or max(sizes) > 20 or sum(map(bytes.isdigit, pieces)) > 2:
        return True
    has_few_vowels = 5 * len(_VOWEL.findall(value, 0, 64)) < sum(sizes)
    return has_few_vowels and value.isalnum() and sum(sizes) < 4.5 * len(sizes)


def _is_scrambled(value: bytes) -> bool:
    """Return whether letter cases, digits and symbols alternate as in no name: `aB3$xQ9!mZ2k`."""
    if len(value) < 10 or b" " in value or not has_both_cases(value) or _REGEX.search(value):
        return False
    pieces = _PIECE.findall(value, 0, 64)
    letters = sum(map(len, pieces))
    return letters < 2.6 * len(pieces) and max(map(len, pieces)) < 7 and letters > 7


def _is_random_printable(value: bytes) -> bool:
    """Return whether the value is a long random mix with many symbols, as WordPress's salts are."""
    symbols = {byte for byte in value if not chr(byte).isalnum()}
    return len(value) >= 40 and len(symbols) > 9 and _is_scrambled(value.replace(b" ", b""))


def is_random(value: bytes, min_length: int) -> bool:
    """Return whether the value is at least `min_length` long and is, or contains, a random string.

    A UUID counts. A date, version or path does not, though `is_generated` may accept it.
    """
    if len(value) < min_length or b" " in value:
        return False
    if _UUID.fullmatch(value):
        return True
    if not _BASE64.fullmatch(value) and _TECHNICAL.match(value):
        return False
    if _is_scrambled(value) or (value.isalnum() and is_generated(value, 10)):
        return True
    return any(
        is_generated(run, 14 if run.isalpha() else 10) for run in _ALPHANUMERIC_RUN.findall(value)
    )


def is_password_like(value: bytes) -> bool:
    """Return whether the value is over three bytes long and is no plain word, identifier or number."""
    return len(value) > 3 and not _IDENTIFIER.fullmatch(value) and bool(value.strip(b"0123456789-"))


def is_placeholder(value: bytes) -> bool:
    """Return whether the value only stands for a secret: `$TOKEN`, `<your key>`, a path, `null`."""
    if _TEMPLATE.match(value) or _COMMON_WORD.fullmatch(value):
        return True
    return bool(_PLACEHOLDER.match(value)) and not (value[:1] in b"$%#{[<" and _is_scrambled(value))


def _is_code(value: bytes, after: bytes, exported: bool) -> bool:
    """Return whether an unquoted value is a call, an index or an attribute, and so no secret.

    `after` is the text that follows. `exported` means an environment variable's value, where a
    dotted name is code only if it has a word such as "password".
    """
    if _ATTRIBUTE.fullmatch(value):
        if exported:
            return bool(SECRET_WORD.search(value))
        return not is_generated(value, 24)
    if _SYMBOL_INSIDE.search(value) or not _CODE.match(value):
        return False
    if LINE_END.match(after) and not _METHOD.match(value):
        closed = value[-1:] in b"([" or any(bracket in value for bracket in b")]>")
        return closed and not _is_scrambled(value)
    return True


def _is_passphrase(name: bytes, value: bytes) -> bool:
    """Return whether several words under a password's name are a passphrase, and not a UI message."""
    if SECRET_WORD.search(value) or _MESSAGE.search(value) or not value[:1].isalnum():
        return False
    if name.isupper() or b"phrase" in name.lower() or value[:1].islower():
        return True
    return any(_HUMAN_PASSWORD.match(word) for word in value.split())


def looks_like_secret(name: bytes, value: bytes) -> bool:
    """Return whether a value that is only near a name, as in prose or a table, looks like a secret.

    The vaguer the name, the more random the value must be.
    """
    kind = classify_name(name)
    if kind is NameKind.HARMLESS or len(value) < 6 or b" " in value or is_placeholder(value):
        return False
    if _TYPE_NAME.fullmatch(value):
        return False
    if kind is NameKind.PASSWORD:
        return is_random(value, 10) or bool(
            _HUMAN_PASSWORD.match(value) and not _TECHNICAL.match(value)
        )
    if kind is NameKind.KEY:
        return has_both_cases(value) and bool(_BASE64.fullmatch(value)) and is_generated(value, 20)
    if kind is NameKind.SECRET:
        return is_random(value, 12)
    return is_random(value, 16) and not _HASH.fullmatch(value)


def _is_vaguely_named_secret(name: bytes, value: bytes, quoted: bool) -> bool:
    """Return whether the value assigned to a vague name, such as `token` or `AUTH`, is a secret."""
    if is_random(value, 12):
        return True
    if _PLAIN.fullmatch(value) and is_generated(value, 12) and not _TECHNICAL.match(value):
        return True
    if login := _LOGIN.fullmatch(value):
        is_login = _LOGIN_NAME.search(name)
        return looks_like_secret(b"password" if is_login else name, login[1])
    if name.lower().endswith((b"salt", b"pepper")) or name == b"pass":
        return quoted and looks_like_secret(b"password", value)
    return (
        quoted and len(value) > 5 and value.isalnum() and is_password_like(value) and name.islower()
    )


def _is_assigned_secret(
    name: bytes, separator: bytes, value: bytes, quoted: bool, before: bytes, after: bytes
) -> bool:
    """Return whether the value in `name separator value`, such as `password=hunter2`, is a secret.

    `before` is the character before the name, and `after` the text that follows the value.
    """
    exported = name.isupper() and separator in (b"=", b":-", b" ")
    kind = NameKind.PASSWORD if exported and name == b"PASS" else classify_name(name)
    if kind is NameKind.KEY:
        return looks_like_secret(name, value)
    if kind is NameKind.HARMLESS or len(value) < 3:
        return False
    if (before, name, separator) == (b":", b"secret", b":"):  # in an ARN, the secret's name follows
        return False
    if quoted and _is_random_printable(value):
        return True
    is_abridged = after.startswith(b"...") and len(value) <= 16 and value[-1:] in b"-_"
    is_own_name = name.isupper() and value.endswith(b"/" + name.lstrip(b"-"))  # an action's type
    if is_abridged or is_own_name or is_placeholder(value):
        return False
    if (name == b"PWD" and value[:1] == b"/") or (not quoted and _is_code(value, after, exported)):
        return False
    if kind is NameKind.VAGUE:
        return _is_vaguely_named_secret(name, value, quoted)
    if b" " in name:  # "API key"
        return looks_like_secret(name, value)
    if b" " in value:
        return kind is NameKind.PASSWORD and _is_passphrase(name, value)
    if value.isdigit():
        return len(value) >= (4 if kind is NameKind.PASSWORD else 8)
    if not exported and value.lower().replace(b"-", b"_") in name.lower():
        return False
    if (
        quoted
        or exported
        or is_password_like(value)
        or is_generated(value, 16)
        or _is_scrambled(value)
    ):
        return True
    return _is_literal_word(name, separator, value, before, after)


def _is_literal_word(
    name: bytes, separator: bytes, word: bytes, before: bytes, after: bytes
) -> bool:
    """Return whether a bare word assigned to a secret's name is its value, not a variable or type.

    That is true of `password: swordfish` in a settings file, but not of `login(password=word)`.
    `before` is the character before the name, and `after` the text that follows the word.
    """
    if len(word) < 4 or (SECRET_WORD.search(word) and not (word.isalpha() and word.islower())):
        return False
    if word == b"password" and classify_name(name) is not NameKind.PASSWORD:  # the name of a field
        return False
    if separator in (b"=", b" ", b">"):
        return after[:1] not in (b",", b")") and not (separator == b" " and word.isupper())
    if b"=" in separator and (b"." in name or before not in b"\n"):
        return False
    return (word.islower() or name.isupper()) and bool(LINE_END.match(after) or after[:1] in b"\"'")


def find_assigned_secret(
    data: bytes, name: bytes, separator: bytes, position: int, before: bytes = b""
) -> Iterator[SecretSpan]:
    """Yield the span of the value at `position`, if it is a secret that is assigned to `name`.

    `separator` is the operator between them, such as `=`, and `before` the character before the
    name.
    """
    start, end, quoted = read_value(data, position, position + LOOKAHEAD)
    if _is_assigned_secret(name, separator, data[start:end], quoted, before, data[end : end + 40]):
        yield start, read_value(data, position, len(data))[1], label_for_name(name)


def find_nearby_secret(data: bytes, name: bytes, position: int) -> Iterator[SecretSpan]:
    """Yield the span of the value at `position`, if it looks like the secret that `name` announces."""
    start, end, quoted = read_value(data, position, position + LOOKAHEAD)
    value = data[start:end]
    if looks_like_secret(name, value) and (
        quoted or not _is_code(value, data[end : end + 40], False)
    ):
        yield start, read_value(data, position, len(data))[1], label_for_name(name)


def find_certain_secret(data: bytes, position: int, label: str) -> Iterator[SecretSpan]:
    """Yield the span of the value at `position` as a secret, unless it is a placeholder."""
    start, end, _ = read_value(data, position, position + LOOKAHEAD)
    if not is_placeholder(data[start:end]):
        yield start, read_value(data, position, len(data))[1], label
