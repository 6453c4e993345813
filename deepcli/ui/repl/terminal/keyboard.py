"""Reads keys, including Shift+Enter, which a terminal reports only when asked to.

xterm's `modifyOtherKeys` and kitty's keyboard protocol both tell it from Enter, and both change how other keys are
sent as well. Those are translated back here, into the traditional codes that prompt-toolkit knows.
"""

import re
from collections.abc import Callable
from typing import TextIO

from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress

_REPORT = re.compile(
    r"""\x1b\[(?:
        (?P<kitty>\?\d+u)
      | 27;(?P<xterm_modifiers>\d+);(?P<xterm_key>\d+)~
      | (?P<key>\d+)(?::\d*(?::(?P<latin_key>\d+))?)?(?:;(?P<modifiers>\d+))?u
      | (?P<function>\d+);(?P<function_modifiers>\d+)(?P<final>[A-FH~])
    )""",
    re.VERBOSE,
)
_PASTE_MARK = re.compile(r"\x1b\[(20[01])~")
_SHIFT, _ALT, _CTRL = 1, 2, 4
_PRIVATE_USE = 57344
_KEYPAD_KEYS = [
    *"0123456789./*-+\r=,",
    *(f"\x1b[{end}" for end in ("D", "C", "A", "B", "5~", "6~", "H", "F", "2~", "3~")),
]
_KEYPAD = dict(enumerate(_KEYPAD_KEYS, 57399))


class Keyboard(Vt100Input):
    def __init__(self, stdin: TextIO, on_kitty: Callable[[], None]) -> None:
        super().__init__(stdin)
        self._on_kitty = on_kitty
        self._held: list[str] = []
        self._in_paste = False

    def read_keys(self) -> list[KeyPress]:
        """A paste is held until its end, since the parser would search all of it again at each read."""
        self._held.append(self.stdin_reader.read(1 << 16))
        if marks := _PASTE_MARK.findall("".join(self._held[-6:])):
            self._in_paste = marks[-1] == "200"
        if not self._in_paste:
            self.vt100_parser.feed(_REPORT.sub(self._translate, "".join(self._held)))
            self._held.clear()
        keys, self._buffer = self._buffer, []
        return keys

    def typed_ahead(self) -> list[KeyPress]:
        """What was typed before raw mode began, when Enter still became a line feed, and Ctrl+D a NUL."""
        self.vt100_parser.feed(self.stdin_reader.read(1 << 16).replace("\n", "\r").replace("\0", "\x04"))
        return self.flush_keys()

    def _translate(self, report: re.Match[str]) -> str:
        if report["kitty"]:
            self._on_kitty()
            return ""
        held = int(report["modifiers"] or report["xterm_modifiers"] or report["function_modifiers"] or 1) - 1
        held &= _SHIFT | _ALT | _CTRL  # not Caps Lock or Num Lock
        if not report["final"]:
            return _traditional(int(report["latin_key"] or report["key"] or report["xterm_key"]), held)
        if held:
            return f"\x1b[{report['function']};{held + 1}{report['final']}"
        return f"\x1b[{report['function']}~" if report["final"] == "~" else f"\x1b[{report['final']}"


def _traditional(code: int, held: int) -> str:
    key = chr(code) if code < _PRIVATE_USE else _KEYPAD.get(code, "")
    if key == "\r" and held:
        return "\n"
    if key == "\t" and held & _SHIFT:
        return "\x1b[Z"
    if held & _CTRL and len(key) == 1 and code < 127:
        key = chr(code & 0x1F) if code >= ord("@") else {"-": "\x1f", "/": "\x1f"}.get(key, "")
    return "\x1b" + key if key and held & _ALT else key
