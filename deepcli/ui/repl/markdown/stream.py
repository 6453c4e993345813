"""Sorts the lines of a reply into headings, lists, quotes, code and tables."""

import re

from deepcli.text import plain
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, GOOD, Line, width_of, wrap
from deepcli.ui.repl.markdown.code import CodeBlock
from deepcli.ui.repl.markdown.inline import inline, is_settled, leaves_mark_open
from deepcli.ui.repl.markdown.table import Table, is_table_rule

_FENCE = re.compile(r"(\s*+(?:[-*+] |\d+[.)] )?)(`{3,}+(?!.*`)|~{3,})\s*([\w+#-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_=])(?: *\1){2,}+ *$")
_MARGIN = re.compile(
    r"(?P<quotes>(?: {0,3}> ?){0,8})(?P<indent> *)(?:(?P<mark>[-*+]|\d{1,9}[.)]) +(?P<box>\[[ xX]] )?)?"
)
_LONGEST_PIECE = 2_000
_MOST_LINES_IN_EMPHASIS = 5


def render_markdown(text: str, width: int) -> list[Line]:
    stream = MarkdownStream()
    return stream.feed(text, width) + stream.close(width)


class MarkdownStream:
    """`feed` and `close` return lines that will never change. `unfinished` shows the rest as it stands."""

    def __init__(self) -> None:
        self._partial = ""
        self._code: CodeBlock | None = None
        self._table: Table | None = None
        self._header = ""
        """A line with a bar in it, which is a table's header if a rule follows."""
        self._held: list[str] = []
        """Lines that begin with an open emphasis. They become one if a next line closes it."""
        self._carried: tuple[Line, Line, Line] | None = None
        """The margins and the last row of a long line, whose other rows have been returned."""
        self._in_list = False
        self._begun = self._gap = False
        self._done: list[Line] = []

    def feed(self, text: str, width: int) -> list[Line]:
        *whole, self._partial = (self._partial + text).split("\n")
        for source in whole:
            self._add(plain(source), width)
        if self._code:
            self._emit(self._code.take())
        elif len(self._partial) > 2 * width:
            self._partial = self._drain(self._partial, width)
            words = self._partial[: max(map(self._partial.rfind, " ，。")) + 1]
            if words.strip() and (self._carried or words[0] not in "#\t ") and is_settled(words):
                self._carry(words, width)
                self._partial = self._partial.removeprefix(words)
        done, self._done = self._done, []
        return done

    def close(self, width: int) -> list[Line]:
        done = self.feed("\n" if self._partial or self._carried else "", width)
        self._end_block(width)
        return done + self._done

    def unfinished(self, width: int) -> list[Line]:
        source = plain(self._partial[-_LONGEST_PIECE:]).expandtabs(4)
        lines: list[Line] = []
        if self._code:
            lines = wrap(self._code.preview(source), width) if source.strip(" `~") else []
        elif self._table:
            lines = self._table.lines(width)
        elif self._header or source.lstrip().startswith("|"):
            lines = self._prose(self._header or source, width)
        elif self._carried or (source.strip(" `#") and not _FENCE.match(source)):
            lines = self._prose(source, width)
        lines = [*(line for held in self._held for line in self._prose(held, width)), *lines]
        return [[], *lines] if lines and self._gap and self._begun else lines

    def _add(self, source: str, width: int) -> None:
        if self._code:
            self._add_code(self._code, source)
        elif self._carried or len(source) > _LONGEST_PIECE:
            self._emit_prose(self._drain(source, width), width)
        elif self._table and "|" in source:
            self._emit(self._table.add(source.expandtabs(1), width))
        elif self._header and is_table_rule(source):
            self._table, self._header, self._gap = Table(self._header, source), "", True
        elif self._held and _continues_paragraph(source):
            self._hold(source, width)
        else:
            self._end_block(width)
            self._begin(source, width)

    def _begin(self, source: str, width: int) -> None:
        if not source.strip():
            self._gap = True
        elif fence := _FENCE.match(source):
            self._code, self._gap = CodeBlock(fence[2], len(fence[1]), fence[3]), True
        elif "|" in source and not self._is_indented_code(source):
            self._header = source.expandtabs(4)
        elif _HEADING.match(source) or self._is_indented_code(source):
            self._emit_prose(source, width)
        else:
            self._hold(source, width)

    def _hold(self, source: str, width: int) -> None:
        self._held.append(source)
        whole = " ".join([self._held[0].rstrip(), *(line.lstrip("> \t") for line in self._held[1:])])
        if not leaves_mark_open(whole):
            self._held = []
            self._emit_prose(whole, width)
        elif len(self._held) == _MOST_LINES_IN_EMPHASIS:
            self._end_block(width)

    def _add_code(self, code: CodeBlock, source: str) -> None:
        if code.ends_at(source):
            self._emit(code.take())
            self._code, self._gap = None, True
        else:
            code.add(source)

    def _end_block(self, width: int) -> None:
        if self._table:
            self._emit(self._table.lines(width))
            self._gap = True
        elif self._header:
            self._emit_prose(self._header, width)
        for source in self._held:
            self._emit_prose(source, width)
        self._table, self._header, self._held = None, "", []

    def _drain(self, source: str, width: int) -> str:
        """Emit a very long line piece by piece, which keeps its cost linear, and return what is left of it."""
        start = 0
        while len(source) - start > _LONGEST_PIECE:
            limit = start + _LONGEST_PIECE
            breaks = (source.rfind(mark, limit - _LONGEST_PIECE // 2, limit) + 1 for mark in (". ", " "))
            end = next(filter(None, breaks), limit)
            self._carry(source[start:end], width)
            start = end
        return source[start:]

    def _carry(self, piece: str, width: int) -> None:
        """Emit the full rows of a line that goes on, which keeps the moving part of the screen small."""
        self._end_block(width)
        self._follow_lists(piece)
        first, margin, line = self._split(plain(piece).expandtabs(4), width)
        *rows, last = wrap(line, width - width_of(margin))
        self._emit([(margin if n else first) + row for n, row in enumerate(rows)])
        self._carried = margin if rows else first, margin, last

    def _emit_prose(self, source: str, width: int) -> None:
        self._emit(self._prose(source.expandtabs(4).rstrip(), width))
        self._follow_lists(source)
        self._carried = None

    def _follow_lists(self, source: str) -> None:
        if not self._carried and (margin := _MARGIN.match(source)):
            self._in_list = bool(margin["mark"]) or (self._in_list and source[:1].isspace())

    def _prose(self, source: str, width: int) -> list[Line]:
        if not self._carried and _RULE.match(source):
            return [[(DIM, "─" * min(width, 40))]]
        first, margin, line = self._split(source, width)
        return wrap(line, width, first, margin)

    def _split(self, source: str, width: int) -> tuple[Line, Line, Line]:
        """The margin of the first row, that of the others, and the text."""
        if self._carried:
            first, margin, begun = self._carried
            return first, margin, begun + inline(source)
        if self._is_indented_code(source):
            return [], [], [("", source)]
        if heading := _HEADING.match(source):
            return [], [], inline(heading[2], f"{BOLD} {ACCENT}" if len(heading[1]) < 3 else BOLD)
        found = _MARGIN.match(source)
        assert found, "every part of the pattern is optional"
        outer: Line = [(DIM, "│ " * found["quotes"].count(">")), ("", found["indent"][: width // 2])]
        bullet = _bullet(found["mark"], found["box"])
        return [*outer, *bullet], [*outer, ("", " " * width_of(bullet))], inline(source[found.end() :])

    def _is_indented_code(self, source: str) -> bool:
        return source.startswith(("    ", "\t")) and not self._in_list

    def _emit(self, lines: list[Line]) -> None:
        if lines:
            self._done += [[], *lines] if self._gap and self._begun else lines
            self._begun, self._gap = True, False


def _continues_paragraph(source: str) -> bool:
    margin = _MARGIN.match(source)
    starts_block = (margin and margin["mark"]) or any(block.match(source) for block in (_FENCE, _HEADING, _RULE))
    return bool(source.strip("> \t")) and "|" not in source and not starts_block


def _bullet(mark: str | None, box: str | None) -> Line:
    if box:
        return [(DIM, "○ ") if box == "[ ] " else (GOOD, "✓ ")]
    return [(DIM, "• " if mark in "-*+" else f"{mark} ")] if mark else []
