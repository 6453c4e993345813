"""What the views are made of. They draw the REPL's own lines, so a diff looks the same in both."""

from collections.abc import Callable, Iterable
from typing import ClassVar, Generic, TypeAlias, TypeVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import App
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import OptionList, Static

from deepcli.ui.repl.lines import ACCENT, DIM, Line

Result = TypeVar("Result")
Drawing: TypeAlias = Callable[[int], list[Line]]
"""Gives the lines for a width."""


class View(App[Result], Generic[Result]):
    """In the terminal's own colours. On a narrow one, what is side by side is stacked."""

    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+c,ctrl+d", "quit", priority=True),
        Binding("q", "quit"),
        Binding("pagedown", "page(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
    ]
    CSS = """
    * { scrollbar-size: 1 1; scrollbar-color: ansi_bright_black; scrollbar-background: ansi_default; }
    Menu, Pager, Input, .pane {
        border: round ansi_bright_black; border-title-color: ansi_default; border-title-style: bold;
        background: ansi_default; padding: 0 1;
    }
    Menu:focus, Pager:focus, Input:focus { border: round ansi_cyan; background-tint: ansi_default 0%; }
    Menu { height: 1fr; max-height: 100%; text-wrap: nowrap; text-overflow: ellipsis; }
    Menu > .option-list--option-highlighted, Menu > .option-list--option-hover {
        color: ansi_default; background: ansi_default; text-style: bold;
    }
    Pager { width: 1fr; height: 1fr; overflow-x: hidden; overflow-y: scroll; }
    #panes { layout: horizontal; height: 1fr; }
    #left { width: 40%; max-width: 60; }
    .-narrow #panes { layout: vertical; }
    .-narrow #left { width: 100%; max-width: 100%; height: 30%; }
    Note { padding: 0 1; height: auto; max-height: 8; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.theme = "ansi-dark"
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (70, "-wide")]

    def action_page(self, direction: int) -> None:
        pager = self.query_one(Pager)
        pager.scroll_relative(y=direction * max(pager.size.height - 1, 1), animate=False)


class Menu(OptionList):
    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id, markup=False)
        self.border_title = title

    def fill(self, lines: Iterable[Line], highlight: int | None = None) -> None:
        """Replace the rows. The highlight stays where it is, unless told otherwise."""
        position = self.highlighted or 0 if highlight is None else highlight
        self.set_options(map(as_text, lines))
        self.highlighted = min(position, self.option_count - 1) if self.option_count else None

    def render_line(self, y: int) -> Strip:
        """The row that the arrows move is in reverse video, which shows on any background and without colour."""
        strip = super().render_line(y)
        if y + self.scroll_offset.y == self.highlighted and (self.has_focus or not self.can_focus):
            return Strip([Segment(strip.text, Style(reverse=True, meta={"option": self.highlighted}))])
        return strip


class Pager(ScrollView, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Line] = []
        self._drawing: Drawing = lambda _: []

    def show(self, title: str, drawing: Drawing, *, from_top: bool = True) -> None:
        self.border_title, self._drawing = Text(title), drawing
        self.on_resize()
        if from_top:
            self.scroll_home(animate=False)

    def on_resize(self) -> None:
        width = max(self.scrollable_content_region.width, 10)
        self.rows = self._drawing(width)
        self.virtual_size = Size(width, len(self.rows))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        row = self.rows[at] if (at := y + self.scroll_offset.y) < len(self.rows) else []
        strip = Strip(Segment(text, self.rich_style + _style(style)) for style, text in row)
        return strip.adjust_cell_length(self.size.width, self.rich_style)


class Note(Static):
    """Lines under the panes. With none, it takes no room."""

    def show(self, lines: Iterable[Line]) -> None:
        texts = [as_text(line) for line in lines]
        self.update(Text("\n").join(texts))
        self.display = bool(texts)


def key_help(keys: dict[str, str]) -> Note:
    spans = (((ACCENT, f"{key}\xa0"), (DIM, does.replace(" ", "\xa0") + "  ")) for key, does in keys.items())
    return Note(as_text([span for pair in spans for span in pair]), id="keys")


def as_text(line: Line) -> Text:
    return Text.assemble(*((text, _style(style)) for style, text in line))


def _style(style: str) -> Style:
    """From prompt-toolkit's names to rich's."""
    return Style.parse(style.replace("ansibright", "bright_").replace("ansi", "") or "none")
