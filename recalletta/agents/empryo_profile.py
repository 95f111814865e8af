"""Empryo's settings. It has none for one project."""

from pathlib import Path

from recalletta.agents.settings import Place, Profile


class EmpryoProfile(Profile):
    lists_servers = True

    def __init__(self, home: Path) -> None:
        super().__init__(home, None)
        self.hooks = Place(home / "hooks.json", "json", ("hooks",))
        self.borrowed = Place(Path.home() / ".claude" / "settings.json", "json", ("hooks",))
        self.server = Place(home / "config.json", "json", ("mcpServers",))
