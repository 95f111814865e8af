"""A machine as an agent's sandbox shows it: HOME is read-only, and no outside process is seen."""

import os
import subprocess

import pytest

from tests.support.machine import Machine

_UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]
_ENTER = (
    'for folder in $FOLDERS; do mount --bind "$folder" "$folder" '
    '&& mount -o remount,bind,ro "$folder" || exit 125; done; cd "$(pwd -P)" && exec "$@"'
)


def confined(*folders):
    """The words to put before a command, so that it cannot write to these folders."""
    user = ["--map-root-user"] if os.getuid() else []
    variable = "FOLDERS=" + " ".join(map(str, folders))
    return [*_UNSHARE, *user, "env", variable, "sh", "-c", _ENTER, "sh"]


def require_mounts(folder):
    try:
        subprocess.run([*confined(folder), "true"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs Linux namespaces and unshare")


class ReadOnlyMachine(Machine):
    def __init__(self, home, *more_folders):
        super().__init__(home)
        require_mounts(home)
        self._folders = (home, *more_folders)

    def command(self, program):
        return [*confined(*self._folders), *super().command(program)]
