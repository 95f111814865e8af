"""Where our files live. Hooks import this, so it uses strings and loads nothing up front."""

import errno
import os

DATA_VARIABLE = "RECALLETTA_DATA_DIR"
CONFIG_VARIABLE = "RECALLETTA_CONFIG_DIR"
DRAFT = ".recalletta-draft"  # ends the name of a file that is written and then renamed
REFUSALS = (errno.EROFS, errno.EACCES, errno.EPERM)  # how a sandbox denies a write
SETUP_FILE, SETUP_LOCK = "setup.json", "setup.lock"
BACKUPS_FOLDER = "settings-backups"  # of agents' settings


def data_dir() -> str:
    if folder := os.environ.get(DATA_VARIABLE):
        return _absolute(folder)
    import platformdirs

    return platformdirs.user_data_dir("recalletta", appauthor=False)


def config_dir() -> str:
    if folder := os.environ.get(CONFIG_VARIABLE) or os.environ.get(DATA_VARIABLE):
        return _absolute(folder)
    import platformdirs

    return platformdirs.user_config_dir("recalletta", appauthor=False)


def in_data(name: str) -> str:
    """The path of `name` in the data folder, which is created owner-only if it is missing."""
    folder = data_dir()
    os.makedirs(folder, mode=0o700, exist_ok=True)
    return os.path.join(folder, name)


def is_read_only() -> bool:
    """Whether this process is kept from writing to the data folder, as in an agent's sandbox.

    It opens a file for writing, since `os.access` does not see every kind of sandbox.
    """
    try:
        os.close(os.open(in_data("write.probe"), os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError as error:
        return error.errno in REFUSALS
    return not os.access(data_dir(), os.W_OK)


def _absolute(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))
