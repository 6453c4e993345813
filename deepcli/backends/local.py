"""Files on this machine."""

import errno
import os
import shutil
import stat
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from deepcli.backends.protocol import (
    AnyPath,
    BackendProtocol,
    Entry,
    Stat,
    WriteResult,
    as_bytes,
    not_regular,
    os_error,
)

if TYPE_CHECKING:
    from deepcli.backends.shell import Shell


class LocalBackend(BackendProtocol):
    """A folder on disk.

    Confined, `/notes.md` means `ROOT/notes.md`, and a path that leaves by `..` or a link is a `PermissionError`.
    Unconfined, paths mean what they do in a shell, and it is for a permission policy to guard them.
    """

    def __init__(self, root: AnyPath, *, confined: bool = True, shell: "Shell | None" = None) -> None:
        self._given_root = Path(root).expanduser().absolute()
        self.root = self._given_root.resolve()
        self.confined = confined
        self._shell = shell

    @property
    def shell(self) -> "Shell":
        if self._shell is None:
            from deepcli.backends.shell import LocalShell

            self._shell = LocalShell(self.root)
        return self._shell

    def resolve(self, path: AnyPath) -> Path:
        if "\0" in str(path):
            raise OSError(errno.EINVAL, "A path cannot hold a NUL character", repr(str(path)))
        if not self.confined:
            return Path(os.path.realpath(self.root / os.path.expanduser(path)))
        named = Path(path)
        if named.is_absolute() and not (named.is_relative_to(self.root) or named.is_relative_to(self._given_root)):
            named = named.relative_to(named.anchor)
        target = Path(os.path.realpath(self.root / named))
        if not target.is_relative_to(self.root):
            raise PermissionError(errno.EACCES, f"Leads outside {self.root}", str(path))
        return target

    def stat(self, path: AnyPath) -> Stat:
        target = self.resolve(path)
        found = target.stat()
        kind = "file" if stat.S_ISREG(found.st_mode) else "folder" if stat.S_ISDIR(found.st_mode) else "special"
        return Stat(target.name, kind, found.st_size, (found.st_ino, found.st_size, found.st_mtime_ns))

    def list_dir(self, path: AnyPath) -> list[Entry]:
        with os.scandir(self.resolve(path)) as found:
            return sorted((Entry(entry.name, _kind_of(entry)) for entry in found), key=lambda entry: entry.name)

    def open(self, path: AnyPath) -> BinaryIO:
        target = self.resolve(path)
        _require_regular(target)  # before opening: a pipe would block, and a device may act on being opened
        return target.open("rb")

    def write(self, path: AnyPath, content: str | bytes) -> WriteResult:
        target = self.resolve(path)
        replace_file(target, as_bytes(content))
        return WriteResult(str(target))

    def delete(self, path: AnyPath) -> None:
        named = Path(path)
        (self.resolve(named.parent) / named.name).unlink()


def replace_file(target: Path, data: bytes, new_mode: int = 0o666) -> None:
    """Give `target` new contents so that a crash or a full disk loses nothing. Its mode, owner and hard links stay.

    The data goes to a draft beside the file, which then takes its name. Where that would make it another file (it has
    a second name, or an owner that we cannot give), it is overwritten in place, and the draft stays until that is done.
    """
    if not target.parent.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
    before = _require_regular(target) if os.path.lexists(target) else None
    if before and not os.access(target, os.W_OK):
        raise os_error(errno.EACCES, target)
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.deep")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if before else new_mode)) as file:
            can_stand_in = before is None or _take_identity(draft, target, before)
            _store(file, data)
        if can_stand_in:
            draft.replace(target)
        else:
            _overwrite(target, data)
    finally:
        draft.unlink(missing_ok=True)


def _take_identity(draft: Path, target: Path, before: os.stat_result) -> bool:
    try:
        os.chown(draft, before.st_uid, before.st_gid)
    except OSError:
        return False
    finally:
        shutil.copystat(target, draft)
        os.utime(draft)
    return before.st_nlink == 1


def _overwrite(target: Path, data: bytes) -> None:
    with target.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        try:
            _store(file, data[size:])  # grow first, so that a full disk shows before an old byte is touched
        except OSError:
            os.truncate(target, size)
            raise
        file.truncate(len(data))
        file.seek(0)
        _store(file, data[:size])


def _store(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())


def _require_regular(target: Path) -> os.stat_result:
    found = target.stat()
    if stat.S_ISDIR(found.st_mode):
        raise os_error(errno.EISDIR, target)
    if not stat.S_ISREG(found.st_mode):
        raise not_regular(target)
    return found


def _kind_of(entry: os.DirEntry[str]) -> Literal["file", "folder", "link", "special"]:
    if entry.is_symlink():
        return "link"
    return "file" if entry.is_file() else "folder" if entry.is_dir() else "special"
