"""Projects: their table, the folders and remotes that belong to them, and the names that find them."""

from recalletta.store.projects.folder_lookup import (
    Place,
    at,
    check_known,
    enclosing,
    expected_at,
    folder_of,
    folders,
    link_alias,
    place,
    register,
    restored,
    shared_below,
)
from recalletta.store.projects.locations import folders_here
from recalletta.store.projects.merge_projects import REFERRING, merge
from recalletta.store.projects.name_lookup import expect, find
from recalletta.store.projects.project_table import (
    by_alias,
    get,
    is_borrowed,
    is_private,
    names,
    put,
    redact_again,
    save,
    scope,
    select,
    settle_names,
    travelling,
)
from recalletta.store.projects.remote_aliases import REMOTE, remotes

__all__ = [
    "REFERRING",
    "REMOTE",
    "Place",
    "at",
    "by_alias",
    "check_known",
    "enclosing",
    "expect",
    "expected_at",
    "find",
    "folder_of",
    "folders",
    "folders_here",
    "get",
    "is_borrowed",
    "is_private",
    "link_alias",
    "merge",
    "names",
    "place",
    "put",
    "redact_again",
    "register",
    "remotes",
    "restored",
    "save",
    "scope",
    "select",
    "settle_names",
    "shared_below",
    "travelling",
]
