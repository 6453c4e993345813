"""The lines about the session as a whole: the greeting, the status under the prompt, and the end of a turn."""

import time
from dataclasses import dataclass
from pathlib import Path

from deepcli import __version__
from deepcli.events import Mode, Result
from deepcli.text import dollars
from deepcli.ui.repl.draw.diffs import line_counts
from deepcli.ui.repl.lines import (
    ACCENT,
    BAD,
    BOLD,
    DIM,
    GOOD,
    SPECIAL,
    WARNING,
    Line,
    clip,
    counted,
    duration,
    one_line,
    paragraph,
    width_of,
    wrap,
)

_MODE_STYLES = {"plan": SPECIAL, "ask": GOOD, "edit": ACCENT, "auto": WARNING}
_DOT = (DIM, " · ")


@dataclass
class Status:
    mode: Mode
    model: str
    microcents: int | None = 0
    context: float = 0
    """The share of the model's window that is in use."""
    began: float | None = None
    """When the work in hand began, if there is any."""
    took: float = 0

    def begin(self) -> None:
        self.began = time.monotonic()

    def end(self) -> None:
        self.took, self.began = self.elapsed, None

    @property
    def elapsed(self) -> float:
        return self.took if self.began is None else time.monotonic() - self.began

    def draw(self, width: int) -> Line:
        """A narrow terminal loses the words first, then the end of the model's name, and never a figure."""
        model = one_line(self.model).split(":", 1)[-1]
        roomy = width >= len(model) + 54
        mode: Line = [("", "  "), (_MODE_STYLES[self.mode], self.mode + " mode" * roomy), _DOT]
        context = (WARNING if self.context >= 0.8 else DIM, f"{self.context:.0%}" + " context" * roomy)
        figures = [_DOT, (DIM, dollars(self.microcents)), _DOT, context, _DOT, (DIM, duration(self.elapsed))]
        return mode + clip([(DIM, model)], max(width - width_of(mode + figures), 3)) + figures


def draw_greeting(folder: Path, width: int) -> list[Line]:
    shown = Path("~", folder.relative_to(Path.home())) if folder.is_relative_to(Path.home()) else folder
    return wrap([(f"{BOLD} {ACCENT}", "deep"), (DIM, f" {__version__} · {one_line(str(shown))}")], width)


def draw_ending(result: Result, width: int) -> list[Line]:
    word = {0: "Done", 3: "Stopped", 4: "Done", 130: "Interrupted"}.get(result.exit_code, "Failed")
    style, mark = {"Done": (GOOD, "✓ "), "Failed": (BAD, "✗ ")}.get(word, (WARNING, "■ "))
    line: Line = [(DIM if word == "Done" else style, word)]
    if result.files_changed:
        files = counted(len(result.files_changed), "file")
        line += [_DOT, (DIM, f"{files} changed "), *line_counts(result.lines_added, result.lines_removed)]
    if (check := result.last_check) and check.exit_code is not None:
        line += [_DOT, (BAD, "check failed") if check.exit_code else (DIM, "check passed")]
    seconds = result.duration_ms / 1000
    line += [_DOT, (DIM, dollars(result.cost_microcents)), _DOT]
    line.append((DIM, f"{seconds:.1f}s" if seconds < 10 else duration(seconds)))
    why = paragraph(result.result, width, "", [("", "  ")]) if word in ("Stopped", "Failed") else []
    return wrap(line, width, [(style, mark)]) + why
