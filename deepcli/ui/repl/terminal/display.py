"""The prompt-toolkit application: the layout of the bottom of the screen, and when it is drawn."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit.application import Application
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.layout.processors import AfterInput
from prompt_toolkit.widgets import SearchToolbar

from deepcli.text import plain
from deepcli.ui.repl.lines import DIM, Line
from deepcli.ui.repl.terminal.keyboard import Keyboard
from deepcli.ui.repl.terminal.painters import DumbPainter, InlinePainter, Painter
from deepcli.ui.repl.view import View

_FRAME_SECONDS = 0.1
_LONG_WAIT_SECONDS = 10
_ESCAPE_SECONDS = 0.04


class Display:
    """A key is drawn at once. Events are drawn in frames, and with nothing moving no timer runs."""

    def __init__(self, view: View) -> None:
        self.keys = KeyBindings()
        self._view = view
        self._painter: Painter = DumbPainter() if view.dumb else InlinePainter()
        self._keyboard = Keyboard(sys.stdin, self._painter.found_kitty)
        self._above: list[Line] = []
        self._below: list[Line] = []
        self._next_frame: asyncio.TimerHandle | None = None
        self._last_key = time.monotonic()
        search = SearchToolbar(backward_search_prompt=[(DIM, "  search history: ")], ignore_case=True)
        self._input = self._input_window(search)
        rows = [_window(lambda: self._above), self._input, search, _window(lambda: self._below)]
        self.app = Application[None](
            Layout(HSplit(rows, align=VerticalAlign.TOP), self._input),
            input=self._keyboard,
            output=self._painter.output,
            include_default_pygments_style=False,
            erase_when_done=True,
            terminal_size_polling_interval=None,
            before_render=self._begin_frame,
            after_render=self._end_frame,
        )
        self.app.ttimeoutlen = self.app.timeoutlen = _ESCAPE_SECONDS
        self.app.key_processor.before_key_press += self._on_key

    async def run(self) -> None:
        """Until `app.exit()`, or until the terminal hangs up."""
        with self._keyboard.raw_mode(), suppress(EOFError):
            typed_ahead = self._keyboard.typed_ahead()
            await self.app.run_async(
                pre_run=lambda: self.app.key_processor.feed_multiple(typed_ahead), set_exception_handler=False
            )

    def begin(self) -> None:
        """Only now is the terminal asked anything. Its answer would go to the shell if wrong settings ended `deep`."""
        self._painter.ask_for_kitty()
        self.app.invalidate()

    def draw_soon(self) -> None:
        if self._next_frame is None and self.app.loop:
            self._next_frame = self.app.loop.call_later(_FRAME_SECONDS, self._frame_is_due)

    def _frame_is_due(self) -> None:
        self._next_frame = None
        self.app.invalidate()

    def _on_key(self, _: object) -> None:
        self._last_key = time.monotonic()

    def _begin_frame(self, _: object) -> None:
        view, (rows, columns) = self._view, self.app.output.get_size()
        self._below = view.below_prompt()
        typed = self._input.preferred_height(columns, rows).preferred
        self._above = view.above_prompt(rows - typed - len(self._below) - 1)
        self._painter.begin_frame(view.transcript.take_finished() if view.transcript else [])
        if view.take_call_for_attention() and time.monotonic() - self._last_key > _LONG_WAIT_SECONDS:
            self._painter.ring()

    def _end_frame(self, _: object) -> None:
        self._painter.end_frame(self._above, self._view.draft.text)
        if self._view.is_moving:
            self.draw_soon()

    def _input_window(self, search: SearchToolbar) -> Window:
        view = self._view
        control = BufferControl(
            view.draft.buffer,
            input_processors=[AfterInput(lambda: list(view.placeholder()))],
            search_buffer_control=search.control,
            preview_search=True,
            key_bindings=self.keys,
        )
        return Window(
            control,
            height=lambda: Dimension(min=1, max=max(self.app.output.get_size().rows // 3, 1)),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, row: "  " if line or row else list(view.prompt_mark()),
        )


def _window(lines: Callable[[], list[Line]]) -> Window:
    def text() -> StyleAndTextTuples:
        spans = [span for line in lines() for span in (*line, ("", "\n"))]
        return [(style, plain(text)) for style, text in spans[:-1]]

    return Window(FormattedTextControl(text), height=lambda: Dimension.exact(len(lines())))
