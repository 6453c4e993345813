"""Finding the one place that an edit means, and what to put there. Nothing here touches a file."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from pydantic_ai.exceptions import ToolFailed

from deepcli.features.files.indentation import Reindenter
from deepcli.features.files.nearest import explain_miss

_PLACES_NAMED = 10
_NEARBY_LINES = 100


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def apply(text: str, splices: Iterable[Splice]) -> str:
    pieces: list[str] = []
    kept_from = 0
    for splice in splices:
        pieces += text[kept_from : splice.start], splice.text
        kept_from = splice.end
    return "".join([*pieces, text[kept_from:]])


def find_edit(text: str, old: str, new: str, replace_all: bool = False) -> tuple[list[Splice], bool]:
    """The splices that turn `old` into `new`, in order, and whether the match was exact.

    `\\r\\n` and `\\n` match each other. Raises `ToolFailed` unless it is certain what is meant.
    """
    flat, old, new = (each.replace("\r\n", "\n") for each in (text, old, new))
    if not old and flat:
        raise ToolFailed("old_text is empty. To insert, quote a neighbouring line and repeat it in new_text.")
    if old == new:
        raise ToolFailed("old_text and new_text are the same, so there is nothing to change.")
    exact = [Splice(start, start + len(old), new) for start in _places(flat, old, replace_all)]
    splices = exact or _loose_splices(flat, old, new, replace_all)
    if not splices:
        raise ToolFailed(explain_miss(flat, old, new))
    return (splices if len(flat) == len(text) else list(_with_line_ends(text, splices))), bool(exact)


def _places(text: str, wanted: str, replace_all: bool, shared_edge: int = 0) -> list[int]:
    """Where `wanted` starts. Without `replace_all`, a second place is an error even if it overlaps the first."""
    if replace_all:
        return list(_find_all(text, wanted, stride=max(1, len(wanted) - shared_edge)))
    places = list(islice(_find_all(text, wanted, stride=1), _PLACES_NAMED + 1))
    if len(places) > 1:
        lines = ", ".join(str(text.count("\n", 0, place) + 1) for place in places[:_PLACES_NAMED])
        more = " and more" if len(places) > _PLACES_NAMED else ""
        raise ToolFailed(
            f"old_text matches more than one place (lines {lines}{more}), so nothing was changed. "
            "Add neighbouring lines to make it unique, or set replace_all."
        )
    return places


def _find_all(text: str, wanted: str, stride: int) -> Iterator[int]:
    place = text.find(wanted)
    while place >= 0:
        yield place
        place = text.find(wanted, place + stride)


def _loose_splices(text: str, old: str, new: str, replace_all: bool) -> list[Splice]:
    """Matches of whole lines that differ only in the space at their ends, and that are nested alike."""
    if not old.strip() or max(old.split(), key=len) not in text:
        return []
    lines = text.split("\n")
    old_lines, new_lines = _without_shared_blank_edges(old, new)
    outline = _outline(lines)
    splices: list[Splice] = []
    row = offset = counted_to = 0
    for place in _places(outline, _outline(old_lines), replace_all, shared_edge=1):
        skipped = outline.count("\n", counted_to, place)
        offset += sum(map(len, lines[row : row + skipped])) + skipped
        row, counted_to = row + skipped, place
        found = lines[row : row + len(old_lines)]
        nearby = lines[max(0, row - _NEARBY_LINES) : row + len(found) + _NEARBY_LINES]
        replacement = _in_style_of(found, nearby, old_lines, new_lines)
        if replacement is None:
            return []
        end = offset + len("\n".join(found)) + (not replacement)  # a deleted line takes its line end along
        splices.append(Splice(offset, min(end, len(text)), "\n".join(replacement)))
    return splices


def _outline(lines: Sequence[str]) -> str:
    return "\n".join(["", *(line.strip(" \t") for line in lines), ""])


def _without_shared_blank_edges(old: str, new: str) -> tuple[list[str], list[str]]:
    old_lines, new_lines = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    for edge in 0, -1:
        while new_lines and not old_lines[edge].strip() and not new_lines[edge].strip():
            del old_lines[edge], new_lines[edge]
    return old_lines, new_lines


def _in_style_of(found: list[str], nearby: list[str], old: list[str], new: list[str]) -> list[str] | None:
    """`new` with the file's indentation. A line that the edit only repeats stays as the file has it."""
    reindenter = Reindenter.learn(old, new, found, nearby)
    if reindenter is None:
        return None
    repeated = _repeated(old, new)
    styled = [found[repeated[row]] if row in repeated else reindenter.apply(line) for row, line in enumerate(new)]
    return None if None in styled else [line or "" for line in styled]


def _repeated(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each row of `new` that is a row of `old` unchanged, that row."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.b + step: block.a + step for block in blocks for step in range(block.size)}


def _with_line_ends(text: str, splices: Iterable[Splice]) -> Iterator[Splice]:
    """Splices that were made for `text` without its carriage returns, moved to `text` itself."""
    end = flat_end = line_end = 0
    last_line_end = text.rfind("\n")
    for splice in splices:
        start = _advance(text, end, splice.start - flat_end)
        end, flat_end = _advance(text, start, splice.end - splice.start), splice.end
        if line_end <= end:
            line_end = text.find("\n", min(end, last_line_end))
        ending = "\r\n" if text[line_end - 1 : line_end] == "\r" else "\n"
        yield Splice(start, end, _end_lines_like(text[start:end], splice.text, ending))


def _advance(text: str, position: int, characters: int) -> int:
    """The position so many characters later, where `\\r\\n` counts as one."""
    while characters:
        end = position + characters
        characters = text.count("\r\n", position, end)
        position = end + (text[end - 1 : end + 1] == "\r\n")
    return position


def _end_lines_like(replaced: str, new: str, ending: str) -> str:
    """`new` with the line ends of the text that it replaces, line by line where those are mixed."""
    old_lines, new_lines = replaced.replace("\r\n", "\n").split("\n"), new.split("\n")
    endings = ["\r\n" if line.endswith("\r") else "\n" for line in replaced.split("\n")[:-1]]
    if len(set(endings)) < 2:
        return (endings or [ending])[0].join(new_lines)
    repeated = _repeated(old_lines, new_lines)
    ended: list[str] = []
    old_row = -1
    for row, line in enumerate(new_lines[:-1]):
        old_row = repeated.get(row, old_row + 1)
        ended.append(line + endings[min(old_row, len(endings) - 1)])
    return "".join([*ended, new_lines[-1]])
