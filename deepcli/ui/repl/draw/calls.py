"""A tool call: one line while it runs, which grows into its result."""

import re
import time
from dataclasses import dataclass, field

from deepcli.events import FileEdited, ToolEnded, ToolStarted
from deepcli.text import counted, plain
from deepcli.ui.repl.draw.diffs import draw_diff, line_counts
from deepcli.ui.repl.lines import (
    ACCENT,
    BAD,
    BOLD,
    DIM,
    GOOD,
    Line,
    clip,
    duration,
    one_line,
    paragraph,
    restyled,
    text_of,
    width_of,
    wrap,
)
from deepcli.ui.repl.markdown import render_markdown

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
    "load_tools": "Load",
    "remember": "Remember",
    "write_todos": "Todos",
    "exit_plan_mode": "Plan",
    "ask_user": "Ask",
}
_ONLY_COUNTED = {"ls": "item", "glob": "file"} | dict.fromkeys(
    ["read_file", "grep", "load_skill", "load_tools"], "line"
)
_NO_OUTPUT = "[no output]"
_EXIT_CODE = re.compile(r"\[exit code (-?\d+)]\s*\Z")
_GUTTER: Line = [(DIM, "  │ ")]
_OUTPUT_ROWS, _REPORT_ROWS, _TITLE_ROWS = 5, 3, 3
_DIFF_ROWS, _NEW_FILE_ROWS = 30, 10
_OWN_OUTPUT_ROWS = 200
_OUTPUT_KEPT = 200_000


def verb_for(tool: str) -> str:
    return _VERBS.get(tool) or one_line(tool)


@dataclass
class Call:
    start: ToolStarted
    by_user: bool = False
    """A `!command`, whose output the user ran it to see."""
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
        subject = one_line(self.start.subject[:1_000].strip().replace("\n", " ↵ "))
        return [(BOLD, verb_for(self.start.tool)), ("", f" {subject}".rstrip())]

    def running(self, width: int) -> list[Line]:
        elapsed = _elapsed(time.monotonic() - self.began)
        head = clip([(ACCENT, "○ "), *self.title()], width - width_of(elapsed)) + elapsed
        return [head, *_quoted(_output_lines(self.output[-4_000:])[-_OUTPUT_ROWS:], width)]

    def summary(self, width: int) -> tuple[list[Line], bool]:
        """The call in brief, and whether that leaves anything out."""
        lines = _output_lines(self._result)
        if self.by_user and lines:
            hidden = len(lines) - _OWN_OUTPUT_ROWS
            return _more(hidden) + [[("", line)] for line in lines[-_OWN_OUTPUT_ROWS:]], hidden > 0
        note, body = self._outcome(lines, width)
        head = self._head(note, width)
        only_counted = not body and not self.edits and len(lines) > 1
        cut_short = only_counted or len(head) > _TITLE_ROWS or any("…" in text_of(line) for line in body)
        return head[:_TITLE_ROWS] + body, cut_short

    def in_full(self, width: int) -> list[Line]:
        head = self._head([], width)
        if self.edits:
            return head + draw_diff(self._diff, width)
        if self.start.tool == "task":
            return head + render_markdown(self._result, width)
        return head + [[("", line)] for line in _output_lines(self._result)]

    def _outcome(self, lines: list[str], width: int) -> tuple[Line, list[Line]]:
        """What follows the title on its line, and what goes under it."""
        tool = self.start.tool
        if self.end and not self.end.ok and not self.output:
            rows = paragraph("\n".join(lines[:_OUTPUT_ROWS])[:2_000], width, BAD, [("", "  ")])
            return [], _first(rows, _OUTPUT_ROWS, len(lines[_OUTPUT_ROWS:]))
        if self.edits:
            counts = line_counts(sum(edit.added for edit in self.edits), sum(edit.removed for edit in self.edits))
            return [("", "  "), *counts], [] if self.reviewed else self._diff_in_brief(width)
        if tool in _ONLY_COUNTED and lines:
            brief = counted(len(lines), _ONLY_COUNTED[tool]) if lines[1:] else one_line(lines[0][:200])
            return clip([(DIM, f"  {brief}")], width // 2), []
        if tool == "execute":  # a command's last lines say the most, and any other tool's first
            said = [line for line in lines if line != _NO_OUTPUT and not _EXIT_CODE.match(line)]
            note: Line = [(BAD, f"  exit code {self._exit_code}")] if self._exit_code else []
            return note, _more(len(said) - _OUTPUT_ROWS) + _quoted(said[-_OUTPUT_ROWS:], width)
        if tool == "task":
            drawn = render_markdown(self._result[:20_000], width - width_of(_GUTTER))
            rows = [clip([*_GUTTER, *restyled(line, DIM)], width) for line in drawn if line]
            return [(DIM, f"  {one_line(str(self.start.args.get('subagent_type', '')))}")], _first(rows, _REPORT_ROWS)
        return [], _quoted(lines[:_OUTPUT_ROWS], width) + _more(len(lines) - _OUTPUT_ROWS)

    @property
    def _result(self) -> str:
        """A command that was stopped keeps the output that it had given."""
        if self.end and (self.end.ok or self._exit_code):
            return self.end.result
        return f"{self.output.rstrip()}\n{self.end.result if self.end else ''}"

    @property
    def _exit_code(self) -> int:
        found = self.end and self.start.tool == "execute" and _EXIT_CODE.search(self.end.result[-40:])
        return int(found[1]) if found else 0

    @property
    def _diff(self) -> str:
        return "\n".join(edit.diff.removesuffix("\n") for edit in self.edits)

    def _diff_in_brief(self, width: int) -> list[Line]:
        sources = self._diff.split("\n")
        most = _NEW_FILE_ROWS if sources[0].startswith("@@ -0,0 ") else _DIFF_ROWS
        start = "\n".join(source[:2_000] for source in sources[: most + 1])
        return _first(draw_diff(start, width), most, len(sources[most + 1 :]))

    def _head(self, note: Line, width: int) -> list[Line]:
        failed = not self.end or not self.end.ok or self._exit_code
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


def _first(rows: list[Line], most: int, not_drawn: int = 0) -> list[Line]:
    return rows[:most] + _more(len(rows[most:]) + not_drawn)


def _more(hidden: int) -> list[Line]:
    return [[(DIM, f"  … {counted(hidden, 'more line')} (ctrl+o)")]] if hidden > 0 else []
