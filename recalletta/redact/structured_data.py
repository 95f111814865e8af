"""Secrets in structured text: name and value fields, YAML blocks and Kubernetes `Secret`s."""

from collections.abc import Iterator

from recalletta.redact.detector import LOOK, QUOTE, AfterName, Hit, LazyPattern, Rule, Span
from recalletta.redact.lines import MARGIN, NEWLINE, Line, lines_from, nested_lines
from recalletta.redact.names import NAME, Kind, kind_of, label_of, name_before
from recalletta.redact.values import (
    assigned_secret,
    certain_secret,
    is_random,
    is_stand_in,
    looks_secret,
    nearby_secret,
)

_RECORD = 800  # bytes from a name to its value
_DOCUMENT = 100_000  # bytes from `kind: Secret` to its data
_IS = rf"{QUOTE}?[ \t]*[:=][ \t]*"
_BLOCK = r"[|>][+-]?\d?"
_FIELD = LazyPattern(
    rf"(?P<value>(?i:(?<![\w.-])(?:parameter_?|secret_?|plaintext_|default_?)?(?:value|default)){_IS}"
    r"|<(?:value|string)>)"
    rf"|(?P<next>(?i:\b(?:parameter)?(?:name|key)){_IS}|<(?:name|key)>|/>|</property)"
    r"|(?P<open>\{)|(?P<close>\})"
)
_EARLIER_VALUE = LazyPattern(  # the first field of the record, just before its name
    rf"(?:- |\{{(?:{NEWLINE}{MARGIN}| )?){QUOTE}?[vV]alue{_IS}([^\s,}}]+),?"
    rf"(?:{NEWLINE}{MARGIN}(?<!- )| )?{QUOTE}?$"
)
_LIST_ITEM = LazyPattern(rf"""(?:{NEWLINE}{MARGIN}| )?({QUOTE}([^\s"'\\]+){QUOTE}),?""")
_BLOCK_HEADER = LazyPattern(rf"{_BLOCK} *(?:{NEWLINE}|$)")
_RESULT = LazyPattern(rf"\bresult{_IS}(?={QUOTE})")
_SECTION = LazyPattern(  # the start of a manifest's data, or of another document
    rf"(?:(?<!\w)|(?<=\\n))(?:stringData|data){QUOTE}?: *(?:(?P<json>\{{)|(?P<yaml>{NEWLINE}))"
    rf"|apiVersion|---|```|kind{_IS}{QUOTE}?ConfigMap\b"
)
_YAML_KEY = LazyPattern(rf"{QUOTE}?[\w.-]+{QUOTE}?: +")
_JSON_PAIR = LazyPattern(
    rf"(?:{NEWLINE}{MARGIN}| )?{QUOTE}?[\w.-]+{QUOTE}?: ?"
    r"""((?P<q>\\*["']).*?(?<!\\)(?P=q)|[\w+/=]+),?"""
)


def _block(data: bytes, name: bytes, position: int) -> Iterator[Span]:
    """The lines of the YAML block scalar whose header is at `position`, if the first is secret."""
    first = next(nested_lines(data, position, position + LOOK), None)
    if not first or is_stand_in(first.text) or b": " in first.text or b"--" in first.marks:
        return
    is_word = kind_of(name) in (Kind.PASSWORD, Kind.SECRET) and b" " not in first.text
    if is_word or looks_secret(name, first.text):
        for line in nested_lines(data, position, len(data)):
            if len(line.marks) < _text_start(first) - first.start + len(first.marks):
                return
            yield _text_start(line), line.end, label_of(name)


def _text_start(line: Line) -> int:
    """Return where a block's line starts, since its first characters may have read as marks."""
    return line.start - len(line.marks.rpartition(b" ")[2].lstrip(b"\t"))


def _block_scalar(data: bytes, hit: Hit) -> Iterator[Span]:
    return _block(data, name_before(data, hit.start())[0], hit.start())


def _value_field(data: bytes, name: bytes, position: int, is_parent: bool) -> Iterator[Span]:
    """The `value` or `default` of the record that is open at `position`.

    The record ends at its closing brace, at a lesser indentation or at any list item. Unless
    the name is the record's parent, it also ends at the next name.
    """
    depth, indent = 0, None
    for line in lines_from(data, position, position + _RECORD):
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
                    link = b">" if field[0].endswith(b">") else b": "
                    yield from assigned_secret(data, name, link, field.end())
                return
            depth += bool(field["open"]) - bool(field["close"])
            if depth < 0 or (field["next"] and not depth and not is_parent):
                return


