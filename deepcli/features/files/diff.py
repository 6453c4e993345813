"""Unified diffs, made from an edit's splices so that their cost follows the edit and not the file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff

from deepcli.features.files.encoding import legible
from deepcli.features.files.matching import Splice, apply

_CONTEXT = 3
_SPLICES_SHOWN = 200
_LINE_PAIRS_COMPARED = 10_000_000
_HEADER = re.compile(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@")


@dataclass(frozen=True)
class Diff:
    hunks: str
    added: int
    removed: int


def diff_of(text: str, splices: Sequence[Splice]) -> Diff:
    shown, rest = splices[:_SPLICES_SHOWN], splices[_SPLICES_SHOWN:]
    lines: list[str] = []
    row = growth = counted_to = 0
    for start, end, group in _neighbourhoods(text, shown):
        row, counted_to = row + text.count("\n", counted_to, start), start
        before = text[start:end]
        after = apply(before, (Splice(each.start - start, each.end - start, each.text) for each in group))
        lines += _hunks(before, after, row, row + growth)
        growth += after.count("\n") - before.count("\n")
    added = sum(line.startswith("+") for line in lines) + sum(_lines_in(each.text) for each in rest)
    removed = sum(line.startswith("-") for line in lines) + sum(_lines_in(text[a:b]) for a, b, _ in rest)
    if rest:
        lines.append(f"\\ and {len(rest)} more of the same replacement")
    return Diff(legible("\n".join(lines)), added, removed)


def _neighbourhoods(text: str, splices: Sequence[Splice]) -> list[tuple[int, int, list[Splice]]]:
    """Stretches of whole lines around the splices, joined where they touch."""
    stretches: list[tuple[int, int, list[Splice]]] = []
    for splice in splices:
        start, end = splice.start, splice.end
        for _ in range(_CONTEXT + 1):
            start = max(0, text.rfind("\n", 0, start))
            end = text.find("\n", end) + 1 or len(text)
        start += start > 0
        group: list[Splice] = []
        if stretches and start <= stretches[-1][1]:
            start, _, group = stretches.pop()
        stretches.append((start, end, [*group, splice]))
    return stretches


def _hunks(before: str, after: str, old_row: int, new_row: int) -> Iterator[str]:
    old, new = (re.findall(r".*\n|.+", side.replace("\r\n", "\n")) for side in (before, after))
    for line in _compared(old, new):
        if header := _HEADER.match(line):
            yield f"@@ -{int(header[1]) + old_row}{header[2] or ''} +{int(header[3]) + new_row}{header[4] or ''} @@"
        elif line.endswith("\n"):
            yield line[:-1]
        else:
            yield from (line, "\\ No newline at end of file")


def _compared(old: list[str], new: list[str]) -> list[str]:
    """Comparing is quadratic at worst, so a very long stretch is shown as replaced whole."""
    if len(old) * len(new) <= _LINE_PAIRS_COMPARED:
        return list(unified_diff(old, new, n=_CONTEXT))[2:]
    return [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]


def _lines_in(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))
