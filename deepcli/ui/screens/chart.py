"""Bars and columns, in block characters."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from deepcli.ui.repl.lines import ACCENT, DIM, Line

_RISING, _WIDENING = " ▁▂▃▄▅▆▇█", " ╸╸╸╸━━━━"  # a thin bar still reads as one in reverse video
_WIDEST_COLUMN = 6


def bar(share: float, width: int) -> str:
    return "".join(_block(_WIDENING, share * width, cell) for cell in range(width))


def columns(values: Sequence[tuple[float, bool]], width: int, height: int, label: Callable[[float], str]) -> list[Line]:
    """A column for each value, coloured if it is marked. Where they do not fit, each is the highest of a few."""
    top = max((value for value, _ in values), default=0)
    axis = [label(top), *[""] * (height - 2), label(0)]
    margin = max(map(len, axis))
    room = max(width - margin - 2, 1)
    count = min(len(values), room)
    bounds = [len(values) * n // max(count, 1) for n in range(count + 1)]
    shown = [max(values[start:end], key=lambda item: item[::-1]) for start, end in pairwise(bounds)]
    step = min(room // max(count, 1), _WIDEST_COLUMN)
    return [
        [
            (DIM, f"{tick:>{margin}} {'┤' if tick else '│'}"),
            *(
                (
                    ACCENT if marked else DIM,
                    (_block(_RISING, value / (top or 1) * height, level) * max(step - 1, 1)).ljust(step),
                )
                for value, marked in shown
            ),
        ]
        for level, tick in zip(reversed(range(height)), axis, strict=True)
    ]


def _block(shapes: str, length: float, cell: int) -> str:
    """The part of a bar of `length` cells that falls in one cell. What is more than nothing always shows."""
    eighths = max(round(length * 8), length > 0)
    return shapes[min(max(eighths - 8 * cell, 0), 8)]
