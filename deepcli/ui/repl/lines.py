"""A line of styled text, which is all that the REPL ever draws, and the styles that it uses.

The colours are the terminal's own sixteen, with no backgrounds, so they suit light and dark themes alike.
"""

from bisect import bisect_right
from collections.abc import Iterator

from rich.cells import cell_len

from deepcli.text import plain

Span = tuple[str, str]
"""A prompt-toolkit style, and text with no newline."""
Line = list[Span]

BOLD = "bold"
DIM = "dim"
ACCENT = "ansicyan"
GOOD = "ansigreen"
BAD = "ansired"
WARNING = "ansiyellow"
SPECIAL = "ansimagenta"
DOT: Span = (DIM, " · ")


def text_of(line: Line) -> str:
    return "".join(text for _, text in line)


def width_of(line: Line) -> int:
    return cell_len(text_of(line))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def restyled(line: Line, style: str) -> Line:
    return [(f"{own} {style}", text) for own, text in line]


def clip(line: Line, width: int) -> Line:
    """As much of `line` as fits, with an ellipsis if that is not all."""
    text = text_of(line)
    if _fitting(text, 0, width) == len(text):
        return line
    return [*_slice(line, 0, _fitting(text, 0, width - 1)), (DIM, "…")]


def wrap(line: Line, width: int, first: Line | None = None, rest: Line | None = None) -> list[Line]:
    """`line` in rows of `width`, after the margin `first`, and then `rest` or as many spaces."""
    first = first or []
    margin = width_of(first)
    rest = [("", " " * margin)] if rest is None else rest
    rows = _rows(text_of(line), max(width - margin, 2))
    return [(rest if start else first) + _slice(line, start, end) for start, end in rows]


def paragraph(text: str, width: int, style: str = "", first: Line | None = None) -> list[Line]:
    """Text of any number of lines, wrapped, with the margin `first` on the first row and spaces under it."""
    rows: list[Line] = []
    under: Line = [("", " " * width_of(first or []))]
    for source in plain(text).expandtabs(4).split("\n"):
        rows += wrap([(style, source)], width, under if rows else first)
    return rows


def _rows(text: str, room: int) -> Iterator[tuple[int, int]]:
    start = 0
    while (end := _fitting(text, start, room)) < len(text):
        between_ideographs = cell_len(text[end]) == 2
        space = text.rfind(" ", start + 1, end + 1) if not between_ideographs else -1
        yield start, end if space < 0 else space
        start = end if space < 0 else space + 1
    yield start, len(text)


def _fitting(text: str, start: int, room: int) -> int:
    """Where the text from `start` on has filled `room` cells."""
    ahead = text[start : start + 4 * room + 1]  # enough, even if most of it is joiners and accents
    if ahead.isascii():
        return start + min(len(ahead), room)
    return start + bisect_right(range(1, len(ahead) + 1), room, key=lambda end: cell_len(ahead[:end]))


def _slice(line: Line, start: int, end: int) -> Line:
    spans: Line = []
    offset = 0
    for style, text in line:
        if offset >= end:
            break
        if piece := text[max(start - offset, 0) : end - offset]:
            spans.append((style, piece))
        offset += len(text)
    return spans
