"""The blocks of an editor's prompt, as a Session takes them."""

import base64
import binascii
import mimetypes
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from deepcli.errors import UsageError


@dataclass
class Prompt:
    text: str = ""
    files: list[str] = field(default_factory=list[str])
    excerpts: list[str] = field(default_factory=list[str])
    """Text from the editor's buffers. It is kept apart from `text`, where an `@name` would attach a file."""


def read_prompt(blocks: list[Any], scratch: Path, may_attach: Callable[[Path], bool]) -> Prompt:
    """Bytes are saved in `scratch`. A secret file stays out, even if the editor sent its text along."""
    prompt = Prompt()
    words: list[str] = []
    for block in blocks:
        source = block.resource if isinstance(block, schema.EmbeddedResourceContentBlock) else block
        match source:
            case schema.TextContentBlock():
                words.append(source.text)
            case schema.ImageContentBlock():
                prompt.files.append(_saved(source.data, source.mime_type, scratch))
            case schema.ResourceContentBlock() | schema.TextResourceContents() | schema.BlobResourceContents():
                file = _file_at(source.uri)
                words.append(str(file or source.uri))
                if file and (isinstance(source, schema.ResourceContentBlock) or not may_attach(file)):
                    prompt.files.append(str(file))
                elif isinstance(source, schema.TextResourceContents):
                    prompt.excerpts.append(f"From the user's editor, {source.uri}:\n{source.text}")
                elif isinstance(source, schema.BlobResourceContents):
                    prompt.files.append(_saved(source.blob, source.mime_type, scratch))
            case _:
                raise UsageError(f"deep cannot take {block.type} in a prompt. Send text, files or images.")
    prompt.text = " ".join(words)
    if not (prompt.text.strip() or prompt.files):
        raise UsageError("The prompt is empty.")
    return prompt


def _file_at(uri: str) -> Path | None:
    address = urlsplit(uri)
    return Path(unquote(address.path)) if address.scheme == "file" else None


def _saved(encoded: str, mime_type: str | None, scratch: Path) -> str:
    file = scratch / f"attachment-{secrets.token_hex(3)}{mimetypes.guess_extension(mime_type or '') or ''}"
    try:
        file.write_bytes(base64.b64decode(encoded))
    except binascii.Error:
        raise UsageError("An attachment is not valid base64. Attach it again.") from None
    return str(file)
