"""What the agent needs from the place where its files live."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, BinaryIO, Literal, Protocol, TypeAlias

from deepcli.text import decode

if TYPE_CHECKING:
    from deepcli.backends.shell import Shell

AnyPath: TypeAlias = str | PurePath


@dataclass(frozen=True)
class WriteResult:
    """What a backend's `write` returns: the absolute path of the file."""

    path: str


@dataclass(frozen=True)
class Entry:
    """A name in a folder. `special` is a pipe, socket or device; only `list_dir` reports a `link`."""

    name: str
    kind: Literal["file", "folder", "link", "special"]


@dataclass(frozen=True)
class Stat(Entry):
    size: int = 0
    version: object = None
    """Differs after any change to the file. `None` where the backend cannot tell without reading it."""


class BackendProtocol(Protocol):
    """Files, and a shell if there is one. Failures are the built-in `OSError`s.

    Relative paths start at `root`. A subclass gets `exists`, `read` and `read_bytes` for free.
    """

    root: Path

    @property
    def shell(self) -> "Shell | None":
        """What runs commands next to these files."""
        ...

    def resolve(self, path: AnyPath) -> Path:
        """The absolute path that the other methods would act on, with links followed. It need not exist."""
        ...

    def stat(self, path: AnyPath) -> Stat: ...

    def list_dir(self, path: AnyPath) -> list[Entry]:
        """A folder's entries, sorted by name."""
        ...

    def open(self, path: AnyPath) -> BinaryIO:
        """A regular file, for reading."""
        ...

    def write(self, path: AnyPath, content: str | bytes) -> WriteResult:
        """Create or replace a file, and create the folders above it. Text is stored as UTF-8."""
        ...

    def delete(self, path: AnyPath) -> None:
        """Remove a file, or a link and not its target."""
        ...

    def exists(self, path: AnyPath) -> bool:
        try:
            self.stat(path)
        except OSError:
            return False
        return True

    def read_bytes(self, path: AnyPath) -> bytes:
        with self.open(path) as file:
            return file.read()

    def read(self, path: AnyPath) -> str:
        """A file's text, without its BOM and with `\\n` for line ends."""
        return decode(self.read_bytes(path))


def os_error(code: int, path: AnyPath) -> OSError:
    """The error that the operating system would raise, such as `FileNotFoundError` for `errno.ENOENT`."""
    return OSError(code, os.strerror(code), str(path))


def not_regular(path: AnyPath) -> OSError:
    return OSError(errno.EINVAL, "Not a regular file, but a pipe, socket or device", str(path))


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
