"""Fuzzy search among very many names. They are joined into one string, so that each pass runs in C."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice


class FuzzyIndex:
    """Finds names that start with the query, then those that contain it, then those with its letters in order.

    The last part of a path counts before the folders do, and among equals the name given first wins.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = [name for name in names if "\n" not in name]
        self._whole = _joined(self._names)
        self._last_parts = _joined(name.rstrip("/").rpartition("/")[2] for name in self._names)

    def search(self, query: str, limit: int) -> list[str]:
        found: dict[int, None] = {}
        for row in self._rows(query.lower(), limit):
            found[row] = None
            if len(found) == limit:
                break
        return [self._names[row] for row in found]

    def _rows(self, query: str, limit: int) -> Iterator[int]:
        if not query:
            return iter(range(len(self._names)))
        literal = re.escape(query)
        scattered = "\n" + "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, query))
        passes = [(f"\n{literal}", self._last_parts), (f"\n{literal}", self._whole)]
        passes += [(pattern, text) for pattern in (literal, scattered) for text in (self._last_parts, self._whole)]
        return chain.from_iterable(islice(_matching_rows(*each), 2 * limit) for each in passes)


def _joined(names: Iterable[str]) -> str:
    return "".join(f"\n{name}" for name in names).lower()


def _matching_rows(pattern: str, text: str) -> Iterator[int]:
    row, counted_to = -1, 0
    for match in re.finditer(f"{pattern}[^\n]*", text):
        row, counted_to = row + text.count("\n", counted_to, match.end()), match.end()
        yield row
