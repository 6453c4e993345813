"""Writes each frame in one piece, so that nothing flickers, and switches the keyboard's modes on and off."""

import os
from contextlib import suppress
from typing import TextIO

from prompt_toolkit.data_structures import Size
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output

_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_XTERM_KEYS_ON, _XTERM_KEYS_OFF = "\x1b[>4;1m", "\x1b[>4;0m\x1b[0m"
_ASK_FOR_KITTY, _KITTY_KEYS_ON, _KITTY_KEYS_OFF = "\x1b[?u", "\x1b[>5u", "\x1b[<u"


def size_of(stdout: TextIO) -> Size:
    with suppress(OSError):
        columns, rows = os.get_terminal_size(stdout.fileno())
        return Size(rows or 24, columns or 80)
    return Size(24, 80)


class FrameOutput(Vt100_Output):
    """prompt-toolkit turns bracketed paste on whenever it takes the terminal, and off whenever it gives it back.

    The modes that report Shift+Enter follow it, so an editor, Ctrl+Z and the exit all find the terminal as it was.
    """

    def __init__(self, stdout: TextIO) -> None:
        super().__init__(stdout, lambda: size_of(stdout), os.getenv("TERM"), ColorDepth.from_env(), enable_cpr=False)
        self._in_frame = self._modes_on = self._kitty = False
        self.write_raw(f"{_ASK_FOR_KITTY}\r\x1b[K")  # the erasure takes the echo of what was typed ahead

    def begin_frame(self) -> None:
        self._in_frame = True
        self.write_raw(_BEGIN_FRAME)

    def end_frame(self) -> None:
        self._in_frame = False
        self.write_raw(_END_FRAME)
        self.flush()

    def flush(self) -> None:
        if not self._in_frame:
            with suppress(OSError):  # the terminal has hung up
                super().flush()

    def use_kitty_keys(self) -> None:
        if self._modes_on and not self._kitty:
            self.write_raw(_KITTY_KEYS_ON)
            self.flush()
        self._kitty = True

    def enable_bracketed_paste(self) -> None:
        if not self._modes_on:
            self._modes_on = True
            super().enable_bracketed_paste()
            self.write_raw(_XTERM_KEYS_ON + _KITTY_KEYS_ON * self._kitty)

    def disable_bracketed_paste(self) -> None:
        if self._modes_on and not self._in_frame:
            self._modes_on = False
            super().disable_bracketed_paste()
            self.write_raw(_XTERM_KEYS_OFF + _KITTY_KEYS_OFF * self._kitty)
