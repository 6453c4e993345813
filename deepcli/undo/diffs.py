"""Differences between versions of a file: for counting, for showing and for merging."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import AnyStr, NamedTuple

from deepcli.undo.database import Database
from deepcli.undo.nodes import Change, Node

_MAX_COMPARED_LINES = 20_000
"""Past this many, what lies between the first and the last difference counts as one edit."""
_CONTEXT = 3


class Edit(NamedTuple):
    """The old lines from `start` to `end` become the new ones from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def edits(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[Edit]:
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if not (old and new) or len(old) + len(new) > _MAX_COMPARED_LINES:
        return [Edit(head, head + len(old), head, head + len(new))] if old or new else []
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    return [Edit(*(head + n for n in span)) for tag, *span in opcodes if tag != "equal"]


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
