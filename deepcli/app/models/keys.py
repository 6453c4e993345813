"""Keys that the user gave to `deep`: in the system's keyring, or where there is none, in a file for them alone.

They go straight to the provider's client and never into the environment, which commands could inherit.
"""

import os
from contextlib import suppress

from deepcli.app.store import Store
from deepcli.errors import UsageError

SERVICE = "deep"
KEYS = Store("keys")
"""Each name with its secret, or with null if the keyring has it: a keyring is too slow to ask on every start."""


def has_key(name: str) -> bool:
    return bool(os.environ.get(name)) or name in KEYS.read()


def find_key(name: str) -> str | None:
    """The value of the variable `name`, or else what is stored under that name."""
    return os.environ.get(name) or stored_key(name)


def stored_key(name: str) -> str | None:
    stored = KEYS.read()
    if name not in stored or stored[name]:
        return stored.get(name)
    import keyring.errors

    try:
        return keyring.get_password(SERVICE, name)
    except keyring.errors.KeyringError as error:
        raise UsageError(f"{name} is in the keyring, which cannot be opened ({error}). Run `deep login`.") from None


def store_key(name: str, secret: str) -> str:
    """Keep a secret, and say where."""
    import keyring.errors

    with KEYS.edit() as stored:
        try:
            keyring.set_password(SERVICE, name, secret)
            stored[name] = None
        except keyring.errors.KeyringError:
            stored[name] = secret
    return f"{KEYS.path}, which only you can read" if stored[name] else "your keyring"


def forget_key(name: str) -> bool:
    """Delete a stored secret. False if there was none."""
    import keyring.errors

    with KEYS.edit() as stored:
        if name not in stored:
            return False
        if stored.pop(name) is None:
            with suppress(keyring.errors.PasswordDeleteError):
                keyring.delete_password(SERVICE, name)
    return True
