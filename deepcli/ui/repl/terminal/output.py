"""Writes each frame in one piece, so that nothing flickers, and switches the keyboard's modes on and off."""

import os
from contextlib import suppress
from typing import TextIO

from prompt_toolkit.data_structures import Size
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output

_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_ASK_FOR_KITTY = "\x1b[?u"
_BRACKETED_PASTE = "\x1b[?2004h", "\x1b[?2004l"
_XTERM_KEYS = "\x1b[>4;1m\x1b[0m", "\x1b[>4;0m\x1b[0m"  # a terminal that does not know these reads them as styles
_KITTY_KEYS = "\x1b[>5u", "\x1b[<u"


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
        self._in_frame = self._has_terminal = False
        self._modes: list[tuple[str, str]] = [_BRACKETED_PASTE, _XTERM_KEYS]
        self._modes_on: list[tuple[str, str]] = []
        self.write_raw("\r\x1b[K")  # the erasure takes the echo of what was typed ahead

    def begin_frame(self) -> None:
        self._in_frame = True
        self.write_raw(_BEGIN_FRAME)

    def end_frame(self) -> None:
        self._in_frame = False
        self.write_raw(_END_FRAME)
        self.flush()

    def flush(self) -> None:
        if self._in_frame:
            return
        wanted = self._modes if self._has_terminal else []
        self.write_raw("".join(on for on, off in wanted if (on, off) not in self._modes_on))
        self.write_raw("".join(off for on, off in self._modes_on if (on, off) not in wanted))
        self._modes_on = wanted
        with suppress(OSError):  # the terminal has hung up
            super().flush()

    def erase_down(self) -> None:
        """From the second column, since tmux copies the screen to its scrollback when it is erased from the corner."""
        self.write_raw("\x1b[K\x1b[C\x1b[J\x1b[D")

    def ask_for_kitty(self) -> None:
        self.write_raw(_ASK_FOR_KITTY)

    def use_kitty_keys(self) -> None:
        self._modes = [_BRACKETED_PASTE, _XTERM_KEYS, _KITTY_KEYS]
        self.flush()

    def enable_bracketed_paste(self) -> None:
        self._has_terminal = True

    def disable_bracketed_paste(self) -> None:
        self._has_terminal = False
