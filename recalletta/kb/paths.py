"""The paths of entries, and finding what a path or an id names."""

import re
import unicodedata
from contextlib import suppress

from msgspec.structs import replace

from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID, Session
from recalletta.store import kb, sessions
from recalletta.store.database import Store
from recalletta.store.kb import SUFFIX, Entry
from recalletta.store.sessions import Scope
from recalletta.text import one_line, plural

LONGEST_PATH = 200  # bytes

_EVERYTHING = Scope()
_ID = re.compile(f"[0-9a-f]{{{SHORT_ID},32}}")
_UNFIT = re.compile('[<>:"|?*\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffd]')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def path(spelling: str) -> str:
    """The one spelling of a path, which is a file name below a folder on every system."""
    spelled = unicodedata.normalize("NFC", spelling).replace("\\", "/").strip(" ")
    *folders, name = (part.strip() for part in spelled.split("/"))
    folders = [folder for folder in folders if folder not in ("", ".")]
    name = name[: -len(SUFFIX)] if name.lower().endswith(SUFFIX) else name
    whole = "/".join([*folders, name + SUFFIX])
    if _UNFIT.search(spelled):
        problem = 'holds a control character or one of < > : " | ? *'
    elif spelled.startswith(("/", "~/")):
        problem = "is absolute"
    elif not name:
        problem = "ends without a name"
    elif any(part.startswith(".") for part in (*folders, name)):
        problem = "has a part that begins with a dot"
    elif any(folder.lower().endswith((".", SUFFIX)) for folder in folders):
        problem = f"has a folder that ends with a dot or {SUFFIX}"
    elif any(map(_DEVICE.match, (*folders, name))):
        problem = "has a part that Windows reserves"
    elif len(whole.encode()) > LONGEST_PATH:
        problem = f"is longer than {LONGEST_PATH} bytes"
    else:
        return whole
    raise UsageError(
        f"The path {one_line(spelling, 80)!r} {problem}.", fix="use one like deploy/staging.md"
    )


def entry(
    store: Store, spelling: str, shelves: list[str | None], visible: Scope = _EVERYTHING
) -> Entry | None:
    """The entry at a path on the first of these shelves that has one, or the one with that id.

    A shelf is a project's id, or None for the global entries.
    """
    wanted = path(spelling)
    if found := next(filter(None, (kb.at(store, shelf, wanted) for shelf in shelves)), None):
        return found
    if not _ID.fullmatch(start := spelling.strip().lower()):
        return None if visible.own else _teammates(store, wanted, shelves)
    condition, values = kb.within(visible)
    matches = kb.select(store, f"id GLOB ? AND {condition}", f"{start}*", *values)
    if len(matches) > 1:
        raise RecallettaError(f"{start!r} fits several entries.", fix="give more of it")
    return matches[0] if matches else None


def _teammates(store: Store, wanted: str, shelves: list[str | None]) -> Entry | None:
    """A path names a teammate's entry only where it names none of the user's."""
    found = [entry for shelf in filter(None, shelves) for entry in kb.shared(store, shelf, wanted)]
    if len(found) > 1:
        ids = ", ".join(f"{entry.id[:SHORT_ID]} ({entry.owner}'s)" for entry in found)
        raise RecallettaError(f"Several teammates share {wanted}: {ids}.", fix="give its id")
    return found[0] if found else None


def own(found: Entry) -> Entry:
    """The entry, if it may be changed here."""
    if found.owner:
        raise RecallettaError(
            f"{found.path} is {found.owner}'s, and read-only here. Nothing was changed.",
            fix=f"ask {found.owner}, or add an entry of your own, which may have the same path",
        )
    return found


def entry_or_session(
    store: Store, spelling: str, shelves: list[str | None], visible: Scope
) -> Entry | Session | None:
    with suppress(UsageError):  # what is no path may still be an agent's id for a session
        if found := entry(store, spelling, shelves, visible):
            return found
    with suppress(RecallettaError):
        return sessions.find(store, one_line(spelling, LONGEST_PATH), visible)
    return None


def as_of(store: Store, found: Entry, number: int | None) -> Entry:
    """The entry as it was in one of its versions."""
    if number is None:
        return found
    for version in kb.versions(store, found):
        if version.number == number:
            return replace(found, version=version)
    raise RecallettaError(f"{found.path} has only {plural(found.version.number, 'version')}.")
