"""The todo list. A long one shows the part around the current item."""

from deepcli.events import Todo
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, GOOD, Line, clip, one_line
from deepcli.ui.repl.markdown.inline import inline

_LOOKS = {"completed": (GOOD, "✓", DIM), "in_progress": (ACCENT, "▸", BOLD), "pending": (DIM, "○", "")}


def draw_todos(todos: list[Todo], width: int, most: int = 8) -> list[Line]:
    current = next((n for n, todo in enumerate(todos) if todo.status != "completed"), len(todos))
    start = max(min(current - 1, len(todos) - most), 0)
    lines: list[Line] = []
    for todo in todos[start : start + most]:
        colour, mark, style = _LOOKS[todo.status]
        lines.append(clip([(colour, f"  {mark} "), *inline(one_line(todo.content), style)], width))
    if len(todos) > most:
        done = sum(todo.status == "completed" for todo in todos)
        lines.append([(DIM, f"    {done} of {len(todos)} done")])
    return lines
