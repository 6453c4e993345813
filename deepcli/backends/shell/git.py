"""Keeps git in the sandbox from reporting a hidden file as changed, and from printing it in a diff."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from deepcli.backends.shell.sandbox import Boundary

_ASSUME_UNCHANGED = 0x80
_NAME_LENGTH = 0x0FFF
_ATTRIBUTES = "/run/gitattributes"


def git_folders(project: Path) -> list[Path]:
    """The work tree, its git folder and, for a linked worktree, the main one. Nothing outside git."""
    top = next((folder for folder in (project, *project.parents) if _is_work_tree(folder)), None)
    if top is None:
        return []
    found = [top, top / ".git"]
    with suppress(OSError, ValueError):
        found[1] = (top / found[1].read_text().removeprefix("gitdir:").strip()).resolve()
        found.append((found[1] / (found[1] / "commondir").read_text().strip()).resolve())
    return found


def _is_work_tree(folder: Path) -> bool:
    return os.path.isfile(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")


def is_tracked(path: Path) -> bool:
    """Whether the index holds this file, or one in this folder. With an index that cannot be searched, it may."""
    try:
        top, git_dir, *_ = git_folders(path.parent)
        index = (git_dir / "index").read_bytes()
    except (ValueError, OSError):
        return False
    return _is_compressed(index) or any(_flags_of(index, str(path.relative_to(top))))


class GitView:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._made_for: object = None
        self._stand_ins: dict[Path, Path] = {}

    def stand_ins(self, boundary: Boundary, env: dict[str, str]) -> dict[Path, Path]:
        """Files to show in place of others. If there are any, `env` is changed to make git use them."""
        if not any(str(path).startswith(f"{boundary.project[0]}/") for path in boundary.hidden):
            return {}
        try:
            top, git_dir, *_ = git_folders(boundary.project[0])
            index = (git_dir / "index").stat()
        except (ValueError, OSError):
            return {}
        names = [str(path.relative_to(top)) for path in boundary.hidden if path.is_relative_to(top)]
        if (wanted := (names, index.st_ino, index.st_mtime_ns)) != self._made_for:
            self._made_for, self._stand_ins = wanted, self._make(git_dir / "index", names) if names else {}
        if self._stand_ins:
            count = int(env.get("GIT_CONFIG_COUNT") or 0)
            env["GIT_CONFIG_COUNT"] = str(count + 1)
            env[f"GIT_CONFIG_KEY_{count}"] = "core.attributesFile"
            env[f"GIT_CONFIG_VALUE_{count}"] = _ATTRIBUTES
        return self._stand_ins

    def _make(self, index: Path, names: list[str]) -> dict[Path, Path]:
        original = index.read_bytes()
        entries = [at for name in names for at in _flags_of(original, name)]
        if not entries and not _is_compressed(original):
            return {}
        marked = bytearray(original)
        for at in entries:  # `git update-index` would do it, but would obey the repository's config.
            marked[at] |= _ASSUME_UNCHANGED
        patterns = [glob.escape(name).replace(" ", "[[:space:]]") for name in names]
        attributes = "".join(f"/{pattern} -diff\n/{pattern}/** -diff\n" for pattern in patterns)
        copy = self._store("index", bytes(marked))
        shutil.copystat(index, copy)  # git trusts an entry's time only if it is before the index's own
        return {index: copy, Path(_ATTRIBUTES): self._store("attributes", os.fsencode(attributes))}

    def _store(self, name: str, data: bytes) -> Path:
        path = self._scratch / name
        path.unlink(missing_ok=True)  # A running command keeps the one that it has.
        path.write_bytes(data)
        return path


def _is_compressed(index: bytes) -> bool:
    """Version 4 of the format leaves out of each name what it shares with the one before."""
    return index[7:8] == b"\x04"


def _flags_of(index: bytes, name: str) -> Iterator[int]:
    """Where the entries of a file, or of those in a folder, have their two bytes of flags and name length."""
    if _is_compressed(index):
        return
    for wanted in (os.fsencode(name) + b"\0", os.fsencode(name) + b"/"):
        start = 0
        while (start := index.find(wanted, start + 1)) > 0:
            if int.from_bytes(index[start - 2 : start]) & _NAME_LENGTH == index.find(b"\0", start) - start:
                yield start - 2
