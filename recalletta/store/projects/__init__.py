"""Projects: their rows, the folders that belong to them, and the names that find them."""

from recalletta.store.projects.arriving import take
from recalletta.store.projects.naming import expect, find
from recalletta.store.projects.places import (
    Place,
    at,
    enclosing,
    folder_of,
    folders,
    folders_here,
    link_alias,
    place,
    register,
    restored,
    shared_below,
)
from recalletta.store.projects.rows import (
    REFERRING,
    REMOTE,
    by_alias,
    get,
    merge,
    names,
    remotes,
    save,
    scope,
    select,
    travelling,
)

__all__ = [
    "REFERRING",
    "REMOTE",
    "Place",
    "at",
    "by_alias",
    "enclosing",
    "expect",
    "find",
    "folder_of",
    "folders",
    "folders_here",
    "get",
    "link_alias",
    "merge",
    "names",
    "place",
    "register",
    "remotes",
    "restored",
    "save",
    "scope",
    "select",
    "shared_below",
    "take",
    "travelling",
]
