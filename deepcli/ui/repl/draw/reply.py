"""One reply of the model while it streams: its thinking, then its text."""

import time

from deepcli.ui.repl.lines import DIM, Line, duration, one_line, restyled, wrap
from deepcli.ui.repl.markdown import MarkdownStream, render_markdown
from deepcli.ui.repl.markdown.inline import inline

_THOUGHT = f"{DIM} italic"


class Thinking:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._began = time.monotonic()

    def running(self, width: int) -> list[Line]:
        latest = "".join(self.pieces[-200:])[-6 * width :]
        return wrap(inline(one_line(latest), _THOUGHT), width, [("", "  ")])[-3:] if latest.strip() else []

    @property
    def has_text(self) -> bool:
        """Some providers say only that the model thought."""
        return any(map(str.strip, self.pieces))

    def summary(self) -> list[Line]:
        seconds = max(time.monotonic() - self._began, 1)
        return [[(DIM, f"∴ Thought for {duration(seconds)}{' (ctrl+o)' * self.has_text}")]]

    def in_full(self, width: int) -> list[Line]:
        lines = render_markdown("".join(self.pieces), width - 2)
        return [[(DIM, "  " if n else "∴ "), *restyled(line, _THOUGHT)] for n, line in enumerate(lines)]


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
