"""What the user allows to be captured and uploaded."""

from msgspec import Struct

from recalletta import files, git, times
from recalletta.config import Config
from recalletta.store.database import Store


class Policy(Struct, frozen=True):
    paused: bool = False
    exclude: tuple[str, ...] = ()
    only: tuple[str, ...] = ()

    def allows(self, cwd: str) -> bool:
        return not self.paused and self.allows_folder(cwd)

    def allows_folder(self, cwd: str) -> bool:
        """A linked worktree shares the fate of the repository that it belongs to."""
        if not (self.exclude or self.only):
            return True
        if not cwd:
            return not self.only
        places = [folder := files.canonical(cwd)]
        if (checkout := git.locate(folder)) and checkout.main != checkout.root:
            places.append(checkout.main + folder.removeprefix(checkout.root))

        def listed(folders: tuple[str, ...]) -> bool:
            return any(files.is_within(place, other) for place in places for other in folders)

        return not listed(self.exclude) and (not self.only or listed(self.only))


def current(store: Store, config: Config) -> Policy:
    return of_settings(config, paused=paused_until(store) is not None)


def of_settings(config: Config, *, paused: bool = False) -> Policy:
    """For whoever cannot or need not ask the store about a pause."""

    def folders(listed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({files.canonical(folder) for folder in listed}))

    return Policy(paused, folders(config.capture_exclude), folders(config.capture_only))


def paused_until(store: Store) -> int | None:
    """When the pause ends (`times.LATEST` for never), or None if there is none."""
    until: int = store.get("paused_until", 0)
    return until if until > times.now() else None
