"""A tool call: one line while it runs, which grows into its result."""

import re
import time
from dataclasses import dataclass, field

from deepcli.events import FileEdited, ToolEnded, ToolStarted
from deepcli.text import plain
from deepcli.ui.repl.draw.diffs import draw_diff, line_counts
from deepcli.ui.repl.lines import (
    ACCENT,
    BAD,
    BOLD,
    DIM,
    GOOD,
    Line,
    clip,
    counted,
    duration,
    one_line,
    paragraph,
    width_of,
    wrap,
)

_VERBS = {
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "ls": "List",
    "glob": "Find",
    "grep": "Search",
    "execute": "Run",
    "task": "Delegate",
    "load_skill": "Skill",
    "remember": "Remember",
    "write_todos": "Todos",
    "exit_plan_mode": "Plan",
    "ask_user": "Ask",
}
_ONLY_COUNTED = {"read_file", "ls", "glob", "grep", "load_skill"}
_EXIT_CODE = re.compile(r"\[exit code (-?\d+)]\s*\Z")
_GUTTER: Line = [(DIM, "  │ ")]
_OUTPUT_ROWS, _DIFF_ROWS, _TITLE_ROWS = 5, 30, 3
_OUTPUT_KEPT = 200_000


def verb_for(tool: str) -> str:
    return _VERBS.get(tool) or one_line(tool)


@dataclass
class Call:
    start: ToolStarted
    end: ToolEnded | None = None
    output: str = ""
    edits: list[FileEdited] = field(default_factory=list[FileEdited])
    reviewed: bool = False
    """Its diff is in the scrollback already, from an approval."""
    began: float = field(default_factory=time.monotonic)
    took: float = 0

    def add_output(self, text: str) -> None:
        self.output = (self.output + text)[-_OUTPUT_KEPT:]

    def title(self) -> Line:
        return [(BOLD, verb_for(self.start.tool)), ("", f" {one_line(self.start.subject[:1_000])}".rstrip())]

    def running(self, width: int) -> list[Line]:
        elapsed = _elapsed(time.monotonic() - self.began)
        head = clip([(ACCENT, "○ "), *self.title()], width - width_of(elapsed)) + elapsed
        return [head, *_quoted(_output_lines(self.output[-4_000:])[-_OUTPUT_ROWS:], width)]

    def summary(self, width: int) -> tuple[list[Line], bool]:
        """The call in brief, and whether that leaves anything out."""
        lines = _output_lines(self._result)
        note: Line = []
        if self.end and not self.end.ok:
            rows = paragraph("\n".join(lines[: _OUTPUT_ROWS + 1])[:2_000], width, BAD, [("", "  ")])
            body, hidden = rows[:_OUTPUT_ROWS], max(len(lines), len(rows)) - _OUTPUT_ROWS
        elif self.edits:
            note = [("", "  "), *line_counts(sum(e.added for e in self.edits), sum(e.removed for e in self.edits))]
            sources = [] if self.reviewed else "".join(edit.diff for edit in self.edits).split("\n")
            rows = (
                draw_diff("\n".join(source[:2_000] for source in sources[: _DIFF_ROWS + 2]), width) if sources else []
            )
            body, hidden = rows[:_DIFF_ROWS], max(len(sources) - 2, len(rows)) - _DIFF_ROWS
        elif self.start.tool in _ONLY_COUNTED and len(lines) > 1:
            return self._head([(DIM, f"  {counted(len(lines), 'line')}")], width)[:_TITLE_ROWS], True
        else:
            return self._with_output(lines, width)
        return [*self._head(note, width)[:_TITLE_ROWS], *body, *_more(hidden)], hidden > 0

    def in_full(self, width: int) -> list[Line]:
        head = self._head([], width)
        if self.edits:
            return head + [line for edit in self.edits for line in draw_diff(edit.diff, width)]
        return head + [[("", line)] for line in _output_lines(self._result)]

    @property
    def _result(self) -> str:
        return self.end.result if self.end else self.output

    def _with_output(self, lines: list[str], width: int) -> tuple[list[Line], bool]:
        """A command's last lines say the most, and any other tool's first."""
        hidden, head = len(lines) - _OUTPUT_ROWS, self._head([], width)[:_TITLE_ROWS]
        if self.start.tool == "execute":
            body = _more(hidden) + _quoted(lines[-_OUTPUT_ROWS:], width)
        else:
            body = _quoted(lines[:_OUTPUT_ROWS], width) + _more(hidden)
        return head + body, hidden > 0 or any(line[-1] == (DIM, "…") for line in body)

    def _head(self, note: Line, width: int) -> list[Line]:
        failed = not self.end or not self.end.ok or _EXIT_CODE.search(self.end.result[-40:])
        by: Line = [(DIM, f"  by {one_line(self.start.agent)}")] if self.start.agent else []
        mark: Line = [(BAD, "✗ ") if failed else (GOOD, "● ")]
        return wrap([*self.title(), *note, *by, *_elapsed(self.took)], width, mark)


def _elapsed(seconds: float) -> Line:
    return [(DIM, f"  {duration(seconds)}")] if seconds >= 2 else []


def _output_lines(output: str) -> list[str]:
    """As a terminal would leave them: a progress bar that redraws itself keeps only its last state."""
    lines = output.rstrip().lstrip("\n").split("\n") if output.strip() else []
    return [plain(line.rstrip("\r").rpartition("\r")[2]) for line in lines]


def _quoted(lines: list[str], width: int) -> list[Line]:
    return [clip([*_GUTTER, (DIM, line[: 4 * width].expandtabs(4))], width) for line in lines]


def _more(hidden: int) -> list[Line]:
    return [[(DIM, f"  … {counted(hidden, 'more line')} (ctrl+o)")]] if hidden > 0 else []
