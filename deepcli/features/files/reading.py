"""Pages of numbered lines, from a file of any size in bounded memory."""

import io
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from pydantic_ai.exceptions import ToolFailed

from deepcli.features.files.encoding import Encoding, legible

PAGE_LINES = 2000
PAGE_CHARS = 40_000
LINE_CHARS = 2000
_CHUNK = 1 << 18


def text_stream(file: BinaryIO, encoding: Encoding) -> TextIO:
    """The file's text from its start, with its line ends as they are."""
    file.seek(len(encoding.bom))
    return io.TextIOWrapper(file, encoding.codec, errors="replace", newline=encoding.newline)


def page(file: BinaryIO, encoding: Encoding, offset: int, limit: int) -> str:
    """Up to `limit` lines from line `offset`, and a last line that says how to go on."""
    width = PAGE_CHARS if limit == 1 else LINE_CHARS
    shown: list[str] = []
    room, number = PAGE_CHARS, 0
    for number, line in _lines(text_stream(file, encoding), encoding.newline, offset, width + 2):
        if number < offset:
            continue
        if len(shown) == min(limit, PAGE_LINES) or room <= 0:
            shown.append(f"[There is more: continue with offset={number}]")
            break
        shown.append(numbered(number, line.removesuffix("\r"), width))
        room -= len(shown[-1]) + 1
    if number == 0:
        return "[The file is empty]"
    if not shown:
        raise ToolFailed(f"offset {offset} is past the end: the last line is {number}.")
    return "\n".join(shown if encoding.codec == "utf-8" else [*shown, f"[Encoding: {encoding.codec}]"])


def numbered(number: int, line: str, width: int) -> str:
    cut = f" [line cut at {width} characters]" if len(line) > width else ""
    return f"{number}\t{legible(line[:width])}{cut}"


def _lines(stream: TextIO, newline: str, first: int, width: int) -> Iterator[tuple[int, str]]:
    """Numbered lines, cut to `width`. Of a chunk that ends before line `first`, only the last number is given."""
    number, begun = 1, ""
    while chunk := stream.read(_CHUNK):
        ended = chunk.count(newline)
        if ended and number + ended < first:
            number, begun = number + ended, "" if chunk.endswith(newline) else "…"
            yield number - 1, ""
            continue
        *lines, rest = chunk.split(newline)
        for line in lines:
            yield number, (begun + line)[:width]
            number, begun = number + 1, ""
        begun = (begun + rest)[:width]
    if begun:
        yield number, begun
