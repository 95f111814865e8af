"""Detects secrets on command lines and in SQL, where the program decides what a short flag means."""

from collections.abc import Iterator

from recalletta.redact.detector import LOOKAHEAD, QUOTE, Detector, LazyPattern, Match, SecretSpan
from recalletta.redact.names import SECRET_WORD, label_for_name
from recalletta.redact.values import (
    find_certain_secret,
    find_nearby_secret,
    has_both_cases,
    is_random,
    looks_like_secret,
)

# One argument that is not a flag.
_WORD = r"[^\s-]\S* +"
_FLAGS = r"(?:-\S+ +)*"
_USER = r"""\\*["']?[\w.@+${}\\/-]*"""
# Each key matches programs, and its value the text just before a secret in their arguments, where
# `^` is the start of the arguments. For example, `redis-cli -a …` or `curl -u alice:…`.
_PROGRAMS = {
    "curl": rf" (?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]){_USER}:",
    "https?|xh": rf" (?:-a |--auth[ =]){_USER}:",
    "mysql[a-z]*|mariadb(?:-[a-z]+)?|7za?|unrar|rar": r" -p",
    "mysqladmin": r" password ",
    "redis-cli|valkey-cli": r" -a ",
    "sshpass": r"^ -p ?",
    r"mongo(?:sh|dump|restore|export|import|stat)?"
    r"|(?:docker|podman|buildah|skopeo|az|oc|cf|registry|oras) login|cqlsh"
    r"|cypher-shell|(?:un)?lock-keychain|create-keychain": r" -p ?",
    "sqlcmd|bcp|[io]sql|ipmitool|mosquitto_[ps]ub|zip|unzip|security import": r" -P ?",
    "ldap[a-z]+|add-(?:generic|internet)-password": r" -w ",
    "openssl": r" (?:-pass[a-z]* \\*[\"']?pass:|-[kK] )",
    "ssh-keygen": r" -[NP] ",
    "smbclient|rpcclient": rf" (?:-U ?|--user[ =]){_USER}%",
    "lftp": rf" -u {_USER},",
    "plink|pscp|psftp": r" -pw ",
    "xfreerdp": r" /p:",
    "htpasswd": rf"^ {_FLAGS}-(?:(?=\w*n)\w*b\w* +{_FLAGS}|\w*b\w* +{_FLAGS}{_WORD}){_WORD}",
    "rabbitmqctl": rf" (?:add_user|change_password|authenticate_user) {_WORD}",
    "mosquitto_passwd": rf" -b {_FLAGS}{_WORD}{_WORD}",
    "mc alias set": rf"^ {_WORD}{_WORD}{_WORD}",
    "ConvertTo-SecureString": r"""^ (?:-String |-AsPlainText |-Force )*(?=\\*["'])""",
    "sqlplus|sqlldr|expdp|impdp|rman": r""" (?:userid=)?\\*["']?\w+/(?=[^\s/]+(?:@|\s|$))""",
    "create secret": rf" --from-literal[ =](?!\S?(?i:\w*(?:user|name|host|port))=){_USER}=",
    "secrets? (?:set|create)": r" (?:--value|--body|-b)[ =]",
    "put-parameter": r" --value[ =](?=.*SecureString)|SecureString.* --value[ =]",
    "create-secret|put-secret-value|update-secret": r" --secret-string[ =]",
}
# The same, but a word or a name could stand there too, so the value must look like a password.
_LIKELY = {
    "(?:vault|bao) (?:login|operator unseal)": r"^ ",
    "wpa_passphrase|net user": rf"^ {_WORD}",
    "kv put|secrets set": r" [\w-]+=",
    "secrets? set": rf"^ {_WORD}",
    "net use": r" /user:\S+ ",
    "AUTH": r"^ (?:[a-z]+ )?",
    "ACL SETUSER|user [a-z]+ on": r" >",
}
# The rest of a command, up to an unquoted `|`, `;`, `&` or line end.
_ARGUMENTS = LazyPattern(r"""(?>\\\r?\n|"[^"\n]*"|'[^'\n]*'|[^\s|;&\\]\S*+|[ \t\\])*+""")
_PASSWORD_END = LazyPattern(r"""[^\s"'`\\]*(?=@)|[^\s"'`\\]*""")


