"""Linux's inotify, which says where in a large tree a snapshot needs to look."""

import ctypes
import os
import struct
from collections.abc import Iterator
from typing import Self, TypeAlias

Scope: TypeAlias = "dict[str, Scope] | None"
"""The names to look at in a folder, each with its own scope. `None` is all of them, at any depth."""

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_UNMOUNT, _OVERFLOW, _IGNORED, _ONLY_FOLDER, _DONT_FOLLOW = 0x2000, 0x4000, 0x8000, 0x1000000, 0x2000000
_NEW_NAME = _CREATE | _MOVED_TO
_MASK = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _DELETE | _NEW_NAME | _ONLY_FOLDER | _DONT_FOLLOW
_EVENT = struct.Struct("iIII")


class Watcher:
    def __init__(self, libc: ctypes.CDLL, descriptor: int) -> None:
        self._libc, self._descriptor = libc, descriptor
        self._folders: dict[int, str] = {}

    @classmethod
    def start(cls) -> Self | None:
        """`None` on a system without inotify, or with none to spare."""
        libc = ctypes.CDLL(None)
        descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if hasattr(libc, "inotify_init1") else -1
        return cls(libc, descriptor) if descriptor >= 0 else None

    def watch(self, folder: str, full_path: bytes) -> bool:
        watch = self._libc.inotify_add_watch(self._descriptor, full_path, _MASK)
        self._folders[watch] = folder
        return watch >= 0

    def take(self) -> Scope:
        """What was touched since the last call."""
        touched: dict[str, Scope] = {}
        complete = True
        for watch, mask, name in self._events():
            if mask & (_OVERFLOW | _UNMOUNT):
                complete = False
            elif mask & _IGNORED:
                self._folders.pop(watch, None)
            elif name and watch in self._folders:
                _include(touched, self._folders[watch], name, whole=bool(mask & _NEW_NAME))
        return touched if complete else None

    def close(self) -> None:
        os.close(self._descriptor)

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while True:
            try:
                data = os.read(self._descriptor, 1 << 16)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                yield watch, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))


def _include(touched: dict[str, Scope], folder: str, name: str, *, whole: bool) -> None:
    for step in filter(None, folder.split("/")):
        if (inner := touched.setdefault(step, {})) is None:
            return
        touched = inner
    touched[name] = None if whole else touched.get(name, {})
