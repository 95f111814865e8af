"""Secrets in structured text: name and value fields, YAML blocks and Kubernetes `Secret`s."""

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
from recalletta.redact.lines import MARGIN, NEWLINE, Line, lines_from, nested_lines
from recalletta.redact.names import NAME, NameKind, classify_name, label_for_name, read_name_before
from recalletta.redact.values import (
    find_assigned_secret,
    find_certain_secret,
    is_random,
    is_placeholder,
    looks_like_secret,
    find_nearby_secret,
)

_MAX_RECORD_BYTES = 800  # from a name to its value
_MAX_DOCUMENT_BYTES = 100_000  # from `kind: Secret` to its data
_ASSIGNS = rf"{QUOTE}?[ \t]*[:=][ \t]*"
# The header of a YAML block scalar: `|`, `>-`.
_BLOCK = r"[|>][+-]?\d?"
# The next thing that matters in a record: its value field, another name field, or a brace.
_FIELD = LazyPattern(
    rf"(?P<value>(?i:(?<![\w.-])(?:parameter_?|secret_?|plaintext_|default_?)?(?:value|default)){_ASSIGNS}"
    r"|<(?:value|string)>)"
    rf"|(?P<next>(?i:\b(?:parameter)?(?:name|key)){_ASSIGNS}|<(?:name|key)>|/>|</property)"
    r"|(?P<open>\{)|(?P<close>\})"
)
_EARLIER_VALUE = LazyPattern(  # the first field of the record, just before its name
    rf"(?:- |\{{(?:{NEWLINE}{MARGIN}| )?){QUOTE}?[vV]alue{_ASSIGNS}([^\s,}}]+),?"
    rf"(?:{NEWLINE}{MARGIN}(?<!- )| )?{QUOTE}?$"
)
# A string in a list. Group 1 has its quotes, and group 2 does not.
_LIST_ITEM = LazyPattern(rf"""(?:{NEWLINE}{MARGIN}| )?({QUOTE}([^\s"'\\]+){QUOTE}),?""")
_BLOCK_HEADER = LazyPattern(rf"{_BLOCK} *(?:{NEWLINE}|$)")
_RESULT = LazyPattern(rf"\bresult{_ASSIGNS}(?={QUOTE})")
_SECTION = LazyPattern(  # the start of a manifest's data, or of another document
    rf"(?:(?<!\w)|(?<=\\n))(?:stringData|data){QUOTE}?: *(?:(?P<json>\{{)|(?P<yaml>{NEWLINE}))"
    rf"|apiVersion|---|```|kind{_ASSIGNS}{QUOTE}?ConfigMap\b"
)
_YAML_KEY = LazyPattern(rf"{QUOTE}?[\w.-]+{QUOTE}?: +")
# `"key": "value",`. Group 1 is the value.
_JSON_PAIR = LazyPattern(
    rf"(?:{NEWLINE}{MARGIN}| )?{QUOTE}?[\w.-]+{QUOTE}?: ?"
    r"""((?P<q>\\*["']).*?(?<!\\)(?P=q)|[\w+/=]+),?"""
)


def _block(data: bytes, name: bytes, position: int) -> Iterator[SecretSpan]:
    """The lines of the YAML block scalar whose header is at `position`, if the first is secret."""
    first = next(nested_lines(data, position, position + LOOKAHEAD), None)
    if not first or is_placeholder(first.text) or b": " in first.text or b"--" in first.marks:
        return
    is_word = classify_name(name) in (NameKind.PASSWORD, NameKind.SECRET) and b" " not in first.text
    if is_word or looks_like_secret(name, first.text):
        for line in nested_lines(data, position, len(data)):
            if len(line.marks) < _text_start(first) - first.start + len(first.marks):
                return
            yield _text_start(line), line.end, label_for_name(name)


def _text_start(line: Line) -> int:
    """Return where a block's line starts, since its first characters may have read as marks."""
    return line.start - len(line.marks.rpartition(b" ")[2].lstrip(b"\t"))


def _block_scalar(data: bytes, match: Match) -> Iterator[SecretSpan]:
    return _block(data, read_name_before(data, match.start())[0], match.start())


def _value_field(data: bytes, name: bytes, position: int, is_parent: bool) -> Iterator[SecretSpan]:
    """The `value` or `default` of the record that is open at `position`.

    The record ends at its closing brace, at a lesser indentation or at any list item. Unless
    the name is the record's parent, it also ends at the next name.
    """
    depth = 0  # of braces
    indent = None
    for line in lines_from(data, position, position + _MAX_RECORD_BYTES):
        if indent is None:
            indent = len(line.marks)
        elif line.text and not line.text.startswith(b"<"):
            is_item = line.marks[1:].endswith(b"- ") or line.marks == b"- "
            if is_item or len(line.marks) < indent or (is_parent and len(line.marks) == indent):
                return
        for field in _FIELD.finditer(data, max(position, line.start), line.end + 1):
            if field["value"] and not depth:
                if _BLOCK_HEADER.match(data, field.end()):
                    yield from _block(data, name, field.end())
                else:
                    separator = b">" if field[0].endswith(b">") else b": "
                    yield from find_assigned_secret(data, name, separator, field.end())
                return
            depth += bool(field["open"]) - bool(field["close"])
            if depth < 0 or (field["next"] and not depth and not is_parent):
                return


