"""Files in memory."""

import errno
import io
import posixpath
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypedDict

from deepcli.backends.protocol import AnyPath, BackendProtocol, Entry, Stat, WriteResult, as_bytes, os_error


class FileData(TypedDict):
    content: bytes
    created_at: str
    modified_at: str


class StateBackend(BackendProtocol):
    """Files that last as long as this object, by absolute path. There is no shell, and a folder exists by its files."""

    def __init__(self, files: dict[str, FileData] | None = None) -> None:
        self.root = Path("/")
        self.files = {} if files is None else files

    @property
    def shell(self) -> None:
        return None

    def resolve(self, path: AnyPath) -> Path:
        return Path(posixpath.normpath("/" + str(path).lstrip("/")))

    def stat(self, path: AnyPath) -> Stat:
        target = self.resolve(path)
        if file := self.files.get(str(target)):
            return Stat(target.name, "file", len(file["content"]))
        if self._is_folder(target):
            return Stat(target.name, "folder")
        raise os_error(errno.ENOENT, path)

    def list_dir(self, path: AnyPath) -> list[Entry]:
        if self.stat(path).kind != "folder":
            raise os_error(errno.ENOTDIR, path)
        steps = (below.partition("/") for below in self._below(self.resolve(path)))
        entries = {Entry(name, "folder" if rest else "file") for name, _, rest in steps}
        return sorted(entries, key=lambda entry: entry.name)

    def open(self, path: AnyPath) -> BinaryIO:
        return io.BytesIO(self.files[self._file_key(path)]["content"])

    def write(self, path: AnyPath, content: str | bytes) -> WriteResult:
        target, now = self.resolve(path), datetime.now(UTC).isoformat()
        before = self.files.get(str(target))
        if not before and self._is_folder(target):
            raise os_error(errno.EISDIR, path)
        if any(str(parent) in self.files for parent in target.parents):
            raise os_error(errno.ENOTDIR, path)
        created = before["created_at"] if before else now
        self.files[str(target)] = FileData(content=as_bytes(content), created_at=created, modified_at=now)
        return WriteResult(str(target))

    def delete(self, path: AnyPath) -> None:
        del self.files[self._file_key(path)]

    def _file_key(self, path: AnyPath) -> str:
        if self.stat(path).kind == "folder":
            raise os_error(errno.EISDIR, path)
        return str(self.resolve(path))

    def _is_folder(self, target: Path) -> bool:
        return target == self.root or bool(self._below(target))

    def _below(self, folder: Path) -> list[str]:
        prefix = str(folder).rstrip("/") + "/"
        return [key.removeprefix(prefix) for key in list(self.files) if key.startswith(prefix)]
