"""Typed access to the `meta` table, which holds single values such as cursors and versions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import msgspec

if TYPE_CHECKING:
    from recalletta.store.database import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Key(Generic[T]):
    """One value of the `meta` table, stored as JSON. The name is part of the store's format."""

    name: str
    default: T

    def get(self, store: "Store") -> T:
        """Return the stored value, or the default if there is none."""
        text = store.value("SELECT value FROM meta WHERE key = ?", self.name)
        return self.default if text is None else cast(T, msgspec.json.decode(text))

    def set(self, store: "Store", value: T) -> None:
        """Store the value. Storing None deletes the key."""
        if value is None:
            self.delete(store)
        else:
            text = msgspec.json.encode(value).decode()
            store.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", self.name, text)

    def delete(self, store: "Store") -> None:
        """Delete the stored value, so that `get` returns the default."""
        store.run("DELETE FROM meta WHERE key = ?", self.name)


@dataclass(frozen=True)
class KeyFamily(Generic[T]):
    """Values of the `meta` table that are named by a prefix and an id, such as a project's."""

    prefix: str
    default: T

    def __getitem__(self, item_id: str) -> Key[T]:
        """Return the key whose name is the prefix followed by this id."""
        return Key(self.prefix + item_id, self.default)

    def list_ids(self, store: "Store") -> list[str]:
        """Return the ids for which a value is stored."""
        names = store.column("SELECT key FROM meta WHERE key GLOB ?", f"{self.prefix}*")
        return [name.removeprefix(self.prefix) for name in names]
