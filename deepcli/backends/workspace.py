"""Any pydantic-ai workspace as a backend."""

import asyncio
import errno
import io
import posixpath
import threading
from collections.abc import Coroutine
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic_ai import workspaces

from deepcli.backends.protocol import AnyPath, BackendProtocol, Entry, Stat, WriteResult, as_bytes, os_error
from deepcli.backends.shell import Completed, Excerpt, OnOutput
from deepcli.effects import Confinement

T = TypeVar("T")

_MAX_BYTES = 100_000_000


class WorkspaceBackend(BackendProtocol):
    """A synchronous face on a workspace, which is its own boundary: paths and commands are not confined further.

    A workspace hands files over whole and output at the end, so files are limited to 100 MB and commands do not stream.
    """

    def __init__(self, workspace: workspaces.WorkspaceBackend) -> None:
        self.workspace = workspace if isinstance(workspace, workspaces.Workspace) else workspaces.Workspace(workspace)

    @cached_property
    def root(self) -> Path:  # pyright: ignore[reportIncompatibleVariableOverride] (asked for on first use)
        return Path(wait_for(self.workspace.working_dir()))

    @property
    def shell(self) -> "_WorkspaceShell | None":
        runs_commands = isinstance(self.workspace.backend, workspaces.SupportsCommands)
        return _WorkspaceShell(self.workspace) if runs_commands else None

    def resolve(self, path: AnyPath) -> Path:
        return Path(wait_for(self.workspace.realpath(str(self.root / path))))

    def stat(self, path: AnyPath) -> Stat:
        entry = wait_for(self.workspace.stat(self._absolute(path)))
        return Stat(entry.name, "folder" if entry.is_dir else "file", entry.size or 0)

    def list_dir(self, path: AnyPath) -> list[Entry]:
        folder = self.resolve(path)
        entries = sorted(wait_for(self.workspace.list_dir(str(folder))), key=lambda entry: entry.name)
        linked = {e.name for e in entries if e.is_dir and self.resolve(folder / e.name) != folder / e.name}
        return [Entry(e.name, "link" if e.name in linked else "folder" if e.is_dir else "file") for e in entries]

    def open(self, path: AnyPath) -> BinaryIO:
        if self.stat(path).size > _MAX_BYTES:
            raise os_error(errno.EFBIG, path)
        return io.BytesIO(wait_for(self.workspace.read_bytes(self._absolute(path))))

    def write(self, path: AnyPath, content: str | bytes) -> WriteResult:
        wait_for(self.workspace.write_bytes(self._absolute(path), as_bytes(content)))
        return WriteResult(self._absolute(path))

    def delete(self, path: AnyPath) -> None:
        if self.stat(path).kind == "folder" and str(self.resolve(path)) == self._absolute(path):
            raise os_error(errno.EISDIR, path)
        wait_for(self.workspace.remove(self._absolute(path)))

    def _absolute(self, path: AnyPath) -> str:
        return posixpath.normpath(self.root / path)


class _WorkspaceShell:
    def __init__(self, workspace: workspaces.Workspace) -> None:
        self._workspace = workspace

    async def run(
        self,
        command: str,
        *,
        timeout: float | None,
        confinement: Confinement = "project",
        on_output: OnOutput | None = None,
    ) -> Completed:
        output, exit_code = Excerpt(), None
        running = self._workspace.run(f"exec 2>&1\n{command}", shell=True, timeout=timeout)
        try:
            result = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(running, _loop()))
            text, exit_code = result.stdout + result.stderr, result.exit_code
        except workspaces.WorkspaceTimeoutError as error:
            text = error.stdout
        except workspaces.WorkspaceOutputLimitError as error:
            text, exit_code = f"{error.stdout}\n[Ended for printing over {error.limit:,} bytes]", 1
        output.add(text)
        if on_output:
            on_output(str(output))
        return Completed(str(output), exit_code, timed_out=exit_code is None)

    async def close(self) -> None:
        """A workspace belongs to whoever made it."""


def wait_for(operation: Coroutine[Any, Any, T]) -> T:
    """The result of a workspace's operation, or its failure as an `OSError`."""
    try:
        return asyncio.run_coroutine_threadsafe(operation, _loop()).result()
    except workspaces.WorkspaceError as error:
        if isinstance(error, OSError):
            raise
        raise OSError(errno.EIO, str(error)) from error


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Where all workspaces run. It cannot be the caller's own loop, which a synchronous call blocks."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="deepcli workspaces", daemon=True).start()
    return loop
