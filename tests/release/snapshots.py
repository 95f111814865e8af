"""Surfaces as text files, and what counts as breaking one.

A surface has a part for each command, tool or route, and a part has fields that it `takes` or `gives`:

    [recalletta search]
    takes --limit: integer
    gives [].title: null|string
"""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("surfaces")
_REQUIRED = ", required"


class Field(NamedTuple):
    types: frozenset
    required: bool = False


def note(part, name, *types, required=False):
    known = part.get(name, Field(frozenset(), required))
    part[name] = Field(known.types | {*types}, known.required and required)


def parse(text):
    surface = {}
    for line in filter(None, text.splitlines()):
        if line.startswith("["):
            part = surface.setdefault(line[1:-1], {})
        else:
            name, _, types = line.removesuffix(_REQUIRED).rpartition(": ")
            note(part, name, *types.split("|"), required=line.endswith(_REQUIRED))
    return surface


def render(surface):
    return "\n".join(
        f"[{title}]\n" + "".join(_line(name, field) for name, field in sorted(part.items()))
        for title, part in sorted(surface.items())
    )


def _line(name, field):
    return f"{name}: {_words(field.types)}{_REQUIRED * field.required}\n"


def _words(types):
    return "|".join(sorted(types))


def load(name):
    path = FOLDER / f"{name}.txt"
    return parse(path.read_text("utf-8")) if path.exists() else {}


def breaks(promised, present):
    """Each way in which a program that relies on `promised` could fail on `present`."""
    found = []
    for title, part in promised.items():
        if title not in present:
            found.append(f"{title} is gone")
            continue
        for name in sorted(part | present[title]):
            if fault := _fault(name, part, present[title].get(name)):
                found.append(f"{title}: `{name}` {fault}")
    return found


def _fault(name, promised, now):
    was, is_input = promised.get(name), name.startswith("takes ")
    if not now:
        return "is gone"
    if not was:  # what a new object requires is asked of nobody who leaves that object out
        holder = re.sub(r"[.(][^.(]*$", "", name)
        is_asked = is_input and now.required and (holder == name or holder in promised)
        return "is new, and required" if is_asked else None
    if is_input:
        fits = was.types <= now.types
    else:  # a field that was only ever seen empty has no type yet
        fits = was.types == {"null"} or was.types - {"null"} <= now.types <= was.types
    if not fits:
        return f"was {_words(was.types)}, and is {_words(now.types)}"
    if now.required != was.required and now.required == is_input:
        return "is now required" if is_input else "may now be missing"
    return None


def add(name, present):
    """Write what is new. No field or type leaves the file."""
    surface = load(name)
    for title, part in present.items():
        kept = surface.setdefault(title, {})
        for field, (types, required) in part.items():
            note(kept, field, *types, required=required)
    (FOLDER / f"{name}.txt").write_text(render(surface), "utf-8")
