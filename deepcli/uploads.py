"""Files that a program hands to the agent."""

import codecs
import mimetypes
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from deepcli.backends import BackendProtocol
from deepcli.errors import UsageError
from deepcli.text import decode, spelled_out

if TYPE_CHECKING:
    from pydantic_ai import Agent, UserContent

    from deepcli.deps import DeepAgentDeps

OutputT = TypeVar("OutputT")


class UploadedFile(TypedDict):
    """What `deps.uploads` holds about one file."""

    name: str
    path: str
    size: int
    line_count: int | None
    """`None` for a binary file."""
    mime_type: str | None


def store_upload(backend: BackendProtocol, name: str, content: bytes, upload_dir: str) -> UploadedFile:
    """Write `content` under `upload_dir`. The name may come from a stranger, so it cannot lead anywhere else."""
    relative = PurePosixPath(name.replace("\\", "/").lstrip("/"))
    if not relative.name or ".." in relative.parts or spelled_out(name) != name or "\n" in name:
        raise UsageError(f"Cannot upload a file as {name!r}. Give it a plain name, such as 'data.csv'.")
    path = str(upload_dir / relative)
    backend.write(path, content)
    mime_type, _ = mimetypes.guess_type(path)
    return UploadedFile(name=name, path=path, size=len(content), line_count=_count_lines(content), mime_type=mime_type)


def _count_lines(content: bytes) -> int | None:
    if b"\0" in content and not content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    text = decode(content)
    return text.count("\n") + (text[-1:] not in ("", "\n"))


async def run_with_files(
    agent: "Agent[DeepAgentDeps, OutputT]",
    query: "str | Sequence[UserContent]",
    deps: "DeepAgentDeps",
    files: Iterable[tuple[str, bytes]] = (),
    *,
    upload_dir: str = "/uploads",
    **run_options: Any,
) -> OutputT:
    """Upload each `(name, content)`, run the agent, and return its output."""
    for name, content in files:
        deps.upload_file(name, content, upload_dir=upload_dir)
    return (await agent.run(query, deps=deps, **run_options)).output
