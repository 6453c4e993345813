"""The subagents at work, as a tree, each with what it is doing now."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from deepcli.text import counted
from deepcli.ui.repl.lines import ACCENT, BOLD, DIM, Line, clip, duration, one_line

_MOST_ROWS = 10


@dataclass
class Subagent:
    description: str
    calls: int = 0
    latest: Line = field(default_factory=Line)
    began: float = field(default_factory=time.monotonic)


def draw_tree(agents: dict[str, Subagent], width: int) -> list[Line]:
    """`agents` are by path. One whose parent has ended hangs from the root. Many get one row each, not two."""
    roomy = 2 * len(agents) <= _MOST_ROWS

    def parent_of(path: str) -> str:
        parent = path.rpartition("/")[0]
        return parent if parent in agents else ""

    def branches(parent: str, margin: str) -> Iterator[Line]:
        children = [path for path in agents if parent_of(path) == parent]
        for path in children:
            agent = agents[path]
            fork, below = ("└ ", "  ") if path == children[-1] else ("├ ", "│ ")
            name, progress = one_line(path.rpartition("/")[2]), duration(time.monotonic() - agent.began)
            title: Line = [(DIM, margin + fork), (ACCENT, name), ("", f" {one_line(agent.description[:500])}")]
            state: Line = [(DIM, f"  {progress} · {counted(agent.calls, 'call')}"), *_doing(agent)]
            yield from [title, [(DIM, margin + below), *state]] if roomy else [clip(title, width // 2) + state]
            yield from branches(path, margin + below)

    head: Line = [(ACCENT, "○ "), (BOLD, counted(len(agents), "subagent"))]
    rows = [clip(line, width) for line in islice(branches("", "  "), _MOST_ROWS)]
    others: list[Line] = [[(DIM, f"  … {len(agents) - _MOST_ROWS} more")]] if len(agents) > _MOST_ROWS else []
    return [head, *rows, *others] if agents else []


def _doing(agent: Subagent) -> Line:
    return [(DIM, " · "), *((DIM, text) for _, text in agent.latest)] if agent.latest else []
