"""Differences between versions of a file: for counting, for showing and for merging."""

import json
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import AnyStr, NamedTuple

from deepcli.undo.database import Database
from deepcli.undo.nodes import Change, Node

_MAX_PAIRS = 10_000
"""difflib can take cubic time, so it gets only stretches with at most this many pairs of lines."""
_CONTEXT = 3


class Edit(NamedTuple):
    """The old lines from `start` to `end` become the new ones from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def edits(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[Edit]:
    """A patience diff: lines that occur once on each side pin the two together, and the gaps are compared in turn."""
    found: list[Edit] = []
    pending = [Edit(0, len(old), 0, len(new))]
    while pending:
        start, end, new_start, new_end = pending.pop()
        while start < end and new_start < new_end and old[start] == new[new_start]:
            start, new_start = start + 1, new_start + 1
        while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
            end, new_end = end - 1, new_end - 1
        before, after = old[start:end], new[new_start:new_end]
        if before and after and (pins := _pins(before, after)):
            bounds = pairwise([(-1, -1), *pins, (len(before), len(after))])
            pending += (Edit(start + a + 1, start + c, new_start + b + 1, new_start + d) for (a, b), (c, d) in bounds)
        elif 1 < len(before) * len(after) <= _MAX_PAIRS:
            spans = (span for tag, *span in SequenceMatcher(None, before, after, False).get_opcodes() if tag != "equal")
            found += (Edit(start + a, start + b, new_start + c, new_start + d) for a, b, c, d in spans)
        elif before or after:
            found.append(Edit(start, end, new_start, new_end))
    return sorted(found)


def _pins(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[tuple[int, int]]:
    """The positions of the most lines that are unique on both sides and come in the same order on both."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: n for n, line in enumerate(new) if new_counts[line] == old_counts[line] == 1}
    pairs = [(n, places[line]) for n, line in enumerate(old) if line in places]
    tails: list[int] = []  # for each length, the lowest place at which a rising run of that length ends
    lengths: list[int] = []
    for _, place in pairs:
        lengths.append(length := bisect(tails, place))
        tails[length : length + 1] = [place]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' edits of `base`, or `None` if they touch each other or the files are not lines of text."""
    if base == ours or ours == theirs:
        return theirs
    if base == theirs:
        return ours
    if any(b"\0" in version for version in (base, ours, theirs)):
        return None
    lines = base.splitlines(keepends=True)
    replacements = {
        (edit.start, edit.end, b"".join(side[edit.new_start : edit.new_end]))
        for side in (ours.splitlines(keepends=True), theirs.splitlines(keepends=True))
        for edit in edits(lines, side)
    }
    merged: list[bytes] = []
    done = 0
    for start, end, text in sorted(replacements):
        if merged and start <= done:
            return None
        merged += [*lines[done:start], text]
        done = end
    return b"".join(merged + lines[done:])


def line_counts(db: Database, change: Change) -> tuple[int, int]:
    """Lines added and removed."""
    old, new = _lines(db, change.before), _lines(db, change.after)
    found = [] if old is None or new is None else edits(old, new)
    return sum(edit.new_end - edit.new_start for edit in found), sum(edit.end - edit.start for edit in found)


def unified(db: Database, change: Change) -> Iterator[str]:
    """The lines of a unified diff, without the file header. They may hold anything that the file does."""
    if change.before and change.after and change.before.mode != change.after.mode:
        yield f"mode {change.before.mode:o} -> {change.after.mode:o}"
    old, new = _lines(db, change.before), _lines(db, change.after)
    if old is None or new is None:
        yield "(not text, or too large to keep)"
        return
    for hunk in _hunks(edits(old, new)):
        lead, trail = min(_CONTEXT, hunk[0].start), min(_CONTEXT, len(old) - hunk[-1].end)
        done, new_start = hunk[0].start - lead, hunk[0].new_start - lead
        yield f"@@ -{_span(done, hunk[-1].end + trail)} +{_span(new_start, hunk[-1].new_end + trail)} @@"
        for edit in hunk:
            yield from _marked(" ", old[done : edit.start])
            yield from _marked("-", old[edit.start : edit.end])
            yield from _marked("+", new[edit.new_start : edit.new_end])
            done = edit.end
        yield from _marked(" ", old[done : done + trail])


def _lines(db: Database, node: Node | None) -> list[bytes] | None:
    """In UTF-8, if the file is in UTF-16 or -32. `None` if it is not text."""
    if node is None or node.is_folder:
        return []
    if not node.is_saved:
        return None
    data = db.load(node.content)
    if data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        data = data.decode(json.detect_encoding(data), "replace").encode()
    return None if b"\0" in data else data.splitlines(keepends=True)


def _hunks(found: list[Edit]) -> list[list[Edit]]:
    hunks: list[list[Edit]] = []
    for edit in found:
        if not hunks or edit.start - hunks[-1][-1].end > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(edit)
    return hunks


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[bytes]) -> Iterator[str]:
    return (mark + line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in lines)
