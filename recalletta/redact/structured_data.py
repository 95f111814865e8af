"""Detects secrets in JSON, YAML, XML, Terraform and Kubernetes manifests."""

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
from recalletta.redact.lines import MARGIN, NEWLINE, Line, lines_from, nested_lines
from recalletta.redact.names import NAME, NameKind, classify_name, label_for_name, read_name_before
from recalletta.redact.values import (
    find_assigned_secret,
    find_certain_secret,
    find_nearby_secret,
    is_placeholder,
    is_random,
    looks_like_secret,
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


def _find_in_block(data: bytes, name: bytes, position: int) -> Iterator[SecretSpan]:
    """Yield each line of the YAML block scalar at `position`, if its first line is a secret."""
    first = next(nested_lines(data, position, position + LOOKAHEAD), None)
    if not first or is_placeholder(first.text) or b": " in first.text or b"--" in first.marks:
        return
    is_word = classify_name(name) in (NameKind.PASSWORD, NameKind.SECRET) and b" " not in first.text
    if is_word or looks_like_secret(name, first.text):
        for line in nested_lines(data, position, len(data)):
            if len(line.marks) < _block_line_start(first) - first.start + len(first.marks):
                return
            yield _block_line_start(line), line.end, label_for_name(name)


def _block_line_start(line: Line) -> int:
    """Return where the text of a block scalar's line starts.

    Its first characters, such as `+` or `-`, may have been read as diff marks.
    """
    return line.start - len(line.marks.rpartition(b" ")[2].lstrip(b"\t"))


def _find_block_scalar(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the lines under a name such as `password: |`, if they are a secret."""
    return _find_in_block(data, read_name_before(data, match.start())[0], match.start())


def _find_value_field(
    data: bytes, name: bytes, position: int, is_parent: bool
) -> Iterator[SecretSpan]:
    """Yield the `value` or `default` of the record that is open at `position`, if it is a secret.

    `name` is the secret's name. With `is_parent` it is the key above the record, and otherwise a
    field within it. The record ends at its closing brace, at a lesser indentation, at any list item
    or, without `is_parent`, at the next name field.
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
                    yield from _find_in_block(data, name, field.end())
                else:
                    separator = b">" if field[0].endswith(b">") else b": "
                    yield from find_assigned_secret(data, name, separator, field.end())
                return
            depth += bool(field["open"]) - bool(field["close"])
            if depth < 0 or (field["next"] and not depth and not is_parent):
                return


def _find_sibling_value(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the secret in a record such as `{name: DB_PASSWORD, value: …}`, in either order."""
    if earlier := _EARLIER_VALUE.search(data, max(0, match.start() - LOOKAHEAD), match.start()):
        yield from find_assigned_secret(data, match[1], b": ", earlier.start(1))
    yield from _find_value_field(data, match[1], match.end(1), is_parent=False)


def _find_in_collection(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the random strings in a list or mapping with a name such as `passwords` or `api_keys`."""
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


def _find_child_value(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the secret in a mapping or Terraform block such as `password: {value: …}`."""
    return _find_value_field(
        data, read_name_before(data, match.start())[0], match.end(1), is_parent=True
    )


def _find_sensitive_value(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the `value` of a record that is marked `sensitive = true` or `SecureString`."""
    return _find_value_field(data, b"secret", match.end(), is_parent=False)


def _find_terraform_password(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the `result` of Terraform's `random_password`, in a state file or a plan."""
    if result := _RESULT.search(data, match.end(), match.end() + 2 * _MAX_RECORD_BYTES):
        yield from find_certain_secret(data, result.end(), "password")


def _find_kubernetes_secret(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield every value under `data` and `stringData` of a manifest with `kind: Secret`.

    The search starts at the manifest's `apiVersion`, since kubectl prints the data before the kind.
    """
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
                yield from _find_kubernetes_entry(data, line)
                position = line.end
        elif found.start() > match.start():
            is_own_version = version < 0 and found.start() - match.end() < 40
            if found[0] != b"apiVersion" or not is_own_version:
                return


def _find_kubernetes_entry(data: bytes, line: Line) -> Iterator[SecretSpan]:
    """Yield the value on one `key: value` line of a Kubernetes `Secret`'s data.

    A line with no key is inside a block scalar, and is yielded whole if it looks like a password.
    """
    if key := _YAML_KEY.match(data, line.start, line.end):
        yield from find_certain_secret(data, key.end(), "secret")
    elif looks_like_secret(b"password", line.text):
        yield line.start, line.end, "secret"


_PATH = rf"{QUOTE}?([\w./-]*{NAME})"
# In the examples, … is the secret.
DETECTORS = [
    # password: | and then indented lines
    AfterNameDetector(rf"{QUOTE}?: +{_BLOCK} *{NEWLINE}", _find_block_scalar),
    # {"name": "DB_PASSWORD", "value": "…"}
    Detector(rf"(?i:name|key){_ASSIGNS}{_PATH}(?:{QUOTE}|,|$| *{NEWLINE})", _find_sibling_value),
    # <name>db.password</name><value>…</value>
    Detector(rf"<(?:name|key)>{_PATH}<", _find_sibling_value),
    # variable "password" { and then default = "…" on a later line
    AfterNameDetector(rf"({QUOTE}(?::| =)? ?\{{|(?::| =) \{{|: *){NEWLINE}", _find_child_value),
    # "password": {"value": "…"}
    AfterNameDetector(
        rf"({QUOTE}?(?::| =)? ?\{{) ?{QUOTE}?(?:value|default|type|sensitive)", _find_child_value
    ),
    # tokens: ["…", "…"]
    Detector(
        rf"((?i:passwords|secrets|tokens|keys)){QUOTE}?(?:: *{NEWLINE}| ?[:=] ?\[)",
        _find_in_collection,
    ),
    # "sensitive": true, "value": "…"
    Detector(rf"sensitive{_ASSIGNS}true|SecureString{QUOTE},", _find_sensitive_value),
    # "type": "random_password" and later "result": "…"
    Detector(rf"random_password(?:{QUOTE}|\.\w+:)", _find_terraform_password),
    # kind: Secret
    Detector(rf"kind{_ASSIGNS}{QUOTE}?Secret\b", _find_kubernetes_secret),
]
