"""Fenced code. It gets no border, margin or line break of ours, so that it can be copied as it stands."""

from contextlib import suppress
from functools import cache
from typing import Any

from deepcli.ui.repl.lines import ACCENT, BAD, BOLD, DIM, GOOD, SPECIAL, Line

_STYLES = {
    "Comment": DIM,
    "Keyword": SPECIAL,
    "Operator.Word": SPECIAL,
    "Literal.String": GOOD,
    "Literal.Number": ACCENT,
    "Name.Builtin": ACCENT,
    "Name.Decorator": ACCENT,
    "Name.Tag": ACCENT,
    "Name.Function": BOLD,
    "Name.Class": BOLD,
    "Generic.Inserted": GOOD,
    "Generic.Deleted": BAD,
    "Generic.Heading": BOLD,
    "Generic.Subheading": ACCENT,
}
_LONGEST_COLOURED = 1_000
_LONGEST_STRING = 100


class CodeBlock:
    def __init__(self, fence: str, indent: int, language: str) -> None:
        self._fence, self._indent = fence, indent
        self._lexer = _lexer(language.lower())
        self._waiting: list[str] = []
        self._open_string: list[str] = []
        """Lines already drawn that end inside a string or a comment. The lexer needs them to colour the next."""

    def ends_at(self, source: str) -> bool:
        mark = source.strip()
        return mark.startswith(self._fence) and not mark.strip(mark[0]) and source.index(mark) < self._indent + 4

    def add(self, source: str) -> None:
        self._waiting.append(self._dedent(source))

    def take(self) -> list[Line]:
        """The lines added since the last call. One call for many lines is much cheaper than one for each."""
        known = len(self._open_string)
        sources, self._waiting = self._open_string + self._waiting, []
        lines, settled = self._colour(sources)
        self._open_string = sources[settled:] if len(sources) - settled < _LONGEST_STRING else []
        return lines[known:]

    def preview(self, source: str) -> Line:
        return self._colour([*self._open_string, self._dedent(source)])[0][-1]

    def _dedent(self, source: str) -> str:
        return source[: self._indent].lstrip() + source[self._indent :]

    def _colour(self, sources: list[str]) -> tuple[list[Line], int]:
        """The lines, and how many of them lie before any string or comment that is still open."""
        if not self._lexer or not sources or max(map(len, sources)) > _LONGEST_COLOURED:
            return [[("" if self._lexer else ACCENT, source)] for source in sources], len(sources)
        lines: list[Line] = [[]]
        settled = 0
        for _, kind, text in self._lexer.get_tokens_unprocessed("\n".join(sources) + "\n"):
            style = _style(kind)
            first, *others = text.split("\n")
            lines[-1].append((style, first))
            if others and style not in (GOOD, DIM):
                settled = len(lines) + len(others) - 1
            lines += ([(style, other)] for other in others)
        return lines[: len(sources)], settled


@cache
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name  # pyright: ignore[reportUnknownVariableType]
    from pygments.util import ClassNotFound

    with suppress(ClassNotFound):
        return get_lexer_by_name(language)
    return None


@cache
def _style(kind: tuple[str, ...]) -> str:
    return _STYLES.get(".".join(kind[:2])) or _STYLES.get(".".join(kind[:1]), "")
