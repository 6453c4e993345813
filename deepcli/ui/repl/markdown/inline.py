"""Emphasis, code spans and links within one line."""

import re
from functools import cache
from typing import TYPE_CHECKING

from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, Line, one_line, text_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKUP = re.compile(r"[*`\[\\~&<]|\b_")
_OPENER = re.compile(r"[*`\[~<|]|\b_")
_OPEN_MARK = re.compile(r"(?<![^\s(])(?:\*{1,3}|~~|`|_)[^\s*_]")
_STYLES = {"strong": BOLD, "em": "italic", "s": "strike", "link": "underline"}


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable("image")


def is_settled(source: str) -> bool:
    """Whether no mark in `source` is still open, so that no text that follows can change how it looks."""
    return not any(_OPENER.search(text) for style, text in inline(source) if ACCENT not in style)


def leaves_mark_open(source: str) -> bool:
    """Whether emphasis or a code span begins in `source`, and may end on a later line."""
    line = inline(source) if _OPEN_MARK.search(source) else []
    return bool(_OPEN_MARK.search("".join("x" if ACCENT in style else text for style, text in line)))


def inline(source: str, style: str = "") -> Line:
    if not _MARKUP.search(source):
        return [(style, source)]
    line: Line = []
    styles, address = [style], ""
    for token in _parser().parseInline(source)[0].children or ():
        if token.markup == "__":  # far more often `__init__` than emphasis
            line.append((styles[-1], "__"))
        elif token.nesting > 0:
            styles.append(f"{styles[-1]} {_STYLES[token.type.removesuffix('_open')]}")
            address = str(token.attrs.get("href", address))
        elif token.nesting < 0:
            styles.pop()
            if token.type == "link_close" and not text_of(line).endswith(address):
                line.append((DIM, f" ({one_line(address)})"))
        elif token.content:
            colour = f" {ACCENT}" if token.type == "code_inline" else ""
            line.append((styles[-1] + colour, token.content.replace("\n", " ")))
    return line
