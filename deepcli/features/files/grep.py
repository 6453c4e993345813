"""Finding lines. ripgrep only rules files out, so the answers are the same with it and without."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import regex

from deepcli.backends import BackendProtocol, LocalBackend
from deepcli.features.files.encoding import detect
from deepcli.features.files.local_tools import installed
from deepcli.features.files.reading import text_stream

_SHOWN_CHARS = 300
_BLOCK = 1 << 16
_LONGEST_LINE = 1 << 22
_SECONDS_PER_BLOCK = 3
_BATCH_FILES = 2000
_SECONDS_PER_BATCH = 10

# ripgrep would read a file with such bytes otherwise than we do, so it may not rule that file out.
_NOT_UTF8 = r"(?-u:\x00|[\xC0-\xFF](?:[^\x80-\xBF]|$)|(?:^|[\t -~])[\x80-\xBF])"
_SEES_LINE_EDGES = regex.compile(r"\(\?<?!|\\[AZz]|[*+?}]\+|\(\?>")


def worth_reading(backend: BackendProtocol, pattern: str, paths: Iterable[str]) -> Iterator[str]:
    """Those of `paths` that may hold a match, in the same order."""
    ripgrep = installed("rg", backend.root) if isinstance(backend, LocalBackend) else None
    if ripgrep is None:
        yield from paths
        return
    command = [ripgrep, "--no-config", "--no-messages", "--files-with-matches", "--null", "--text"]
    returns = r"\r" if regex.search(r"\$|\\z", pattern) else r"\r."  # it ends lines at line feeds only
    paths = iter(paths)
    while batch := list(islice(paths, _BATCH_FILES)):
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            arguments = [*command, "-e", f"(?:{pattern})", "-e", _NOT_UTF8, "-e", returns, "--", *batch]
            done = subprocess.run(arguments, input=b"", capture_output=True, env={}, timeout=_SECONDS_PER_BATCH)
            if done.returncode >= 0 and not done.stderr:  # it refuses some patterns, such as look-arounds
                found = set(os.fsdecode(done.stdout).split("\0"))
                batch = [path for path in batch if path in found]
        yield from batch


def matching_lines(
    backend: BackendProtocol, pattern: "regex.Pattern[str]", path: str, keep_going: Iterable[object]
) -> Iterator[tuple[int, str]]:
    """The number and text of each matching line, a block of the file for each item of `keep_going`.

    Raises `OSError` for a binary file, and `TimeoutError` if the pattern backtracks without end.
    """
    block_tells = not _SEES_LINE_EDGES.search(pattern.pattern)
    with backend.open(path) as file:
        encoding = detect(file.read(_BLOCK) + file.readline(_BLOCK))
        if encoding is None:
            raise OSError("It is a binary file, which cannot be searched as text")
        stream, first = text_stream(file, encoding), 1
        for _ in keep_going:
            block = stream.read(_BLOCK) + stream.readline(_LONGEST_LINE)
            if not block:
                return
            block = block.replace("\r\n", "\n").replace(encoding.newline, "\n")
            if not block_tells or pattern.search(block, timeout=_SECONDS_PER_BLOCK):
                for number, line in enumerate(block.removesuffix("\n").split("\n"), first):
                    if match := pattern.search(line, timeout=_SECONDS_PER_BLOCK):
                        yield number, _around(line, match.start())
            first += block.count("\n")


def _around(line: str, position: int) -> str:
    start = max(0, min(position - _SHOWN_CHARS // 3, len(line) - _SHOWN_CHARS))
    end = start + _SHOWN_CHARS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