def _program_detector(program: str, before_password: str, is_certain: bool) -> Detector:
    """Return a detector for a password in a program's arguments. Both strings are regexes.

    With `is_certain` any value but a placeholder counts. Otherwise it must look like a password.
    """
    pattern = LazyPattern(before_password)

    def find(data: bytes, match: Match) -> Iterator[SecretSpan]:
        """Yield the password after each match of `before_password` in the matched command."""
        first = match.end() - 1
        arguments = _ARGUMENTS.match(data, first, first + LOOKAHEAD)[0]
        for flag in pattern.finditer(arguments):
            position = first + flag.end()
            if not is_certain:
                yield from find_nearby_secret(data, b"password", position)
            elif flag[0].endswith(b"/"):  # Oracle's user/password@database
                for start, _, label in find_certain_secret(data, position, "password"):
                    yield start, _PASSWORD_END.match(data, start).end(), label
            elif data[position : position + 1] != b"-" or not flag[0].endswith(b" "):
                yield from find_certain_secret(data, position, "password")

    return Detector(rf"(?:\b|\\[nt])(?:{program})(?:\.exe)? ", find)


def _find_certain_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value after the match's group 1 as a password, unless it is a placeholder."""
    return find_certain_secret(data, match.end(1), "password")


def _find_likely_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value after the match's group 1, if it looks like a password."""
    return find_nearby_secret(data, b"password", match.end(1))


def _find_random_argument(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the argument of a short flag such as `-k`, if it is random and has both letter cases.

    Any program may use such a flag for a secret, or for something else.
    """
    if is_random(match[1], 14) and has_both_cases(match[1]):
        yield match.start(1), match.end(1), "secret"


def _find_cookie_argument(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the value in `-b name=…`, if it looks like a secret."""
    return find_nearby_secret(data, b"secret", match.end(1))


def _find_inserted_values(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the secret-looking strings that an SQL `INSERT` puts in columns such as `password`."""
    values = _SQL_VALUE.finditer(data, match.end(), match.end() + LOOKAHEAD)
    for column, value in zip(match[1].split(b","), values, strict=False):
        name = column.strip(b' `"')
        if value[1] and SECRET_WORD.search(name) and looks_like_secret(name, value[1]):
            yield value.start(1), value.end(1), label_for_name(name)


# One item after `VALUES (`. Group 1 is the text of a string.
_SQL_VALUE = LazyPattern(r"'([^']*)'|\w+\([^)]*\)|[^\s,']+")
_ECHO = r"(?:echo(?: -[ne]+)?|printf(?: \S*%s\S*)?) "
_PIPED = r"""[^\s|]+ ?\| ?"""
_READS_SECRET = r"(?:-stdin|--with-token|sudo -k?S|passwd --stdin|secrets? (?:put|set|create) )"
# In the examples, … is the secret.
DETECTORS = [
    *(_program_detector(program, lead, is_certain=True) for program, lead in _PROGRAMS.items()),
    *(_program_detector(program, lead, is_certain=False) for program, lead in _LIKELY.items()),
    # -u alice -p …
    Detector(r"( (?:-[uU]|--user(?:name)?) [\w.@-]+ -[pP] )\S", _find_likely_password),
    # echo alice:… | chpasswd
    Detector(rf"({_ECHO}{QUOTE}?[\w.-]+:){_PIPED}(?:sudo )?chpasswd", _find_certain_password),
    # echo … | docker login --password-stdin
    Detector(
        rf"({_ECHO}){_PIPED}(?:[^\s|&;]+ ){{0,8}}(?:--password|--token)?{_READS_SECRET}",
        _find_certain_password,
    ),
    # --password-stdin <<< …
    Detector(r"((?:-stdin|--with-token) <<< ?)\S", _find_certain_password),
    # IDENTIFIED BY '…', WITH PASSWORD '…'
    Detector(
        rf"(IDENTIFIED (?:WITH \w+ )?BY |(?i:(?:with|encrypted|login) password) |PASSWORD[ (])(?:{QUOTE})",
        _find_certain_password,
    ),
    # SET PASSWORD FOR alice = '…'
    Detector(r"((?i:set password for) \S+ ?= ?)'", _find_certain_password),
    # INSERT INTO users (name, password) VALUES ('alice', '…')
    Detector(r"""(?i:insert into) \S+ \(([\w ,`"]+)\)\s+(?i:values) ?\(""", _find_inserted_values),
    # echo -n … | base64
    Detector(rf"(echo -n ){_PIPED}base64", _find_likely_password),
    # -k …, -t …
    Detector(
        rf" (?:-[kpPt]|/p) {QUOTE}?([A-Za-z0-9]{{14,}})(?:$|[\s\x22\x27\\])", _find_random_argument
    ),
    # -u …:, an API key given as the user
    Detector(rf" -u {QUOTE}?([A-Za-z0-9]{{14,}}):{QUOTE}? ", _find_random_argument),
    # -b session=…
    Detector(r"( -b [\w.-]+=)\w", _find_cookie_argument),
    # identified by …, without quotes
    Detector(r"((?i:identified (?:with \w+ )?by) )\S", _find_likely_password),
]
