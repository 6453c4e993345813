"""The six file tools. Their docstrings are what the model reads."""

import asyncio
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic.json_schema import SkipJsonSchema
from pydantic_ai import BinaryContent, RunContext
from pydantic_ai.exceptions import ToolFailed

from deepcli.backends import BackendProtocol
from deepcli.deps import DeepAgentDeps
from deepcli.events import FileEdited
from deepcli.features.files.changes import Change, plan_edit, plan_write
from deepcli.features.files.encoding import detect
from deepcli.features.files.globs import split_at_wildcard
from deepcli.features.files.reading import PAGE_LINES, page
from deepcli.features.files.search import Search
from deepcli.features.files.seen import HEAD_BYTES, Seen, fingerprint
from deepcli.features.files.waiting import in_thread_if_remote, is_nearby
from deepcli.features.permissions import Policy
from deepcli.text import did_you_mean, shorten

Context = RunContext[DeepAgentDeps]
Shown = str | list[str | BinaryContent]
Null = SkipJsonSchema[None]
"""Models send `null` for an argument that they mean to leave out."""
T = TypeVar("T")

_EVENT_CHARS = 100_000
_QUICK_BYTES = 200_000
_PLANS: dict[str, Callable[..., Change]] = {"write_file": plan_write, "edit_file": plan_edit}


class _WriteLock(asyncio.Lock):
    """Shared with subagents, so that no change is planned on a file that another is about to replace."""


async def read_file(ctx: Context, path: str, offset: int | Null = 1, limit: int | Null = PAGE_LINES) -> Shown:
    """Read a file as numbered lines, from line `offset`."""
    return await _read_and_note(ctx.deps, path, offset or 1, limit or PAGE_LINES, images=False)


async def read_file_or_image(ctx: Context, path: str, offset: int | Null = 1, limit: int | Null = PAGE_LINES) -> Shown:
    """Read a file as numbered lines, from line `offset`, or view an image."""
    return await _read_and_note(ctx.deps, path, offset or 1, limit or PAGE_LINES, images=True)


async def write_file(ctx: Context, path: str, content: str) -> str:
    """Create a file, or replace one you have read."""
    return await _change(ctx, plan_write, path, content)


async def edit_file(ctx: Context, path: str, old_text: str, new_text: str, replace_all: bool | Null = False) -> str:
    """Replace old_text, which must match one place. Omit line numbers."""
    return await _change(ctx, plan_edit, path, old_text, new_text, replace_all)


async def ls(ctx: Context, path: str | Null = ".") -> str:
    """List a folder."""
    folder = path or "."
    return await _search(ctx.deps, folder, lambda search: search.ls(folder))


async def glob(ctx: Context, pattern: str) -> str:
    """Find paths, e.g. src/**/*.py"""
    folder, rest = split_at_wildcard(pattern, ctx.deps.backend.exists)
    return await _search(ctx.deps, folder, lambda search: search.glob(folder, rest))


async def grep(ctx: Context, pattern: str, path: str | Null = ".", glob: str | Null = "") -> str:
    """Search lines by regex; (?i) ignores case."""
    path, glob = path or ".", glob or ""
    if "*" in path and not glob:  # as in a shell: src/*.py
        path, glob = split_at_wildcard(path, ctx.deps.backend.exists)
    return await _search(ctx.deps, path, lambda search: search.grep(pattern, path, glob))


def preview(deps: DeepAgentDeps, tool: str, args: Mapping[str, Any]) -> str | None:
    """The diff that a call would make. `None` for another tool, or for a call that would fail."""
    if tool in _PLANS:
        with suppress(ToolFailed, OSError):
            return _PLANS[tool](deps.backend, Seen.by(deps), **args).diff.hunks
    return None


def attach(deps: DeepAgentDeps, path: str) -> str | BinaryContent:
    """A file that the user named, as `read_file` would show it. It counts as read. Raises `ToolFailed`."""
    with _explaining(deps.backend, path):
        if deps.backend.stat(path).kind == "folder":
            return f"The folder {path}:\n{Search(deps.backend, _visibility(deps, path)).ls(path)}"
        shown, target, version = _read(deps.backend, path, 1, PAGE_LINES, images=True)
    Seen.by(deps).note(target, version)
    return f"The file {path}:\n{shown}" if isinstance(shown, str) else shown[-1]


