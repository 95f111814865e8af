"""Installs the whole files that come with recalletta: plugins and skills.

Each ends in a checksum line, a comment with the digest of the rest, so that a file which the user
wrote or edited is recognised without any record.
"""

import json
from importlib import resources
from pathlib import Path

from recalletta import files
from recalletta.agents.settings import OwnFile, Plugin
from recalletta.config import Config
from recalletta.install import command_lines, manifest
from recalletta.install.edits import Edits
from recalletta.install.settings_file import UnusableFile

_CHECKSUM_LINE = (
    "Written by `recalletta init`, which leaves this file alone once it is edited ({})."
)
_COMMENTS = {".js": "// {}\n", ".md": "<!-- {} -->\n"}


def list_skills(folder: Path) -> list[OwnFile]:
    """Return our skills as the files that belong in the skills `folder`, each ending in a checksum
    line.
    """
    sources = sorted((resources.files(__package__) / "skills").iterdir(), key=lambda s: s.name)
    return [
        _add_checksum_line(
            folder / source.name / "SKILL.md", (source / "SKILL.md").read_text("utf-8")
        )
        for source in sources
        if source.is_dir()
    ]


def install_plugin(edits: Edits, plugin: Plugin, command: list[str], config: Config) -> None:
    """Plan to write an agent's plugin, which runs our hook `command`, unless the user has edited
    it.

    The settings say whether it waits for mail, and whether it reports tool calls. Raise
    `UnusableFile` if a file that is not ours is in its place.
    """
    constants = {
        "COMMAND": command,
        "PLAIN_COMMAND": command_lines.remove_shortcut(command),
        "MESSAGES": config.messages_enabled,
        "TOOL_HINTS": config.hook_tool_hints,
    }
    head = "".join(f"const {name} = {json.dumps(value)};\n" for name, value in constants.items())
    common = (resources.files("recalletta.agents") / "plugin_common.js").read_text("utf-8")
    own = (resources.files(plugin.package) / "plugin.js").read_text("utf-8")
    write_unless_edited(edits, _add_checksum_line(plugin.path, "\n".join([head, common, own])))
    if not has_plugin(edits, plugin):
        raise UnusableFile(plugin.path, "recalletta did not write it", "rename that file")


def has_plugin(edits: Edits, plugin: Plugin) -> bool:
    """Return whether the plugin's file exists and calls our hook, even if the user has edited it."""
    try:
        return command_lines.HOOK_PROGRAM.encode() in (edits.read_whole_file(plugin.path) or b"")
    except UnusableFile:
        return False


def write_unless_edited(edits: Edits, file: OwnFile) -> None:
    """Plan to write a file, unless the user has written or edited the one that is there."""
    if edits.read_whole_file(file.path) is None or _is_unedited(edits, file.path):
        edits.add(file)


def remove_unless_edited(edits: Edits, path: Path) -> None:
    """Plan to remove a file, but only if it is still exactly as we wrote it."""
    if _is_unedited(edits, path):
        edits.remove(OwnFile(path, ""))


def _add_checksum_line(path: Path, text: str) -> OwnFile:
    """Return the file for `path`: `text`, then a comment line with the digest of that text."""
    line = _CHECKSUM_LINE.format(manifest.hash_content(text.encode())[:12])
    return OwnFile(path, text + _COMMENTS[path.suffix].format(line))


def _is_unedited(edits: Edits, path: Path) -> bool:
    """Return whether a file exists and matches the checksum in its last line, ignoring line
    endings.
    """
    try:
        text = files.decode(edits.read_whole_file(path) or b"").replace("\r\n", "\n")
    except ValueError:
        return False
    body = text[: text.rstrip("\n").rfind("\n") + 1]
    return _add_checksum_line(path, body).text == text
