"""Reduces the many forms of a remote's URL to one, so that clones can be matched."""

import os
import re
from urllib.parse import urlsplit

_SCP_STYLE = re.compile(r"(?:[^/]*@)?([^/:@]{2,}):(?!//)(.+)")


def normalise_remote(url: str) -> str | None:
    """Return a remote's URL as `host/owner/repo`, without credentials, or None if it is invalid."""
    url = url.strip()
    if "://" in url:
        scheme, _, rest = url.partition("://")
        try:
            parts = urlsplit(f"{scheme}://{rest.rpartition('@')[2]}")
        except ValueError:
            return None
        host, path = parts.hostname or "", parts.path
    elif scp := _SCP_STYLE.fullmatch(url):
        host, path = scp.groups()
    elif os.path.isabs(url):
        host, path = "", url
    else:
        return None
    path = path.strip("/").lower().removesuffix(".git").strip("/")
    remote = f"{host.lower()}/{path}"
    return remote if is_possible_remote(remote) else None


def is_possible_remote(remote: str) -> bool:
    """Return whether a normalised remote can name a repository, as `github.com/.` cannot."""
    return bool(remote.partition("/")[2].strip("./"))