async def _read_and_note(deps: DeepAgentDeps, path: str, offset: int, limit: int, images: bool) -> Shown:
    if offset < 1 or limit < 1:
        raise ToolFailed("offset is a line number, from 1, and limit is a count of lines, at least 1.")
    shown, target, version = await _perform(
        deps.backend, path, lambda: _read(deps.backend, path, offset, limit, images)
    )
    Seen.by(deps).note(target, version)
    return shown


def _read(backend: BackendProtocol, path: str, offset: int, limit: int, images: bool) -> tuple[Shown, Path, str]:
    """What to show, of which file, and the fingerprint that it had."""
    target, stat = backend.resolve(path), backend.stat(path)
    with backend.open(target) as file:
        head = file.read(HEAD_BYTES)
        if encoding := detect(head):
            return page(file, encoding, offset, limit), target, fingerprint(stat, head)
        if images:
            from deepcli.features.files.images import fitted_image

            if image := fitted_image(file, stat.size):
                return [*image], target, fingerprint(stat, head)
    raise ToolFailed(f"{path} is a binary file of {stat.size:,} bytes, which cannot be shown as text.")


async def _change(ctx: Context, plan: Callable[..., Change], path: str, *args: object) -> str:
    deps, backend, seen = ctx.deps, ctx.deps.backend, Seen.by(ctx.deps)
    async with deps.shared.get(_WriteLock):
        change = await _perform(backend, path, lambda: plan(backend, seen, path, *args))
        with _explaining(backend, path):
            # Never in a thread on this machine: after a cancel it would land unseen by undo.
            version = await in_thread_if_remote(backend, lambda: change.store(backend))
    if change.known:
        seen.note(change.target, version)
    diff = change.diff
    deps.emit(FileEdited(ctx.tool_call_id or "", path, shorten(diff.hunks, _EVENT_CHARS), diff.added, diff.removed))
    return change.report


async def _search(deps: DeepAgentDeps, path: str, run: Callable[[Search], str]) -> str:
    with _explaining(deps.backend, path):
        search = Search(deps.backend, await in_thread_if_remote(deps.backend, lambda: _visibility(deps, path)))
        try:
            return await asyncio.to_thread(run, search)
        finally:
            search.stop()


def _visibility(deps: DeepAgentDeps, folder: str) -> Callable[[Path], bool]:
    """Leave to search a folder does not cover the secrets in it."""
    policy, granted = deps.shared.find(Policy), deps.backend.resolve(folder)
    return lambda path: policy is None or policy.may_read(path, granted)


async def _perform(backend: BackendProtocol, path: str, work: Callable[[], T]) -> T:
    """Work on a small file nearby costs less than the hop to a thread."""
    with _explaining(backend, path):
        return work() if is_nearby(backend) and _size(backend, path) <= _QUICK_BYTES else await asyncio.to_thread(work)


def _size(backend: BackendProtocol, path: str) -> int:
    with suppress(OSError):
        return backend.stat(path).size
    return 0


@contextmanager
def _explaining(backend: BackendProtocol, path: str) -> Generator[None]:
    """Turn the system's errors into failures that the model can act on."""
    try:
        yield
    except FileNotFoundError as error:
        raise ToolFailed(f"{path} does not exist.{_similar_name(backend, path)}") from error
    except IsADirectoryError as error:
        raise ToolFailed(f"{path or '.'} is a folder. Use ls to list it.") from error
    except OSError as error:
        raise ToolFailed(f"{path}: {error.strerror or error}.") from error


def _similar_name(backend: BackendProtocol, path: str) -> str:
    with suppress(OSError):
        target = backend.resolve(path)
        if target.is_relative_to(backend.root):
            return did_you_mean(target.name, (entry.name for entry in backend.list_dir(target.parent)[:2000]))
    return ""
