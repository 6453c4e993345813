"""Puts finished lines into the terminal's own scrollback. All text passes through `plain` on its way there."""

import sys
from contextlib import suppress
from typing import Protocol

from prompt_toolkit.application import get_app
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.output import DummyOutput, Output
from prompt_toolkit.renderer import print_formatted_text
from prompt_toolkit.styles import Style

from deepcli.text import plain
from deepcli.ui.repl.lines import Line, one_line, text_of, width_of
from deepcli.ui.repl.terminal.output import FrameOutput


class Painter(Protocol):
    @property
    def output(self) -> Output: ...

    def begin_frame(self, finished: list[Line]) -> None: ...

    def end_frame(self, above_prompt: list[Line], typed: str) -> None: ...

    def ring(self) -> None: ...

    def ask_for_kitty(self) -> None: ...

    def found_kitty(self) -> None: ...


class InlinePainter:
    """Takes the moving part away, prints in its place, and lets prompt-toolkit draw it again underneath."""

    def __init__(self) -> None:
        self.output = FrameOutput(sys.stdout)
        self._columns = 0
        self._above_prompt: list[Line] = []

    def begin_frame(self, finished: list[Line]) -> None:
        self.output.begin_frame()
        columns = self.output.get_size().columns
        if finished or columns < self._columns:
            get_app().renderer.erase()
        if columns < self._columns:  # the terminal has rewrapped the last frame, which now starts higher up
            self.output.cursor_up(sum(max(width_of(line) - 1, 0) // columns for line in self._above_prompt))
            self.output.erase_down()
        self._columns = columns
        spans: StyleAndTextTuples = []
        for line in finished:
            spans += [(style, plain(text)) for style, text in line if text]
            spans.append(("", "\n"))
        if spans:
            print_formatted_text(self.output, spans, Style([]))

    def end_frame(self, above_prompt: list[Line], typed: str) -> None:
        self._above_prompt = above_prompt
        self.output.end_frame()

    def ring(self) -> None:
        self.output.bell()

    def ask_for_kitty(self) -> None:
        self.output.ask_for_kitty()

    def found_kitty(self) -> None:
        self.output.use_kitty_keys()


class DumbPainter:
    """For a terminal that cannot move its cursor: finished lines and the line being typed, with no escape sequence."""

    def __init__(self) -> None:
        self.output = DummyOutput()
        self._shown = ""

    def begin_frame(self, finished: list[Line]) -> None:
        if finished:
            self._show("")
            self._write("".join(f"{plain(text_of(line))}\n" for line in finished))

    def end_frame(self, above_prompt: list[Line], typed: str) -> None:
        self._show(f"> {one_line(typed[-70:])}{' ' * typed.endswith(' ')}" if not get_app().is_done else "")

    def ring(self) -> None:
        self._write("\a")

    def ask_for_kitty(self) -> None:
        pass

    def found_kitty(self) -> None:
        pass

    def _show(self, line: str) -> None:
        if not line.startswith(self._shown):
            self._write(f"\r{' ' * width_of([('', self._shown)])}\r")
            self._shown = ""
        self._write(line.removeprefix(self._shown))
        self._shown = line

    def _write(self, text: str) -> None:
        with suppress(OSError):  # the terminal has hung up
            sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))
            sys.stdout.flush()
