"""The files that undo watches and restores: a folder on disk, or any other backend."""

import glob
import os
import stat
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from deepcli.backends import BackendProtocol
from deepcli.undo.limits import is_rebuildable
from deepcli.undo.nodes import FOLDER, Node

DRAFT = ".deep-restoring"
_KINDS = (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR)


@dataclass(frozen=True)
class Look:
    """What can be told of a path without reading it."""

    mode: int
    size: int = 0
    stamp: int | None = None
    """Differs after any later change. `None` if that cannot be promised."""
    version: str = ""
    """Its size and time, which stand for contents that cannot be read or kept."""
    shared_inode: int = 0
    opaque: bool = False
    """A folder that snapshots do not enter."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Tree(Protocol):
    root: Path

    def look(self, path: str) -> Look | None:
        """`None` where there is nothing, or only a pipe, socket or device. A link is not followed."""
        ...

    def read(self, path: str, mode: int) -> bytes: ...

    def names(self, folder: str) -> list[str]: ...

    def put(self, path: str, node: Node, data: bytes) -> None:
        """Make `node` at `path`, which is free or holds one of its kind. A link and a file count as one kind."""
        ...

    def remove(self, path: str) -> None:
        """Remove a file, a link or an empty folder."""
        ...

    def sweep(self, folder: str) -> None:
        """Remove what a `put` that was killed has left in `folder`."""

    def changed_at(self, path: str) -> float:
        """When `path` last changed, or 0 if that is not known, as for a file that is gone."""
        ...


class DiskTree(Tree):
    def __init__(self, root: Path, skip: Path | None = None) -> None:
        self.root = root
        self._prefix = os.fsencode(root).rstrip(b"/") + b"/"
        self._skipped = {self.full(".git"), self.full(os.path.relpath(skip or root, root))}
        self._outside = self.full("../")
        for up, folder in enumerate([root, *root.parents], 1):  # ways back in, to what has a shorter path
            self._skipped.add(self.full("../" * up + folder.name))

    def full(self, path: str) -> bytes:
        return self._prefix + os.fsencode(path)

    def look(self, path: str) -> Look | None:
        now, full = time.time_ns(), self.full(path)
        try:
            found = os.lstat(full)
        except OSError:
            return None
        if stat.S_IFMT(found.st_mode) not in _KINDS:
            return None
        if stat.S_ISDIR(found.st_mode):
            if found.st_mode & stat.S_ISVTX and path.startswith(".") and "/" not in path and _is_empty(full):
                return None  # the sandbox's stand-in for a protected path that does not exist
            opaque = self._is_opaque(full)
            return Look(found.st_mode, stamp=_folder_stamp(found, opaque), opaque=opaque)
        # File times advance in ticks, so a second write in the tick of the first would leave the stamp as it is.
        tick = 20_000_000 if found.st_ctime_ns % 1_000_000_000 else 2_000_000_000
        stamp = _file_stamp(found) if now - found.st_ctime_ns > tick else None
        version = f"{found.st_size}@{found.st_mtime_ns}"
        return Look(found.st_mode, found.st_size, stamp, version, found.st_ino if found.st_nlink > 1 else 0)

    def survey(self, folder: str) -> tuple[dict[bytes, int], list[str]]:
        """The stamp of each name in `folder`, and the names of the folders to enter. This is the hot loop."""
        stamps: dict[bytes, int] = {}
        folders: list[str] = []
        with os.scandir(self.full(folder)) as entries:
            for entry in entries:
                try:
                    found = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                if stat.S_ISDIR(found.st_mode):
                    opaque = self._is_opaque(entry.path)
                    stamps[entry.name] = _folder_stamp(found, opaque)
                    folders += [] if opaque else [os.fsdecode(entry.name)]
                else:
                    stamps[entry.name] = _file_stamp(found)
        return stamps, folders

    def read(self, path: str, mode: int) -> bytes:
        if stat.S_ISLNK(mode):
            return os.readlink(self.full(path))
        with open(os.open(self.full(path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            return file.readall() or b""

    def names(self, folder: str) -> list[str]:
        return [name for name in os.listdir(self.root / folder) if name != DRAFT]

    def put(self, path: str, node: Node, data: bytes) -> None:
        target, permissions = self.root / path, stat.S_IMODE(node.mode)
        present = os.lstat(target) if os.path.lexists(target) else None
        with _writable(target.parent):
            if node.is_folder:
                target.mkdir(exist_ok=True)
                target.chmod(permissions)
            elif node.is_file and present and present.st_ino == node.inode and stat.S_ISREG(present.st_mode):
                with _writable(target):  # in place, so that its other names follow
                    target.write_bytes(data)
                if present.st_mode != node.mode:
                    target.chmod(permissions)
            else:
                _replace(target, node, data, present or target.parent.stat())

    def remove(self, path: str) -> None:
        target = self.root / path
        with _writable(target.parent):
            if target.is_symlink() or not target.is_dir():
                target.unlink(missing_ok=True)
            else:
                target.rmdir()

    def sweep(self, folder: str) -> None:
        with suppress(OSError):
            (self.root / folder / DRAFT).unlink()

    def drop_drafts(self, path: str) -> None:
        """Remove what a file tool that was killed has left beside `path`: see `backends.local.replace_file`."""
        target = self.root / path
        with suppress(OSError):
            for draft in target.parent.glob(f".{glob.escape(target.name[:40])}.{'[0-9a-f]' * 8}.deep"):
                draft.unlink()

    def changed_at(self, path: str) -> float:
        try:
            return os.lstat(self.full(path)).st_ctime
        except OSError:
            return 0

    def skips(self, folder: bytes) -> bool:
        """Whether `folder` is none of undo's business: git's, or deep's own."""
        return folder in self._skipped or (folder.endswith(b"/.git") and folder.startswith(self._outside))

    def _is_opaque(self, folder: bytes) -> bool:
        return self.skips(folder) or is_rebuildable(folder) or not os.access(folder, os.R_OK | os.X_OK)


