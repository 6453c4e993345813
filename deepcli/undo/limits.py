"""What undo leaves out, and how much it keeps."""

import os
from pathlib import Path

MB = 1024 * 1024
MAX_FILE_BYTES = 25 * MB
MAX_TREE_BYTES = 2048 * MB
"""Of a project's present files. Those that a snapshot meets after this much are left out."""
MAX_TREE_BYTES_IN_MEMORY = 256 * MB
MAX_HISTORY_BYTES = 1024 * MB
"""Of a project's earlier versions, compressed. The oldest go first."""
MAX_STORE_BYTES = 8192 * MB
"""Of all projects together. Those unused for longest go first."""
MAX_AGE_DAYS = 30

_REBUILDABLE_NAMES = frozenset(
    {
        *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".turbo", ".parcel-cache"),
        *(".venv", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".nox"),
        *(".cache", ".gradle", ".dart_tool", ".zig-cache", ".stack-work"),
    }
)
_REBUILDABLE_MARKS = (b"/CACHEDIR.TAG", b"/pyvenv.cfg")


def is_rebuildable(folder: bytes) -> bool:
    """Whether a folder holds dependencies or a cache, by its name or by a file that its maker puts in it."""
    name = os.fsdecode(folder.rpartition(b"/")[2])
    return name in _REBUILDABLE_NAMES or any(os.access(folder + mark, os.F_OK) for mark in _REBUILDABLE_MARKS)


def is_too_broad(folder: Path, *, added: bool = False) -> bool:
    """The home folder and all above it are never snapshotted, nor is `/tmp` if added: every program writes there."""
    shared = [Path.home(), Path("/tmp")] if added else [Path.home()]
    return any(each.resolve().is_relative_to(folder.resolve()) for each in shared)


def holds_large_file(path: Path) -> bool:
    """Whether `path` is a file too large to keep, or a folder with one, dependency and cache folders aside."""
    if path.is_symlink() or not path.is_dir():
        return _is_large(path)
    for folder, folders, files in os.walk(path):
        if is_rebuildable(os.fsencode(folder)):
            folders.clear()
        elif any(_is_large(os.path.join(folder, name)) for name in files):
            return True
    return False


def _is_large(path: Path | str) -> bool:
    try:
        return os.lstat(path).st_size > MAX_FILE_BYTES
    except OSError:
        return False
