"""Reading and writing the small files that hold settings."""

import json
import os
from collections.abc import Generator
from contextlib import contextmanager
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
def writing(path: Path) -> Generator[None]:
    """Keep other writers out from the reading of `path` to its replacement. The lock stays out of the project."""
    from filelock import FileLock

    try:
        with FileLock(data_dir() / "settings.lock", timeout=60):
            yield
    except OSError as error:
        raise DeepError(f"{path} cannot be written: {error.strerror or error}.") from None


def replace(path: Path, data: bytes, new_mode: int = 0o600) -> None:
    """Write a file so that a reader sees all of the old or all of the new. A link to it, and its mode, stay."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.touch(0o600, exist_ok=False)
        draft.write_bytes(data)
        draft.chmod(target.stat().st_mode if target.exists() else new_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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
        with writing(self.path):
            entries = self.read()
            yield entries
            replace(self.path, json.dumps({"version": STORE_VERSION, self.name: entries}, indent=1).encode())