class BackendTree(Tree):
    """A backend that is not a local folder. It has no modes or links, and folders are left to it."""

    def __init__(self, backend: BackendProtocol) -> None:
        self.root, self._backend = backend.root, backend

    def look(self, path: str) -> Look | None:
        try:
            found = self._backend.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return {"file": Look(stat.S_IFREG | 0o644, found.size), "folder": Look(FOLDER.mode)}.get(found.kind)

    def read(self, path: str, mode: int) -> bytes:
        return self._backend.read_bytes(path)

    def names(self, folder: str) -> list[str]:
        return [entry.name for entry in self._backend.list_dir(folder)]

    def put(self, path: str, node: Node, data: bytes) -> None:
        if node.is_file:
            self._backend.write(path, data)

    def remove(self, path: str) -> None:
        if (found := self.look(path)) and not found.is_folder:
            self._backend.delete(path)

    def changed_at(self, path: str) -> float:
        return 0


def _is_empty(folder: bytes) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        return True


def _file_stamp(found: os.stat_result) -> int:
    return hash((found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino))


def _folder_stamp(found: os.stat_result, opaque: bool) -> int:
    return hash((found.st_mode, opaque))


def _replace(target: Path, node: Node, data: bytes, like: os.stat_result) -> None:
    """All at once, through a draft."""
    draft = target.with_name(DRAFT)
    draft.unlink(missing_ok=True)
    try:
        if node.is_file:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
        else:
            os.symlink(data, draft)
        with suppress(PermissionError):
            os.lchown(draft, like.st_uid, like.st_gid)
        if node.is_file:
            draft.chmod(stat.S_IMODE(node.mode))
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


@contextmanager
def _writable(path: Path) -> Generator[None]:
    """Lift, for a moment, a write protection that would stand in the way of restoring."""
    if os.access(path, os.W_OK):
        yield
        return
    permissions = stat.S_IMODE(path.stat().st_mode)
    path.chmod(permissions | stat.S_IRWXU)
    try:
        yield
    finally:
        path.chmod(permissions)
