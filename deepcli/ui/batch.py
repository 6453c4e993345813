"""What `deep batch` and `deep worker` show: results on standard output, and all else on standard error."""

import asyncio
import json
import os
import signal
import sys
from collections import Counter
from collections.abc import Coroutine, Generator
from contextlib import contextmanager
from typing import Any

from deepcli import events
from deepcli.fleet.store import Line
from deepcli.fleet.tasks import Task
from deepcli.text import dollars, plain
from deepcli.ui.headless import OutputFormat

_STATES = {0: "done", 3: "stopped", 4: "done with refused calls"}


class BatchPrinter:
    def __init__(self, format: OutputFormat) -> None:
        self.format = format
        self.lines: dict[str, Line] = {}
        self._said: set[str] = set()
        self._states: Counter[str] = Counter()
        self._cost: int | None = 0
        self._redraw = lambda: None

    @property
    def exit_code(self) -> int:
        """The gravest of the tasks'."""
        return min((line["exit_code"] for line in self.lines.values() if line["exit_code"]), default=0)

    @property
    def summary(self) -> str:
        return ", ".join([*(f"{count} {state}" for state, count in self._states.items()), dollars(self._cost)])

    def event(self, task: Task, event: events.Event) -> None:
        if self.format == "stream-json" and not isinstance(event, events.Result):
            _print(json.dumps({"id": task.id, **event.to_json()}, default=str))
        match event:
            case events.Notice(text, "warning"):
                self.warn(text)
            case events.Denied(tool, subject, _, str(flag)):
                self.warn(f"{task.id}: refused {tool}({subject}). To allow it: {flag}")
            case events.Retrying(reason):
                self.warn(f"{reason}. Requests are tried again.")
            case _:
                pass

    def result(self, line: Line) -> None:
        self.lines[line["id"]] = line
        self._states[state := _STATES.get(line["exit_code"], "failed")] += 1
        cost = line["cost_microcents"]
        self._cost = None if cost is None or self._cost is None else self._cost + cost
        if self.format == "text":
            outcome = line["result"] if line["is_error"] else line["patch"] or "no change"
            _print(" ".join(plain(f"{line['id']}: {state}, {dollars(cost)}: {outcome}").splitlines()))
        else:
            _print(json.dumps(line))
            if line["is_error"]:
                self.warn(line["result"])
        self._redraw()

    def warn(self, text: str) -> None:
        """Once, however many tasks run into it."""
        if text not in self._said:
            self._said.add(text)
            print(f"deep: {plain(text)}", file=sys.stderr)

    @contextmanager
    def bar(self, total: int) -> Generator[None]:
        from rich import progress
        from rich.console import Console

        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn(compact=True)
        with progress.Progress(
            *columns,
            "{task.description}",
            console=Console(stderr=True, soft_wrap=True),
            disable=not sys.stderr.isatty(),
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=4,
            transient=True,
        ) as bar:
            row = bar.add_task(self.summary, total=total, completed=len(self.lines))
            self._redraw = lambda: bar.update(row, completed=len(self.lines), description=self.summary)
            yield


def until_signalled(work: Coroutine[Any, Any, int]) -> int:
    """The exit code of `work`, which a signal cancels, so that it can put things away."""

    async def listening() -> int:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        return 130 if task.cancelled() else task.result()

    return asyncio.run(listening())


def _print(text: str) -> None:
    try:
        print(text.encode(encoding := sys.stdout.encoding or "utf-8", "replace").decode(encoding), flush=True)
    except BrokenPipeError:  # as with `| head`: the work goes on, unread
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
