"""Keeps git in the sandbox from reporting a hidden file as changed, and from printing it in a diff."""

import glob
import os
import shutil
from contextlib import suppress
from pathlib import Path

from deepcli.backends.sandbox import Boundary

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
        if (marked := assume_unchanged(original, names)) == original and original[7:8] != b"\x04":
            return {}
        patterns = [glob.escape(name).replace(" ", "[[:space:]]") for name in names]
        attributes = "".join(f"/{pattern} -diff\n/{pattern}/** -diff\n" for pattern in patterns)
        copy = self._store("index", marked)
        shutil.copystat(index, copy)  # git trusts an entry's time only if it is before the index's own
        return {index: copy, Path(_ATTRIBUTES): self._store("attributes", os.fsencode(attributes))}

    def _store(self, name: str, data: bytes) -> Path:
        path = self._scratch / name
        path.unlink(missing_ok=True)  # A running command keeps the one that it has.
        path.write_bytes(data)
        return path


def assume_unchanged(index: bytes, names: list[str]) -> bytes:
    """`git update-index --assume-unchanged` on files and folders, without starting a git that obeys the repository.

    In versions 2 and 3 of the format, a name follows two bytes of flags that end in its length. Version 4 stays.
    """
    marked = bytearray(index)
    for name in map(os.fsencode, names):
        for wanted in (name + b"\0", name + b"/"):
            start = 0
            while (start := index.find(wanted, start + 1)) > 0 and index[7:8] != b"\x04":
                if int.from_bytes(index[start - 2 : start]) & _NAME_LENGTH == index.find(b"\0", start) - start:
                    marked[start - 2] |= _ASSUME_UNCHANGED
    return bytes(marked)
