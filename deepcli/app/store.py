"""Reading and writing the small files that hold settings."""

import json
import os
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from deepcli.errors import DeepError, UsageError
from deepcli.paths import data_dir
from deepcli.text import decode

MAX_BYTES = 1_000_000
STORE_VERSION = 1


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a file, empty if there is none. One that cannot be read may hold a deny rule, so that raises."""
    if not os.path.lexists(path):
        return ""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file, or is a broken link. Remove it or put a file there.")
        if path.stat().st_size > limit:
            raise UsageError(f"{path} is larger than {limit // 1_000_000} MB, which is the limit for settings.")
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    text = decode(data)
    if "\ufffd" in text and "\ufffd".encode() not in data:  # a rule with a guessed letter would match nothing
        line = text.partition("\ufffd")[0].count("\n") + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.")
    return text


@contextmanager
def writing(path: Path) -> Generator[Callable[[bytes], None]]:
    """A function that replaces `path` at a stroke. Other writers wait, so that none works from a stale reading.

    The lock stays out of the project. A new file is for the user alone, unless it is a project's.
    """
    from filelock import FileLock

    from deepcli.backends.local import replace_file

    try:
        with FileLock(data_dir() / "settings.lock", timeout=60):
            yield partial(replace_file, path.resolve(), new_mode=0o666 if path.parent.name == ".deep" else 0o600)
    except OSError as error:
        raise DeepError(f"{path} cannot be written: {error.strerror or error}.") from None


class Store:
    """A JSON object in the user's data folder, which only they can read."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def path(self) -> Path:
        return data_dir() / f"{self.name}.json"

    def read(self) -> dict[str, Any]:
        if not (text := read_text(self.path, 50 * MAX_BYTES)):
            return {}
        try:
            stored = json.loads(text)
            if stored["version"] > STORE_VERSION:
                raise UsageError(f"{self.path} was written by a newer deep. Upgrade deep.")
            return dict(stored[self.name])
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{self.path} is damaged. Repair it, or delete it to start afresh.") from None

    @contextmanager
    def edit(self) -> Generator[dict[str, Any]]:
        with writing(self.path) as save:
            entries = self.read()
            yield entries
            save(json.dumps({"version": STORE_VERSION, self.name: entries}, indent=1).encode())
