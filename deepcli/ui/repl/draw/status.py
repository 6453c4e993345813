"""The lines about the session as a whole: the greeting, and the status under the prompt."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli import __version__
from deepcli.text import dollars
from deepcli.ui.repl.lines import (
    ACCENT,
    BOLD,
    DIM,
    DOT,
    GOOD,
    SPECIAL,
    WARNING,
    Line,
    clip,
    duration,
    one_line,
    width_of,
    wrap,
)

if TYPE_CHECKING:
    from deepcli.events import Mode

_MODE_STYLES: "dict[Mode, str]" = {"edit": ACCENT, "plan": SPECIAL, "ask": GOOD, "auto": WARNING}
_MODES = list(_MODE_STYLES)


class Status:
    def __init__(self, model: str = "") -> None:
        self.model = model
        self.mode: Mode = _MODES[0]
        self.microcents: int | None = 0
        self.context = 0.0
        """The share of the model's window that is in use."""
        self.began: float | None = None
        """When the work in hand began, if there is any."""
        self.last_turn = 0.0
        """How long it took."""

    def begin(self) -> None:
        self.began = time.monotonic()

    def next_mode(self) -> None:
        self._step(1)

    def start_in(self, mode: "Mode") -> None:
        """Shift+Tab may have been pressed before the settings were read. Its steps count from `mode`."""
        self._step(_MODES.index(mode))

    def _step(self, steps: int) -> None:
        self.mode = _MODES[(_MODES.index(self.mode) + steps) % len(_MODES)]

    def draw(self, width: int) -> Line:
        """A narrow terminal loses the words first, then the end of the model's name, and never a figure."""
        if not self.model:
            return []
        model = one_line(self.model).split(":", 1)[-1]
        roomy = width >= len(model) + 54
        mode: Line = [("", "  "), (_MODE_STYLES[self.mode], self.mode + " mode" * roomy), DOT]
        context = (WARNING if self.context >= 0.8 else DIM, f"{self.context:.0%}" + " context" * roomy)
        elapsed = self.last_turn if self.began is None else time.monotonic() - self.began
        figures = [DOT, (DIM, dollars(self.microcents)), DOT, context, DOT, (DIM, duration(elapsed))]
        return mode + clip([(DIM, model)], max(width - width_of(mode + figures), 3)) + figures


def draw_greeting(folder: Path, width: int) -> list[Line]:
    shown = Path("~", folder.relative_to(Path.home())) if folder.is_relative_to(Path.home()) else folder
    title = wrap([(f"{BOLD} {ACCENT}", "deep"), (DIM, f" {__version__} · {one_line(str(shown))}")], width)
    return [*title, *wrap([(DIM, "/help · shift+tab changes the mode · esc esc undoes a turn")], width)]
