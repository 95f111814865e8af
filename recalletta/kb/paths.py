"""The rules for an entry's path."""

import re
import unicodedata

from recalletta.errors import UsageError
from recalletta.store.kb import SUFFIX
from recalletta.text import one_line

MAX_PATH_BYTES = 200

_FORBIDDEN_CHARACTER = re.compile(
    '[<>:"|?*\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffd]'
)
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def normalize(raw_path: str) -> str:
    """Return a path in its canonical form, ending in `.md`.

    Raise `UsageError` unless it is a relative file name that is valid on every operating system.
    """
    cleaned = unicodedata.normalize("NFC", raw_path).replace("\\", "/").strip(" ")
    *folders, name = (part.strip() for part in cleaned.split("/"))
    folders = [folder for folder in folders if folder not in ("", ".")]
    name = name[: -len(SUFFIX)] if name.lower().endswith(SUFFIX) else name
    whole = "/".join([*folders, name + SUFFIX])
    if _FORBIDDEN_CHARACTER.search(cleaned):
        problem = 'holds a control character or one of < > : " | ? *'
    elif cleaned.startswith(("/", "~/")):
        problem = "is absolute"
    elif not name:
        problem = "ends without a name"
    elif any(part.startswith(".") for part in (*folders, name)):
        problem = "has a part that begins with a dot"
    elif any(folder.lower().endswith((".", SUFFIX)) for folder in folders):
        problem = f"has a folder that ends with a dot or {SUFFIX}"
    elif any(map(_WINDOWS_DEVICE.match, (*folders, name))):
        problem = "has a part that Windows reserves"
    elif len(whole.encode()) > MAX_PATH_BYTES:
        problem = f"is longer than {MAX_PATH_BYTES} bytes"
    else:
        return whole
    raise UsageError(
        f"The path {one_line(raw_path, 80)!r} {problem}.", fix="use one like deploy/staging.md"
    )
