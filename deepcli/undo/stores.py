"""Where checkpoints are kept."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock
from typing import Self

from deepcli.backends import BackendProtocol, LocalBackend
from deepcli.errors import DeepError
from deepcli.paths import data_dir
from deepcli.undo import pruning
from deepcli.undo.journal import Journal
from deepcli.undo.limits import holds_large_file, is_rebuildable, is_too_broad
from deepcli.undo.nodes import is_outside, lineage
from deepcli.undo.trees import BackendTree, DiskTree


class CheckpointStore:
    """Checkpoints on disk, under `directory`. Those of a backend that is not a local folder stay in memory."""

    def __init__(self, directory: Path | str | None) -> None:
        self.directory = None if directory is None else Path(directory).expanduser().resolve()
        self._own_files = self.directory
        self._journals: dict[Path | int, Journal] = {}
        self._lock = Lock()
        self._closed = False

    @classmethod
    def of_user(cls) -> Self:
        store = cls(data_dir("checkpoints"))
        store._own_files = data_dir().resolve()  # which a project may hold, and the log must not be rewound with it
        return store

    def journal(self, place: Path | BackendProtocol) -> Journal:
        place = place.root if isinstance(place, LocalBackend) else place
        key = place if isinstance(place, Path) else id(place)
        with self._lock:
            if self._closed:
                raise DeepError("These checkpoints have been closed.")
            if key not in self._journals:
                self._journals[key] = self._open(place) if isinstance(place, Path) else Journal(BackendTree(place))
            return self._journals[key]

    def warm_up(self, root: Path, added: Iterable[Path | str] = ()) -> None:
        """Take the first snapshot and prune. A fault here shows again, and is reported, at the first call."""
        with suppress(DeepError, OSError):
            journal = self.journal(root)
            journal.lease()
            for _ in journal.snapshot(added_folders(root, added)):
                pass
            if self.directory and journal.folder and pruning.is_due(journal.db):
                pruning.prune(journal.db)
                pruning.prune_leases(journal.folder)
                pruning.prune_projects(self.directory)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._journals:
                self._journals.popitem()[1].close()

    def _open(self, root: Path) -> Journal:
        root = root.resolve()
        if self.directory is None:
            return Journal(DiskTree(root))
        folder = self.directory / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise DeepError(f"Cannot keep checkpoints in {folder}: {error.strerror}.") from error
        return Journal(DiskTree(root, skip=self._own_files), folder)


class InMemoryCheckpointStore(CheckpointStore):
    """Checkpoints that last as long as this object."""

    def __init__(self) -> None:
        super().__init__(None)


def added_folders(root: Path, folders: Iterable[Path | str]) -> list[str]:
    """Those of `folders` that are outside `root`, as a journal names them.

    One that holds the project comes with each folder between the two, since `../..` does not enter `..`.
    """
    outside = [path for folder in folders if is_outside(path := os.path.relpath(folder, root))]
    return sorted({step for path in outside for step in (lineage(path) if path.endswith("..") else [path])})


def left_out(path: Path, root: Path, folder: Path | None = None) -> bool:
    """Whether a command that destroys `path` destroys what no rewind in the project `root` brings back.

    `folder` is the added folder that holds `path`, if the project does not. Dependency and cache folders do not count,
    since they can be made again.
    """
    top = folder or root
    if not os.path.lexists(path):
        return False
    if any(is_rebuildable(os.fsencode(above)) for above in (path, *path.parents) if top in above.parents):
        return False
    if is_too_broad(top, added=top != root) or path.is_relative_to(top / ".git") or holds_large_file(path):
        return True
    if top != root and (".git" in path.relative_to(top).parts or any(path.rglob(".git/"))):
        return True
    return any(file.is_relative_to(path) for file in _unsaved(root))


def _unsaved(root: Path) -> list[Path]:
    """The files that the last snapshot met and did not keep."""
    with closing(CheckpointStore.of_user()) as store:
        unsaved = store.journal(root).index.left_out()
    return [Path(os.path.normpath(root / name)) for name, node in unsaved.items() if not node.is_folder]
