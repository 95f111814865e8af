"""Where our files live. Hooks import this, so it uses strings and loads nothing up front."""

import os

DATA_VARIABLE = "RECALLETTA_DATA_DIR"
CONFIG_VARIABLE = "RECALLETTA_CONFIG_DIR"
DRAFT = ".recalletta-draft"  # ends the name of a file that is written and then renamed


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


def _absolute(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))
