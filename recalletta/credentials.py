"""Stores recalletta's own keys: in the keychain, or in an owner-only file where there is none."""

from contextlib import suppress
from pathlib import Path

from recalletta import files, paths

_IN_KEYCHAIN = b"in the keychain\n"


def _key_file(name: str) -> Path:
    """Return the path of the file that holds a secret, or says that the keychain holds it."""
    return Path(paths.config_dir(), f"{name}.key")


def _keychain_account(name: str) -> tuple[str, str]:
    """Return the service name and user name under which the keychain holds a secret."""
    return "recalletta", str(_key_file(name))


def save(name: str, secret: str) -> None:
    """Store a secret in the keychain, or in an owner-only file if the keychain does not work.

    The file `NAME.key` is always replaced. It holds the secret, or a note that the keychain has it.
    """
    import keyring

    try:
        keyring.set_password(*_keychain_account(name), secret)
        is_in_keychain = keyring.get_password(*_keychain_account(name)) == secret
    except Exception:  # every backend fails in its own way
        is_in_keychain = False
    _key_file(name).unlink(missing_ok=True)  # so that a looser mode is not carried over
    files.write_atomically(_key_file(name), _IN_KEYCHAIN if is_in_keychain else secret.encode())


def load(name: str) -> str | None:
    """Return a stored secret, or None if there is none or it cannot be read."""
    with suppress(Exception):
        if (content := _key_file(name).read_bytes()) != _IN_KEYCHAIN:
            return files.decode(content).strip()
        import keyring

        return keyring.get_password(*_keychain_account(name))
    return None


def delete(name: str) -> None:
    """Delete a secret from the keychain and its file from the disk, if they exist."""
    with suppress(Exception):
        if _key_file(name).read_bytes() == _IN_KEYCHAIN:
            import keyring

            keyring.delete_password(*_keychain_account(name))
    _key_file(name).unlink(missing_ok=True)