def _sibling_value(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value beside a field that holds a secret's name."""
    if earlier := _EARLIER_VALUE.search(data, max(0, hit.start() - LOOK), hit.start()):
        yield from assigned_secret(data, hit[1], b": ", earlier.start(1))
    yield from _value_field(data, hit[1], hit.end(1), is_parent=False)


def _collection(data: bytes, hit: Hit) -> Iterator[Span]:
    """The random strings in a list or mapping with a name such as `passwords` or `api_keys`."""
    name = name_before(data, hit.end(1))[0].rstrip(b"sS")
    if hit[0].endswith(b"["):
        position = hit.end()
        while item := _LIST_ITEM.match(data, position):
            position = item.end()
            if is_random(item[2], 14):
                yield from nearby_secret(data, name, item.start(1))
        return
    for line in nested_lines(data, hit.start(), hit.start() + _RECORD):
        key = _YAML_KEY.match(data, line.start, line.end)
        field = name + b"_" + key[0].strip(b"\\\"': ") if key else name
        for start, end, label in nearby_secret(data, field, key.end() if key else line.start):
            if is_random(data[start:end], 14):
                yield start, end, label


def _child_value(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value inside a mapping or a Terraform block that has a secret's name."""
    return _value_field(data, name_before(data, hit.start())[0], hit.end(1), is_parent=True)


def _sensitive_value(data: bytes, hit: Hit) -> Iterator[Span]:
    """The value beside a field that marks its record as secret."""
    return _value_field(data, b"secret", hit.end(), is_parent=False)


def _random_password(data: bytes, hit: Hit) -> Iterator[Span]:
    """The result of Terraform's `random_password`, in a state file or a plan."""
    if result := _RESULT.search(data, hit.end(), hit.end() + 2 * _RECORD):
        yield from certain_secret(data, result.end(), "password")


def _kubernetes_secret(data: bytes, hit: Hit) -> Iterator[Span]:
    """Every value under `data` and `stringData`, which kubectl prints before the `kind`."""
    earliest = max(0, hit.start() - _DOCUMENT)
    earliest = max(earliest, data.rfind(b"kind", earliest, hit.start()))
    version = data.rfind(b"apiVersion", earliest, hit.start())
    position, limit = hit.end() if version < 0 else version, hit.end() + _DOCUMENT
    if following := hit.re.search(data, hit.end(), limit):
        limit = following.start()
    while found := _SECTION.search(data, position, limit):
        position = found.end()
        if found["json"]:
            while pair := _JSON_PAIR.match(data, position, limit):
                yield from certain_secret(data, pair.start(1), "secret")
                position = pair.end()
        elif found["yaml"]:
            for line in nested_lines(data, found.start(), limit):
                yield from _secret_entry(data, line)
                position = line.end
        elif found.start() > hit.start():
            is_own_version = version < 0 and found.start() - hit.end() < 40
            if found[0] != b"apiVersion" or not is_own_version:
                return


def _secret_entry(data: bytes, line: Line) -> Iterator[Span]:
    """The value on one line of a `Secret`'s data, or the whole line inside a block scalar."""
    if key := _YAML_KEY.match(data, line.start, line.end):
        yield from certain_secret(data, key.end(), "secret")
    elif looks_secret(b"password", line.text):
        yield line.start, line.end, "secret"


_PATH = rf"{QUOTE}?([\w./-]*{NAME})"
RULES = [
    AfterName(rf"{QUOTE}?: +{_BLOCK} *{NEWLINE}", _block_scalar),
    Rule(rf"(?i:name|key){_IS}{_PATH}(?:{QUOTE}|,|$| *{NEWLINE})", _sibling_value),
    Rule(rf"<(?:name|key)>{_PATH}<", _sibling_value),
    AfterName(rf"({QUOTE}(?::| =)? ?\{{|(?::| =) \{{|: *){NEWLINE}", _child_value),
    AfterName(rf"({QUOTE}?(?::| =)? ?\{{) ?{QUOTE}?(?:value|default|type|sensitive)", _child_value),
    Rule(rf"((?i:passwords|secrets|tokens|keys)){QUOTE}?(?:: *{NEWLINE}| ?[:=] ?\[)", _collection),
    Rule(rf"sensitive{_IS}true|SecureString{QUOTE},", _sensitive_value),
    Rule(rf"random_password(?:{QUOTE}|\.\w+:)", _random_password),
    Rule(rf"kind{_IS}{QUOTE}?Secret\b", _kubernetes_secret),
]
