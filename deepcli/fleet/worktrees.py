"""A worktree for each task. They hang off a private clone, so that nothing is written to the user's repository."""

import asyncio
import os
import shutil
from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, Generator, Iterable
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from deepcli.effects import Effect
from deepcli.errors import DeepError
from deepcli.fleet.git import git, names

_NEVER_IN_A_PATCH = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules")


class Worktree:
    """Its changes are tracked in an index of their own, so the agent's `git status` and `git diff` stay true."""

    def __init__(self, path: Path, git_folder: Path, commit: str, subfolder: str) -> None:
        self.path, self.cwd = path, path / subfolder
        self._git_folder = git_folder
        self._start = self._saved = commit
        self._reading = asyncio.Lock()

    async def check_out(self) -> None:
        await self._git("read-tree", "-u", "--reset", self._start)
        shutil.copy2(self._git_folder / "batch-index", self._git_folder / "index")
        self.cwd.mkdir(parents=True, exist_ok=True)

    async def start_here(self) -> None:
        """What has changed so far, as by `--setup`, is not the task's work."""
        self._start = self._saved = await self._snapshot()

    async def restore(self, changes: Iterable[str]) -> None:
        for patch in changes:
            await self._git("apply", "--index", "--whitespace=nowarn", input=b64decode(patch))
            self._saved = await self._tree()

    async def changes(self, effect: Effect | None = None) -> str | None:
        """A patch of what is new, in Base64. An ignored file is in it only if a file tool wrote it."""
        if effect and effect.kind not in ("write", "command", "external"):
            return None
        async with self._reading:
            if effect and effect.kind == "write":
                with suppress(DeepError):  # The write failed, or was not in the worktree.
                    if (written := (self.cwd / effect.subject).resolve()).is_file():
                        await self._git("add", "--force", "--", written)
            if (now := await self._snapshot()) == self._saved:
                return None
            patch = await self._git("diff-tree", "--patch", "--binary", self._saved, now)
            self._saved = now
            return b64encode(patch).decode() or None

    async def patch(self) -> bytes:
        return await self._git("diff-tree", "--patch", "--binary", "--find-renames", self._start, self._saved)

    async def line_counts(self) -> dict[str, tuple[int, int]]:
        """For each file of the patch, the lines added and removed."""
        listing = names(await self._git("diff-tree", "-r", "--numstat", "-z", self._start, self._saved))
        rows = (line.split("\t", 2) for line in listing)
        return {path: (0, 0) if added == "-" else (int(added), int(removed)) for added, removed, path in rows}

    async def _snapshot(self) -> str:
        # Git leaves out the files of a new repository in the tree, unless the index already has a name in there.
        opened: set[bytes] = set()
        while nested := {name for name in await self._untracked() if name.endswith(b"/")} - opened:
            opened |= nested
            stand_ins = b"".join(b"100644 %s\t%s.stand-in\0" % (self._start.encode(), name) for name in nested)
            await self._git("update-index", "-z", "--index-info", input=stand_ins)
        await self._git("add", "--all")
        return await self._tree()

    async def _untracked(self) -> list[bytes]:
        return (await self._git("ls-files", "--others", "--exclude-standard", "-z")).split(b"\0")

    async def _tree(self) -> str:
        return (await self._git("write-tree")).decode().strip()

    async def _git(self, *args: str | Path, input: bytes | None = None) -> bytes:
        """The folders are named, so that nothing which the task has put in the worktree can choose git's config."""
        places = {"GIT_DIR": self._git_folder, "GIT_WORK_TREE": self.path}
        places["GIT_INDEX_FILE"] = self._git_folder / "batch-index"
        return await git(self.path, *args, input=input, **{name: str(path) for name, path in places.items()})


class Yard:
    """A folder for the clones and worktrees of one process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._clones: dict[str, Path] = {}
        self._commits: set[tuple[str, str]] = set()
        self._one_at_a_time = asyncio.Lock()  # Git reads all worktrees' records when it adds one.

    @asynccontextmanager
    async def worktree(self, repository: str, commit: str, name: str, subfolder: str) -> AsyncGenerator[Worktree]:
        path = self._folder / name
        async with self._one_at_a_time:
            clone = await self._clone_with(repository, commit)
            await git(clone, "worktree", "add", "--detach", "--no-checkout", path, commit)
        try:
            tree = Worktree(path, clone / "worktrees" / name, commit, subfolder)
            await tree.check_out()
            yield tree
        finally:
            await asyncio.to_thread(_remove, path)
            async with self._one_at_a_time:
                _remove(clone / "worktrees" / name)

    async def _clone_with(self, repository: str, commit: str) -> Path:
        if not (clone := self._clones.get(repository)):
            _remove(clone := self._folder / f"{len(self._clones)}.git")
            await git(self._folder, "clone", "--bare", "--quiet", "--template=", "--", repository, clone)
            (clone / "info").mkdir(exist_ok=True)
            (clone / "info" / "exclude").write_text("\n".join(_NEVER_IN_A_PATCH))
            self._clones[repository] = clone
        if (repository, commit) not in self._commits:
            try:
                await git(clone, "cat-file", "-e", commit)
            except DeepError:
                await git(clone, "fetch", "--quiet", "origin", commit)
            self._commits.add((repository, commit))
        return clone


@contextmanager
def free_yard() -> Generator[Yard]:
    """The first that no process holds. So a task mostly finds its old paths, and what a kill left is cleared."""
    yards = platformdirs.user_cache_path("deep") / "worktrees"
    yards.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count():
        try:
            held = FileLock(yards / f"{number}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            _remove(folder := yards.resolve() / str(number))
            folder.mkdir(exist_ok=True)
            try:
                yield Yard(folder)
            finally:
                _remove(folder)
        return


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for inner, _, _ in os.walk(folder):  # Some tools, such as Go, leave folders that are read-only.
        with suppress(OSError):
            os.chmod(inner, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
