"""What `command.py`, the daemon and the runner of commands must agree on."""

import os
import sys

READY, DECLINED = b"!", b"-"  # from the runner; any other answer is the command's exit status
_READ_AT_IMPORT = ("FORCE_COLOR", "GITHUB_ACTIONS", "PY_COLORS", "TERMINAL_WIDTH", "TYPER_USE_RICH")


def describe_installation() -> list[object]:
    """Return what this process must share with the runner for a command to do the same in both.

    That is our code, the encoding of file names, typer's styles, the user, and on Linux the view of files and
    processes, which a container or an agent's sandbox changes.
    """
    views = [f"/proc/self/ns/{name}" for name in ("mnt", "pid")]
    return [
        __file__,
        os.stat(__file__).st_ctime_ns,
        sys.prefix,
        sys.getfilesystemencoding(),
        [os.environ.get(name) for name in _READ_AT_IMPORT],
        os.getuid(),
        sorted(os.getgroups()),
        [os.readlink(view) for view in views if os.path.lexists(view)],
    ]
