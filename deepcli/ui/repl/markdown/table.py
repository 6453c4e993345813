"""Tables. Columns are fitted to the first rows, so that a very long table still streams."""

import re
from itertools import zip_longest

from deepcli.ui.repl.lines import BOLD, DIM, Line, width_of, wrap
from deepcli.ui.repl.markdown.inline import inline

_RULE_CELL = re.compile(r":?-+:?")
_GAP = 2
_NARROWEST = 8
_ROWS_MEASURED = 40


def is_table_rule(source: str) -> bool:
    return "|" in source and all(_RULE_CELL.fullmatch(cell) for cell in _cells(source))


def _cells(source: str) -> list[str]:
    inside = source.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inside)]


class Table:
    def __init__(self, header: str, rule: str) -> None:
        self._header = [inline(cell, BOLD) for cell in _cells(header)]
        self._right_aligned = {n for n, cell in enumerate(_cells(rule)) if cell[0] + cell[-1] == "-:"}
        self._rows: list[list[Line]] = []
        self._columns: list[int] | None = None

    def add(self, source: str, width: int) -> list[Line]:
        """Take a row, and return whatever can be printed for good."""
        cells, last = _cells(source), len(self._header) - 1
        cells[last:] = [" | ".join(cells[last:])]
        self._rows.append([inline(cell) for cell in cells])
        if self._columns is None and len(self._rows) < _ROWS_MEASURED:
            return []
        lines = self.lines(width)
        self._columns, self._rows = self._columns or self._fit(width), []
        return lines

    def lines(self, width: int) -> list[Line]:
        """The part that `add` has not returned."""
        columns = self._columns or self._fit(width)
        if sum(columns) + _GAP * (len(columns) - 1) > width:
            return [line for row in self._rows or [self._header] for line in self._record(row, width)]
        rule: list[Line] = [[(DIM, "─" * column)] for column in columns]
        rows = self._rows if self._columns else [self._header, rule, *self._rows]
        return [line for row in rows for line in self._row(row, columns)]

    def _fit(self, width: int) -> list[int]:
        """Each column's natural width, under the highest common limit that fits."""
        natural = [max(map(width_of, cells)) for cells in zip_longest(self._header, *self._rows, fillvalue=Line())]
        room = width - _GAP * (len(natural) - 1)
        limits = range(width, _NARROWEST, -1)
        limit = next((limit for limit in limits if sum(min(n, limit) for n in natural) <= room), _NARROWEST)
        return [max(min(n, limit), 2) for n in natural]

    def _row(self, cells: list[Line], columns: list[int]) -> list[Line]:
        lines: list[Line] = []
        for pieces in zip_longest(*map(wrap, cells, columns), fillvalue=Line()):
            line: Line = []
            start = 0
            for n, piece in enumerate(pieces):
                offset = columns[n] - width_of(piece) if n in self._right_aligned else 0
                if piece:
                    line += [("", " " * (start + offset - width_of(line))), *piece]
                start += columns[n] + _GAP
            lines.append(line)
        return lines

    def _record(self, cells: list[Line], width: int) -> list[Line]:
        """A row as `name: value` lines, for a terminal too narrow for the columns."""
        fields = ([*name, (DIM, ": "), *cell] for name, cell in zip(self._header, cells, strict=False))
        return [*(line for field in fields for line in wrap(field, width, rest=[])), []]
