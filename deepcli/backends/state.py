"""Files in memory."""

import errno
import io
import posixpath
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, TypedDict

from deepcli.backends.protocol import AnyPath, BackendProtocol, Entry, Stat, WriteResult, as_bytes, os_error


class FileData(TypedDict):
    """One file of a `StateBackend`. The times are ISO 8601."""

    content: bytes
    created_at: str
    modified_at: str


class StateBackend(BackendProtocol):
    """Files that last as long as this object, by absolute path. There is no shell, and a folder exists by its files.

    `files` is there to be read. Change it through `write` and `delete`, which keep the folders up to date.
    """

    def __init__(self, files: Mapping[str, FileData] | None = None) -> None:
        self.root = Path("/")
        self.files: dict[str, FileData] = {}
        self._names_in: dict[Path, set[str]] = {self.root: set()}
        for path, file in (files or {}).items():
            self._add(self.resolve(path), file)

    @property
    def shell(self) -> None:
        return None

    def resolve(self, path: AnyPath) -> Path:
        return Path(posixpath.normpath("/" + str(path).lstrip("/")))

    def stat(self, path: AnyPath) -> Stat:
        target = self.resolve(path)
        if file := self.files.get(str(target)):
            return Stat(target.name, "file", len(file["content"]))
        if target in self._names_in:
            return Stat(target.name, "folder")
        raise os_error(errno.ENOENT, path)

    def list_dir(self, path: AnyPath) -> list[Entry]:
        if self.stat(path).kind != "folder":
            raise os_error(errno.ENOTDIR, path)
        folder = self.resolve(path)
        names = sorted(self._names_in[folder])
        return [Entry(name, "folder" if folder / name in self._names_in else "file") for name in names]

    def open(self, path: AnyPath) -> BinaryIO:
        return io.BytesIO(self.files[self._file_key(path)]["content"])

    def write(self, path: AnyPath, content: str | bytes) -> WriteResult:
        target, now = self.resolve(path), datetime.now(UTC).isoformat()
        before = self.files.get(str(target))
        if target in self._names_in:
            raise os_error(errno.EISDIR, path)
        if any(str(parent) in self.files for parent in target.parents):
            raise os_error(errno.ENOTDIR, path)
        created = before["created_at"] if before else now
        self._add(target, FileData(content=as_bytes(content), created_at=created, modified_at=now))
        return WriteResult(str(target))

    def delete(self, path: AnyPath) -> None:
        gone = Path(self._file_key(path))
        del self.files[str(gone)]
        for folder in gone.parents:
            self._names_in[folder].remove(gone.name)
            if self._names_in[folder] or folder == self.root:
                break
            del self._names_in[folder]
            gone = folder

    def _add(self, target: Path, file: FileData) -> None:
        self.files[str(target)] = file
        for inner, folder in pairwise([target, *target.parents]):
            self._names_in.setdefault(folder, set()).add(inner.name)

    def _file_key(self, path: AnyPath) -> str:
        if self.stat(path).kind == "folder":
            raise os_error(errno.EISDIR, path)
        return str(self.resolve(path))
