"""The locations of the data and config folders. Hooks import this, so it loads nothing up front."""

import errno
import os

DATA_VARIABLE = "RECALLETTA_DATA_DIR"
CONFIG_VARIABLE = "RECALLETTA_CONFIG_DIR"
DRAFT_SUFFIX = ".recalletta-draft"  # ends the name of a file that is written and then renamed
WRITE_DENIED_ERRNOS = (errno.EROFS, errno.EACCES, errno.EPERM)  # how a sandbox denies a write
SETUP_FILE = "setup.json"
SETUP_LOCK = "setup.lock"
BACKUPS_FOLDER = "settings-backups"  # of agents' settings


def data_dir() -> str:
    """Return the data folder's path, from RECALLETTA_DATA_DIR or else the platform's default."""
    if folder := os.environ.get(DATA_VARIABLE):
        return _make_absolute(folder)
    import platformdirs

    return platformdirs.user_data_dir("recalletta", appauthor=False)


def config_dir() -> str:
    """Return the folder of config.toml: RECALLETTA_CONFIG_DIR, RECALLETTA_DATA_DIR or the default."""
    if folder := os.environ.get(CONFIG_VARIABLE) or os.environ.get(DATA_VARIABLE):
        return _make_absolute(folder)
    import platformdirs

    return platformdirs.user_config_dir("recalletta", appauthor=False)


def prepare_data_path(name: str) -> str:
    """Return the path of `name` in the data folder, and create that folder (owner-only) if needed."""
    folder = data_dir()
    os.makedirs(folder, mode=0o700, exist_ok=True)
    return os.path.join(folder, name)


def is_read_only() -> bool:
    """Return whether this process cannot write to the data folder, as in an agent's sandbox.

    It tries to create the folder and an empty `write.probe` in it, which stay, since `os.access`
    does not see every kind of sandbox.
    """
    try:
        os.close(os.open(prepare_data_path("write.probe"), os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError as error:
        return error.errno in WRITE_DENIED_ERRNOS
    return not os.access(data_dir(), os.W_OK)


def _make_absolute(folder: str) -> str:
    """Return a folder's absolute path, with `~` expanded."""
    return os.path.abspath(os.path.expanduser(folder))
