"""A diff, with line numbers, and with the changed part of a changed line in bold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from deepcli.text import spelled_out
from deepcli.ui.repl.lines import BAD, BOLD, DIM, GOOD, Line, wrap

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_STYLES = {"+": GOOD, "-": BAD, " ": ""}


@dataclass
class _Row:
    number: int | None
    sign: str
    text: str
    stress: tuple[int, int] = (0, 0)


def line_counts(added: int, removed: int) -> Line:
    return [(GOOD, f"+{added}"), ("", " "), (BAD, f"-{removed}")]


def draw_diff(diff: str, width: int) -> list[Line]:
    rows = list(_rows(diff))
    _stress_changes(rows)
    gutter = 2 + len(str(max((row.number or 0 for row in rows), default=0)))
    lines: list[Line] = []
    for row in rows:
        style, (start, end) = _STYLES.get(row.sign, DIM), row.stress
        margin: Line = [(DIM, f"{row.number or '':>{gutter}} "), (style, f"{row.sign} ")]
        text = [(style, row.text[:start]), (f"{style} {BOLD}", row.text[start:end]), (style, row.text[end:])]
        lines += wrap(text, width, margin)
    return lines


def _rows(diff: str) -> Iterator[_Row]:
    old = new = 1
    for index, source in enumerate(diff.removesuffix("\n").split("\n")):
        sign, text = source[:1] or " ", spelled_out(source[1:].removesuffix("\r")).expandtabs(4)
        if hunk := _HUNK.match(source):
            old, new = int(hunk[1]), int(hunk[2])
            if index:
                yield _Row(None, "⋮", "")
        elif sign in _STYLES:
            yield _Row(old if sign == "-" else new, sign, text)
            old, new = old + (sign != "+"), new + (sign != "-")
        else:
            yield _Row(None, "·", spelled_out(source.removeprefix("\\ ")))


def _stress_changes(rows: list[_Row]) -> None:
    runs = (list(run) for _, run in groupby(rows, lambda row: row.sign))
    for removed, added in pairwise(runs):
        if (removed[0].sign, added[0].sign) == ("-", "+") and len(removed) == len(added):
            for old, new in zip(removed, added, strict=True):
                start = _shared(old.text, new.text)
                kept = _shared(old.text[start:][::-1], new.text[start:][::-1])
                if old.text[:start].strip() or kept:
                    old.stress, new.stress = (start, len(old.text) - kept), (start, len(new.text) - kept)


def _shared(one: str, other: str) -> int:
    """The length of their common beginning."""
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
