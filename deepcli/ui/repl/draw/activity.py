"""The line with the spinner, which says what the wait is for."""

import math
import time

from deepcli.events import CallDelta, Retrying
from deepcli.text import counted
from deepcli.ui.repl.draw.calls import verb_for
from deepcli.ui.repl.lines import ACCENT, DIM, DOT, Line

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_LONG_CALL = 300


class Activity:
    def __init__(self) -> None:
        self.retry: Retrying | None = None
        """The last one of this request."""
        self._retry_at = 0.0
        self._tool, self._characters = "", 0
        """Of the call that the model is writing. A whole file takes it a minute."""

    def wait_for(self, retry: Retrying) -> None:
        self.retry, self._retry_at = retry, time.monotonic() + retry.seconds
        self._characters = 0

    def add(self, delta: CallDelta) -> None:
        if delta.tool:
            self._tool, self._characters = delta.tool, 0
        self._characters += delta.characters

    def draw(self, doing: str) -> Line:
        now = time.monotonic()
        detail = ""
        if self.retry and self._retry_at > now:
            doing = f"Retrying in {math.ceil(self._retry_at - now)}s"
            detail = f"attempt {self.retry.attempt} of {self.retry.attempts}"
        elif self._characters > _LONG_CALL:
            detail = f"{verb_for(self._tool)}: {counted(self._characters, 'character')} so far"
        details: Line = [DOT, (DIM, detail)] if detail else []
        spinner = _SPINNER[int(now * 10) % len(_SPINNER)]
        return [(ACCENT, spinner), ("", f" {doing}"), *details, DOT, (DIM, "esc to interrupt")]
