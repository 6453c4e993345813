"""Snapshots: bringing the index up to date with a folder on disk.

A scan is a generator that yields after each bit of work. So a small tree is done on the spot, a long scan can move to
a thread, and it can be given up at any step without losing what it has saved.
"""

import os
import posixpath
from collections.abc import Iterator
from threading import Lock
from typing import TYPE_CHECKING, TypeAlias

from deepcli.errors import DeepError
from deepcli.undo.index import Index
from deepcli.undo.nodes import lineage
from deepcli.undo.trees import DiskTree

if TYPE_CHECKING:
    from deepcli.undo.watcher import Scope, Watcher

Steps: TypeAlias = Iterator[None]

WATCH_ABOVE = 100
"""Entries in a tree from which asking the kernel what changed pays."""
_BATCH_BYTES, _BYTES_A_FILE = 1_000_000, 10_000


class Scanner:
    """Of the folder `top`: the tree's root, or one that was added to it."""

    def __init__(self, index: Index, tree: DiskTree, top: str) -> None:
        self._index, self._tree, self._top = index, tree, top
        self._lock = Lock()
        self._watcher: Watcher | None = None
        self._may_watch = True
        self._watcher_knows_all = False
        self._seen = 0
        self._closed = False

    def scan(self) -> Steps:
        while not self._lock.acquire(timeout=0.002):
            yield
        try:
            for _ in self._scan():
                if self._closed:
                    raise DeepError("The snapshot was given up, because the checkpoints were closed.")
                yield
        finally:
            self._lock.release()

    def close(self) -> None:
        self._closed = True
        with self._lock:
            self._stop_watching()

    def _scan(self) -> Steps:
        if self._top:
            self._index.observe([self._top])
        touched = self._watcher.take() if self._watcher else None
        pending: list[tuple[str, Scope]] = [(self._top, touched if self._watcher_knows_all else None)]
        opened: set[str] = set()  # what a folder held while it was opaque is new to us, but no one has just made it
        self._watcher_knows_all, self._seen = False, 0
        while pending:
            yield
            folder, scope = pending.pop()
            names, folders = self._survey(folder) if scope is None else self._peek(folder, scope)
            paths = [posixpath.join(folder, name) for name in names]
            outgrown = self._may_watch and self._seen > WATCH_ABOVE and self._start_watching()
            if outgrown or (scope and any(map(self._has_other_names, paths))):
                pending = [(self._top, None)]
                continue
            credit = opened.isdisjoint(lineage(folder))
            for batch in self._batches(paths):
                changes = self._index.update(batch, credit=credit)
                opened |= {change.path for change in changes if change.before and change.before.is_opaque}
                yield
            for name in folders:
                path = posixpath.join(folder, name)
                pending.append((path, None if scope is None or path in opened else scope[name]))
        self._watcher_knows_all = self._watcher is not None

    def _survey(self, folder: str) -> tuple[list[str], list[str]]:
        """The names in `folder` that may have changed, and the folders to enter."""
        watched = self._watcher is None or self._watcher.watch(folder.removeprefix(self._top), self._tree.full(folder))
        try:
            found, folders = self._tree.survey(folder)
        except OSError:
            return [], []  # it has just gone, as the next look at its parent will find
        if not watched:
            self._stop_watching()
        self._seen += len(found)
        known = self._index.stamps(folder)
        differing = set[bytes]() if found == known else {name for name, _ in found.items() ^ known.items()}
        return [os.fsdecode(name) for name in differing], folders

    def _peek(self, folder: str, scope: "dict[str, Scope]") -> tuple[list[str], list[str]]:
        looks = {name: self._tree.look(posixpath.join(folder, name)) for name in scope}
        folders = [name for name, look in looks.items() if look and look.is_folder and not look.opaque]
        return list(scope), folders

    def _batches(self, paths: list[str]) -> Iterator[list[str]]:
        """Each is one transaction, and short enough that others never wait long for the store."""
        start = weight = 0
        for end, path in enumerate(paths, 1):
            weight += _BYTES_A_FILE + (look.size if (look := self._tree.look(path)) else 0)
            if weight > _BATCH_BYTES or end == len(paths):
                yield paths[start:end]
                start, weight = end, 0

    def _has_other_names(self, path: str) -> bool:
        """A write shows under every name of a file, and the kernel reports only the one that was used."""
        return bool(self._index.inode(path) or ((look := self._tree.look(path)) and look.shared_inode))

    def _start_watching(self) -> bool:
        from deepcli.undo.watcher import Watcher

        self._watcher, self._may_watch = Watcher.start(), False
        return self._watcher is not None

    def _stop_watching(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher = None
