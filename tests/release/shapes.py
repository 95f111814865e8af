"""Reading the fields of a part from a JSON value, a JSON Schema or a command's parameters."""

import json
import re
from enum import EnumType

from tests.release.snapshots import note

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_KEYED_BY_DATA = (".digest.tools", ".statuses")


def of_value(part, value, name="gives "):
    is_time = isinstance(value, str) and _TIME.fullmatch(value)
    note(part, _whole(name), "time" if is_time else _TYPES.get(type(value), "null"))
    if isinstance(value, list):
        for item in value:
            of_value(part, item, f"{name}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            of_value(part, item, f"{name}.{'*' if name.endswith(_KEYED_BY_DATA) else key}")


def _whole(name):
    return f"{name}." if name.endswith(" ") else name


def of_schema(part, schema, name, root=None, required=False):
    """`root` is the document that references point into. A tagged variant is named `(TAG)`."""
    schema = _resolved(schema, root := root or schema)
    for choice in (_resolved(each, root) for each in schema.get("anyOf", [schema])):
        # The values of an answer may grow in number, so only those that are accepted are listed.
        values = choice.get("enum", []) if name.startswith("takes ") else []
        kind = choice.get("type", "string" if "enum" in choice else "any")
        note(part, _whole(name), *[*map(json.dumps, values)] or [kind], required=required)
        for item in filter(None, [choice.get("items"), *choice.get("prefixItems", ())]):
            of_schema(part, item, f"{name}[]", root)
        properties, holder = choice.get("properties", {}), name
        if len(tags := properties.get("kind", {}).get("enum", ())) == 1:
            note(part, holder := f"{name}({tags[0]})", "object")
        for key, member in properties.items():
            of_schema(part, member, f"{holder}.{key}", root, key in choice.get("required", ()))


def _resolved(schema, root):
    if "$ref" not in schema:
        return schema
    for key in schema["$ref"].split("/")[1:]:
        root = root[key]
    return root


def of_command(command):
    part, position = {}, 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            names = [f"argument {(position := position + 1)}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
            names += [f"${parameter.envvar}"] if parameter.envvar else []
        for name in names:
            note(part, f"takes {name}", *_accepted(parameter), required=parameter.required)
    return part


def _accepted(parameter):
    if getattr(parameter, "is_flag", False):
        return ["flag"]
    kind = parameter.type_descriptor.annotation
    choices = [json.dumps(choice.value) for choice in kind] if isinstance(kind, EnumType) else []
    values = choices or ["integer" if kind is int else "string"]
    return values + ["several"] * (parameter.nargs == -1 or parameter.multiple)


def commands(group, words):
    """Every group and command, by the words that call it."""
    yield " ".join(words), group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, [*words, name])
