"""One reply of the model while it streams: its thinking, then its text."""

import time

from deepcli.ui.repl.lines import DIM, Line, duration, paragraph
from deepcli.ui.repl.markdown import MarkdownStream

_THOUGHT = f"{DIM} italic"


class Thinking:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._began = time.monotonic()

    def running(self, width: int) -> list[Line]:
        latest = "".join(self.pieces[-200:])[-6 * width :]
        return paragraph(" ".join(latest.split()), width, _THOUGHT, [("", "  ")])[-3:]

    def summary(self) -> list[Line]:
        return [[(DIM, f"∴ Thought for {duration(max(time.monotonic() - self._began, 1))} (ctrl+o)")]]

    def in_full(self, width: int) -> list[Line]:
        return paragraph("".join(self.pieces).strip(), width, _THOUGHT, [(DIM, "∴ ")])


class Answer:
    """Deltas are only collected. They are parsed once a frame, however many came."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.printed = False
        self.markdown = MarkdownStream()

    def take(self, width: int, *, last: bool = False) -> list[Line]:
        text, self.pieces = "".join(self.pieces), []
        lines = self.markdown.feed(text, width) + (self.markdown.close(width) if last else [])
        if lines and not self.printed:
            lines, self.printed = [[], *lines], True
        return lines

    def running(self, width: int) -> list[Line]:
        lines = self.markdown.unfinished(width)
        return [[], *lines] if lines and not self.printed else lines
