"""Recognises the names of secrets, such as `DB_PASSWORD`, and how much each says about its value."""

from enum import Enum, auto
from functools import lru_cache

from recalletta.redact.detector import LazyPattern

# The words that end a secret's name.
_WORD = (
    r"(?i:pass(?:word|wd|phrase|code)?|pwd|(?:_|\b|root|bind)pw|secret|token|key|cred(?:ential)?s?"
    r"|auth|salt|pepper|mnemonic|psk|(?:\b|_)pat\b|_seed\b|_cookie\b|plaintext_value"
    r"|(?:api|app|access|secret)_?keys)|(?:Pat|_PK|_IV)\b"
)
# A suffix that may follow such a word: `_V2`, `_prod`, `_base64`.
_STAGE = (
    r"(?i:[_-]?v?\d\d?|[_-]?(?:prod(?:uction)?|dev|staging|test|live|old|new|base|value|data"
    r"|b(?:ase)?64|hex|string))?"
)
NAME = rf"(?:{_WORD}){_STAGE}"  # how a name ends
PASSWORD_TRANSLATED = (
    "(?:[Pp]asswort|[Kk]ennwort|[Cc]ontraseña|[Ss]enha|[Mm]ot de passe|[Ww]achtwoord|[Hh]asło"
    "|(?:П|п)ароль|密码|密碼|パスワード|비밀번호)"
)
SECRET_WORD = LazyPattern(r"(?i)pass|pw|secret|token|key|cred|auth")

# For reversed text: a name, and then the word before it.
_NAME_BACKWARDS = LazyPattern(r"([\w.-]*)(?: ([A-Za-z]+))?")
# Words that make a "key" a secret one.
_KEY_USES = (
    "api|access|auth|private|master|account|signing|encryption|licen[sc]e|shared|subscription"
    "|admin|consumer|unseal|recovery|hmac|aes|application|secret"
)
# Words that belong to the name after them: "API key", "public key".
_QUALIFIER = LazyPattern(rf"(?i){_KEY_USES}|public|host|bearer|bot|refresh|idempotency|cache")
# Names of passwords: `DB_PASS`, `smtpPass`, `pwd`.
_PASSWORD = LazyPattern(
    r"(?i:pass(?:word|wd|phrase|code)|[_.-](?:pwd?|pass\b)|^pwd|^pw$|(?:root|bind)pw|psk$"
    r"|(?:ssh|db|store|key|require|smtp|admin)pass$)|[a-z](?:Pass|Pwd)$"
)
# Names of other secrets: `client_secret`, `api_key`, `GITHUB_TOKEN`.
_SECRET = LazyPattern(
    rf"(?i)secret|plaintext|(?:{_KEY_USES})[ _-]?key|(?-i:TOKEN|_SALT$|PEPPER$)|^--token"
    r"|(?:api|access|auth|refresh|bearer|session|bot|private)[ _-]?token"
)
# Names that only resemble those: `token_id`, `public_key`, `next_token`, `bypass`.
_HARMLESS = LazyPattern(
    r"(?i)_(?:id|name|path|file|dir|ur[il]|type|hash|sha\d*|arn|ref|env|var|prefix|header)$"
    r"|_(?:address|mint|contract)$"
    r"|(?-i:[a-z](?:Id|ID|Name|Path|File|Dir|Ur[il]|URL|Type|Hash|Arn|Ref|Prefix))$"
    r"|(?:pub|public|publishable|site|host|cache|idempotency|partition|sort|gpg)[ _-]?key"
    r"|(?:page|next|continuation)_?token|(?:by|com)pass$"
    r"|(?:first|second|single|one|two|multi|render|must|should|all|did|is)[_-]?pass$"
    r"|(?:file|regex|glob|name|path)_pat$"
)
_ABOUT_A_SECRET = LazyPattern(  # a label, a switch, or the place where a secret is stored
    r"(?i)(?:forgot|reset|change|show|hide|enter|invalid|wrong|incorrect|missing|weak|existing"
    r"|(?:errors?|labels?|messages?|placeholders?)\.)[_-]?(?:password|secret|token|api_?key)$"
    r"|(?:token|password)_?key$"
)


class NameKind(Enum):
    """How clearly a name marks its value as secret. The clearer the name, the less proof is needed."""

    PASSWORD = auto()  # even a plain word may be one
    SECRET = auto()
    VAGUE = auto()  # `token`, `auth`, `STRIPE_KEY`
    KEY = auto()  # mostly a key of a map or a cache
    HARMLESS = auto()


@lru_cache(maxsize=1024)
def classify_name(name: bytes) -> NameKind:
    """Return how clearly a name marks a secret: `db_pass` is a PASSWORD, `token_id` HARMLESS."""
    if _HARMLESS.search(name):
        return NameKind.HARMLESS
    if not _ABOUT_A_SECRET.search(name):
        if _PASSWORD.search(name):
            return NameKind.PASSWORD
        if _SECRET.search(name):
            return NameKind.SECRET
    return NameKind.KEY if b"key" in name.lower() and not name.isupper() else NameKind.VAGUE


def label_for_name(name: bytes) -> str:
    """Return the label that the mark for this name's value gets: password, token or secret."""
    if _PASSWORD.search(name) or name == b"PASS":
        return "password"
    return "token" if b"token" in name.lower() else "secret"


def read_name_before(data: bytes, end: int) -> tuple[bytes, bytes]:
    """Return the name that ends at `end`, and the character before it.

    A word such as "API" or "public" before the name is a part of it.
    """
    backwards = _NAME_BACKWARDS.match(data[max(0, end - 80) : end][::-1])
    start = end - backwards.end(1)
    is_noun = data[start:end].lower() in (b"key", b"token", b"secret")
    if is_noun and backwards[2] and _QUALIFIER.fullmatch(backwards[2][::-1]):
        start = end - backwards.end()
    before = data[max(0, start - 1) : start]
    name = data[start:end]
    if before == b"\\":  # the name follows an escaped newline
        return name[1:], b"\n"
    return name, before
