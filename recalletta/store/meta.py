"""Typed access to the `meta` table, which holds single values such as cursors and versions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar, cast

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
        return cast(T, store.get(self.name, self.default))

    def set(self, store: "Store", value: T) -> None:
        """Store the value."""
        store.set(self.name, value)
