"""Agents' settings that have been lived in."""

import codecs
import json
import tomllib

CLAUDE, GEMINI = ".claude/settings.json", ".gemini/settings.json"
CODEX, CODEX_HOOKS = ".codex/config.toml", ".codex/hooks.json"
OTHER = {"matcher": "", "hooks": [{"type": "command", "command": "other-tool stop"}]}
LIVED_IN = {
    CLAUDE: json.dumps(
        {"env": {"NAME": "Zoë"}, "hooks": {"Stop": [OTHER], "PreCompact": []}, "permissions": {}},
        indent=4,
        ensure_ascii=False,
    ),
    ".claude.json": '{"numStartups":3,"mcpServers":{ },"big":1e2}',
    GEMINI: '// Mine.\n{\n\t"ui": {"theme": "http://x"} // dark\n\t/* "old": 1, */\n}\n',
    CODEX_HOOKS: json.dumps({"hooks": {"Stop": [OTHER]}}, indent=1) + "\n",
    CODEX: '# Mine.\nmodel = "m" # fast\n\n[features]\na = true\n\n[mcp_servers.other]\ncommand = "x"',
}
SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "empty": lambda text: b"",
    "blank": lambda text: b"\n\n",
}


def move_in(user, save=str.encode):
    for name, text in LIVED_IN.items():
        user.write(name, save(text)).chmod(0o640)


def toml(user):
    return tomllib.loads((user.home / CODEX).read_text())


def our_commands(settings):
    handlers = (h for groups in settings["hooks"].values() for g in groups for h in g["hooks"])
    ours = (h for h in handlers if "recalletta-hook" in h["command"])
    return [h["command"] for h in ours if not h.get("asyncRewake")]
