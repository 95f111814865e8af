"""Whole files that come with recalletta: plugins and skills.

Each ends in a digest of the rest, so one that the user wrote or edited is known with no record.
"""

import json
from importlib import resources
from pathlib import Path

from recalletta import files
from recalletta.agents.settings import OwnFile, Plugin
from recalletta.install import commands, manifest
from recalletta.install.edits import Edits
from recalletta.install.settings_file import Unusable

_STAMP = "Written by `recalletta init`, which leaves this file alone once it is edited ({})."
_COMMENTS = {".js": "// {}\n", ".md": "<!-- {} -->\n"}


def skills(folder: Path) -> list[OwnFile]:
    sources = sorted((resources.files(__package__) / "skills").iterdir(), key=lambda s: s.name)
    return [
        _stamped(folder / source.name / "SKILL.md", (source / "SKILL.md").read_text("utf-8"))
        for source in sources
        if source.is_dir()
    ]


def install_plugin(edits: Edits, plugin: Plugin, command: list[str], messages: bool) -> None:
    head = f"const COMMAND = {json.dumps(command)};\nconst MESSAGES = {json.dumps(messages)};\n"
    common = (resources.files("recalletta.agents") / "plugin_common.js").read_text("utf-8")
    own = (resources.files(plugin.package) / "plugin.js").read_text("utf-8")
    write(edits, _stamped(plugin.path, "\n".join([head, common, own])))
    if not has_plugin(edits, plugin):
        raise Unusable(plugin.path, "recalletta did not write it", "rename that file")


def has_plugin(edits: Edits, plugin: Plugin) -> bool:
    """Ours, or the user's version of it."""
    try:
        return commands.HOOK.encode() in (edits.content(plugin.path) or b"")
    except Unusable:
        return False


def write(edits: Edits, file: OwnFile) -> None:
    if edits.content(file.path) is None or _is_as_written(edits, file.path):
        edits.add(file)


def remove(edits: Edits, path: Path) -> None:
    if _is_as_written(edits, path):
        edits.remove(OwnFile(path, ""))


def _stamped(path: Path, text: str) -> OwnFile:
    stamp = _STAMP.format(manifest.digest(text.encode())[:12])
    return OwnFile(path, text + _COMMENTS[path.suffix].format(stamp))


def _is_as_written(edits: Edits, path: Path) -> bool:
    """By this version or any other. Git may have changed the line endings."""
    try:
        text = files.decode(edits.content(path) or b"").replace("\r\n", "\n")
    except ValueError:
        return False
    body = text[: text.rstrip("\n").rfind("\n") + 1]
    return _stamped(path, body).text == text
