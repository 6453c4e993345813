"""Finding, reading and formatting context files."""

import errno
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deepcli.backends import BackendProtocol
from deepcli.backends.protocol import AnyPath, os_error
from deepcli.features.files.encoding import detect
from deepcli.text import shorten

DEFAULT_CONTEXT_FILENAMES = ["DEEP.md", "AGENTS.md", "CLAUDE.md", "SOUL.md"]
"""The names that discovery looks for."""
SUBAGENT_CONTEXT_ALLOWLIST = frozenset({"DEEP.md", "AGENTS.md"})
"""The context files that subagents get too."""
MAX_CHARS = 20_000
_MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class ContextFile:
    """A context file that has been read."""

    name: str
    path: str
    content: str


def discover_context_files(
    backend: BackendProtocol, search_path: AnyPath = ".", filenames: Iterable[str] = DEFAULT_CONTEXT_FILENAMES
) -> list[str]:
    """The paths of the context files in a folder, the backend's root by default."""
    folder = backend.resolve(search_path)
    return [str(folder / name) for name in filenames if backend.exists(folder / name)]


def load_context_files(backend: BackendProtocol, paths: Iterable[AnyPath]) -> list[ContextFile]:
    """Those of `paths` that can be read."""
    files: list[ContextFile] = []
    for path in paths:
        with suppress(OSError):
            files.append(ContextFile(Path(path).name, str(path), read_context(backend, path)))
    return files


def read_context(backend: BackendProtocol, path: AnyPath) -> str:
    if backend.stat(path).size > _MAX_BYTES:
        raise os_error(errno.EFBIG, path)
    data = backend.read_bytes(path)
    if (encoding := detect(data)) is None:
        raise OSError("it is not text")
    text = data.removeprefix(encoding.bom).decode(encoding.codec, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def format_context_prompt(
    files: Iterable[ContextFile],
    *,
    is_subagent: bool = False,
    subagent_allowlist: Collection[str] = SUBAGENT_CONTEXT_ALLOWLIST,
    max_chars: int = MAX_CHARS,
) -> str:
    """A section of the system prompt, or nothing if no file has any text. A long file keeps its start and its end."""
    sections = [
        f"### {file.name}\n\n{shorten(file.content, max_chars).strip()}"
        for file in files
        if file.content.strip() and (not is_subagent or Path(file.name).name in subagent_allowlist)
    ]
    return "\n\n".join(["## Project Context", *sections]) if sections else ""
