"""Who has worked in this conversation, and what each one and each request cost."""

from typing import TYPE_CHECKING

from textual import on
from textual.app import ComposeResult
from textual.containers import Container

from deepcli.features.subagents.records import SubagentRun, subagent_runs
from deepcli.ledger import Charge, Totals, totals_by
from deepcli.text import counted, dollars, shorten
from deepcli.ui.repl.lines import (
    ACCENT,
    BAD,
    BOLD,
    DIM,
    GOOD,
    WARNING,
    Line,
    duration,
    one_line,
    paragraph,
    width_of,
)
from deepcli.ui.repl.markdown import render_markdown
from deepcli.ui.screens.chart import bar, columns
from deepcli.ui.screens.widgets import Menu, Note, Pager, View, key_help
from deepcli.undo.nodes import lineage

if TYPE_CHECKING:
    from deepcli.deps import DeepAgentDeps

_MARKS = {"running": (WARNING, "● "), "done": (GOOD, "✓ "), "failed": (BAD, "✗ ")}
_CHART_HEIGHT, _BAR_WIDTH = 5, 8


class AgentsView(View[None]):
    """It follows a turn that is running. Where a price is unknown, the charts show tokens."""

    CSS = View.CSS + f"#chart {{ height: {_CHART_HEIGHT + 2}; overflow-y: hidden; }} #left {{ width: 48%; }}"

    def __init__(self, deps: "DeepAgentDeps", available: str) -> None:
        super().__init__()
        self._deps, self._available = deps, available
        self._runs: list[SubagentRun] = []
        self._shown = 0
        self._list, self._details, self._chart, self._total = Menu("Agents", "left"), Pager(), Pager(), Note()
        self._chart.id, self._chart.can_focus = "chart", False

    def compose(self) -> ComposeResult:
        yield Container(self._list, self._details, id="panes")
        yield self._chart
        yield self._total
        yield key_help({"↑↓": "agent", "pgup pgdn": "scroll", "esc": "leave"})

    def on_mount(self) -> None:
        self.reload()
        self.set_interval(1, self.reload)

    def reload(self) -> None:
        runs = subagent_runs(self._deps)
        started = {run.agent: run.started for run in runs}
        self._runs = sorted(runs, key=lambda run: [started.get(path, 0) for path in reversed([*lineage(run.agent)])])
        total, spent = self._deps.ledger.total(), totals_by(lambda charge: charge.agent, self._deps.ledger.charges)
        names: list[Line] = [[("", "main")]]
        names += [
            [("", "  " * (run.depth - 1)), _MARKS.get(run.status, (DIM, "- ")), ("", run.name)] for run in self._runs
        ]
        widest = max(map(width_of, names))
        rows: list[Line] = []
        for agent, name in zip(["", *(run.agent for run in self._runs)], names, strict=True):
            own = spent.get(agent, Totals())
            share = self._amount(own) / (self._amount(total) or 1)
            cost = f"{'':{widest - width_of(name)}} {dollars(own.microcents):>7} "
            rows.append([*name, ("", cost), (ACCENT, bar(share, _BAR_WIDTH))])
        self._list.fill([*rows, [(DIM, "Available subagents")]])
        self._total.show([[(BOLD, f"Total {dollars(total.microcents)}  "), (DIM, _usage(total))]])

    @on(Menu.OptionHighlighted)
    def _chosen(self, event: Menu.OptionHighlighted) -> None:
        at, moved = event.option_index, event.option_index != self._shown
        self._shown = at
        if at > len(self._runs):
            self._details.show("Available", lambda width: render_markdown(self._available, width), from_top=moved)
            self._draw_chart(None)
            return
        run = self._runs[at - 1] if at else None
        agent = run.agent if run else ""
        charges = [charge for charge in self._deps.ledger.charges if charge.agent == agent]
        self._details.show(one_line(agent) or "main", lambda width: _details(run, charges, width), from_top=moved)
        self._draw_chart(agent)

    def _draw_chart(self, agent: str | None) -> None:
        values = [(self._amount(Totals.of([charge])), charge.agent == agent) for charge in self._deps.ledger.charges]
        if self._deps.ledger.total().microcents:
            title, label = "Cost of each request", _as_dollars
        else:
            title, label = "Tokens of each request", "{:,.0f}".format
        self._chart.show(title, lambda width: columns(values, width, _CHART_HEIGHT, label))

    def _amount(self, totals: Totals) -> float:
        priced = self._deps.ledger.total().microcents
        return float(totals.dollars) if priced else totals.input_tokens + totals.output_tokens


def _details(run: SubagentRun | None, charges: list[Charge], width: int) -> list[Line]:
    lines: list[Line] = paragraph(f"{run.status}, {duration(run.seconds)}", width, BOLD) if run else []
    for model, totals in totals_by(lambda charge: charge.model, charges).items():
        lines += paragraph(f"{dollars(totals.microcents)}  {model}", width) + paragraph(_usage(totals), width, DIM)
    if run:
        lines += [[], [(BOLD, "Task")], *paragraph(shorten(run.description, 4000), width)]
    if run and run.result:
        lines += [[], [(BOLD, "Result")], *render_markdown(shorten(run.result, 20_000), width)]
    return lines or paragraph("No request yet.", width, DIM)


def _usage(totals: Totals) -> str:
    tokens = f"{totals.input_tokens:,} in ({totals.cache_read_tokens:,} cached), {totals.output_tokens:,} out"
    return f"{counted(totals.requests, 'request')}, {tokens}"


def _as_dollars(amount: float) -> str:
    return dollars(round(amount * 1e6))