def _sibling_value(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value beside a field that holds a secret's name."""
    if earlier := _EARLIER_VALUE.search(data, max(0, match.start() - LOOKAHEAD), match.start()):
        yield from find_assigned_secret(data, match[1], b": ", earlier.start(1))
    yield from _value_field(data, match[1], match.end(1), is_parent=False)


def _collection(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The random strings in a list or mapping with a name such as `passwords` or `api_keys`."""
    name = read_name_before(data, match.end(1))[0].rstrip(b"sS")
    if match[0].endswith(b"["):
        position = match.end()
        while item := _LIST_ITEM.match(data, position):
            position = item.end()
            if is_random(item[2], 14):
                yield from find_nearby_secret(data, name, item.start(1))
        return
    for line in nested_lines(data, match.start(), match.start() + _MAX_RECORD_BYTES):
        key = _YAML_KEY.match(data, line.start, line.end)
        field = name + b"_" + key[0].strip(b"\\\"': ") if key else name
        for start, end, label in find_nearby_secret(data, field, key.end() if key else line.start):
            if is_random(data[start:end], 14):
                yield start, end, label


def _child_value(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value inside a mapping or a Terraform block that has a secret's name."""
    return _value_field(
        data, read_name_before(data, match.start())[0], match.end(1), is_parent=True
    )


def _sensitive_value(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The value beside a field that marks its record as secret."""
    return _value_field(data, b"secret", match.end(), is_parent=False)


def _random_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """The result of Terraform's `random_password`, in a state file or a plan."""
    if result := _RESULT.search(data, match.end(), match.end() + 2 * _MAX_RECORD_BYTES):
        yield from find_certain_secret(data, result.end(), "password")


def _kubernetes_secret(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Every value under `data` and `stringData`, which kubectl prints before the `kind`."""
    earliest = max(0, match.start() - _MAX_DOCUMENT_BYTES)
    earliest = max(earliest, data.rfind(b"kind", earliest, match.start()))
    version = data.rfind(b"apiVersion", earliest, match.start())
    position = match.end() if version < 0 else version
    limit = match.end() + _MAX_DOCUMENT_BYTES
    if following := match.re.search(data, match.end(), limit):
        limit = following.start()
    while found := _SECTION.search(data, position, limit):
        position = found.end()
        if found["json"]:
            while pair := _JSON_PAIR.match(data, position, limit):
                yield from find_certain_secret(data, pair.start(1), "secret")
                position = pair.end()
        elif found["yaml"]:
            for line in nested_lines(data, found.start(), limit):
                yield from _secret_entry(data, line)
                position = line.end
        elif found.start() > match.start():
            is_own_version = version < 0 and found.start() - match.end() < 40
            if found[0] != b"apiVersion" or not is_own_version:
                return


def _secret_entry(data: bytes, line: Line) -> Iterator[SecretSpan]:
    """The value on one line of a `Secret`'s data, or the whole line inside a block scalar."""
    if key := _YAML_KEY.match(data, line.start, line.end):
        yield from find_certain_secret(data, key.end(), "secret")
    elif looks_like_secret(b"password", line.text):
        yield line.start, line.end, "secret"


_PATH = rf"{QUOTE}?([\w./-]*{NAME})"
# In the examples, … is the secret.
DETECTORS = [
    # password: | and then indented lines
    AfterNameDetector(rf"{QUOTE}?: +{_BLOCK} *{NEWLINE}", _block_scalar),
    # {"name": "DB_PASSWORD", "value": "…"}
    Detector(rf"(?i:name|key){_ASSIGNS}{_PATH}(?:{QUOTE}|,|$| *{NEWLINE})", _sibling_value),
    # <name>db.password</name><value>…</value>
    Detector(rf"<(?:name|key)>{_PATH}<", _sibling_value),
    # variable "password" { and then default = "…" on a later line
    AfterNameDetector(rf"({QUOTE}(?::| =)? ?\{{|(?::| =) \{{|: *){NEWLINE}", _child_value),
    # "password": {"value": "…"}
    AfterNameDetector(
        rf"({QUOTE}?(?::| =)? ?\{{) ?{QUOTE}?(?:value|default|type|sensitive)", _child_value
    ),
    # tokens: ["…", "…"]
    Detector(
        rf"((?i:passwords|secrets|tokens|keys)){QUOTE}?(?:: *{NEWLINE}| ?[:=] ?\[)", _collection
    ),
    # "sensitive": true, "value": "…"
    Detector(rf"sensitive{_ASSIGNS}true|SecureString{QUOTE},", _sensitive_value),
    # "type": "random_password" and later "result": "…"
    Detector(rf"random_password(?:{QUOTE}|\.\w+:)", _random_password),
    # kind: Secret
    Detector(rf"kind{_ASSIGNS}{QUOTE}?Secret\b", _kubernetes_secret),
]
