"""Projects: their rows, the folders that belong to them, and the names that find them."""

from recalletta.store.projects.naming import find, expect
from recalletta.store.projects.places import Place, place, link_alias, enclosing, folders, shared_below, restored, at, register, folder_of, folders_here
from recalletta.store.projects.rows import get, select, names, by_alias, remotes, save, merge, scope, REFERRING, REMOTE

__all__ = ['Place', 'REFERRING', 'REMOTE', 'at', 'by_alias', 'enclosing', 'expect', 'find', 'folder_of', 'folders', 'folders_here', 'get', 'link_alias', 'merge', 'names', 'place', 'register', 'remotes', 'restored', 'save', 'scope', 'select', 'shared_below']
