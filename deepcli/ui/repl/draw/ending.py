"""The line that ends a turn."""

from deepcli.events import Result
from deepcli.text import counted, dollars
from deepcli.ui.repl.draw.diffs import line_counts
from deepcli.ui.repl.lines import BAD, DIM, DOT, GOOD, WARNING, Line, duration, paragraph, wrap


def draw_ending(result: Result, width: int) -> list[Line]:
    word = {0: "Done", 3: "Stopped", 4: "Done", 130: "Interrupted"}.get(result.exit_code, "Failed")
    style, mark = {"Done": (GOOD, "✓ "), "Failed": (BAD, "✗ ")}.get(word, (WARNING, "■ "))
    line: Line = [(DIM if word == "Done" else style, word)]
    if result.files_changed:
        files = counted(len(result.files_changed), "file")
        line += [DOT, (DIM, f"{files} changed "), *line_counts(result.lines_added, result.lines_removed)]
    if (check := result.last_check) and check.exit_code is not None:
        line += [DOT, (BAD, "check failed") if check.exit_code else (DIM, "check passed")]
    seconds = result.duration_ms / 1000
    line += [DOT, (DIM, dollars(result.cost_microcents)), DOT]
    line.append((DIM, f"{seconds:.1f}s" if seconds < 10 else duration(seconds)))
    why = paragraph(result.result, width, "", [("", "  ")]) if word in ("Stopped", "Failed") else []
    return wrap(line, width, [(style, mark)]) + why
