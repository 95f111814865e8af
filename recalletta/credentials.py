"""Secrets of our own: in the keychain, or in an owner-only file where there is none."""

from contextlib import suppress
from pathlib import Path

from recalletta import files, paths

_IN_KEYCHAIN = b"in the keychain\n"


def _file(name: str) -> Path:
    return Path(paths.config_dir(), f"{name}.key")


def _account(name: str) -> tuple[str, str]:
    return "recalletta", str(_file(name))


def save(name: str, secret: str) -> None:
    import keyring

    try:
        keyring.set_password(*_account(name), secret)
        is_in_keychain = keyring.get_password(*_account(name)) == secret
    except Exception:  # every backend fails in its own way
        is_in_keychain = False
    _file(name).unlink(missing_ok=True)  # so that a looser mode is not carried over
    files.replace(_file(name), _IN_KEYCHAIN if is_in_keychain else secret.encode())


def load(name: str) -> str | None:
    with suppress(Exception):
        if (content := _file(name).read_bytes()) != _IN_KEYCHAIN:
            return files.decode(content).strip()
        import keyring

        return keyring.get_password(*_account(name))
    return None


def delete(name: str) -> None:
    with suppress(Exception):
        if _file(name).read_bytes() == _IN_KEYCHAIN:
            import keyring

            keyring.delete_password(*_account(name))
    _file(name).unlink(missing_ok=True)
