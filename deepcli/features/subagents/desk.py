"""An agent's desk: the subagents that it has started, and the letters that it has not read yet."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from deepcli.deps import DeepAgentDeps
from deepcli.errors import Stopped
from deepcli.features.subagents.records import SubagentRun, subagent_runs

if TYPE_CHECKING:
    from deepcli.features.subagents.task import Task


@dataclass(eq=False)
class Letter:
    sender: str
    text: str
    run_id: str | None = None
    """The run that it is for, since several may share one `deps`. With none, it is for whichever reads first."""
    outcome_of: SubagentRun | None = None
    urgent: bool = True
    """Whether it is worth a request of its own to an agent that is waiting."""

    @classmethod
    def reporting(cls, run: SubagentRun, run_id: str | None = None) -> Self:
        if run.status == "done":
            text = f"{run.name} finished:\n{run.result}" if run.background else run.result
        elif run.status == "failed":
            text = f"{run.name} failed: {run.result}"
        else:
            text = f"{run.name} was {run.status} before it finished. What it changed is still there."
        return cls(run.name, text, run_id, run)


class Desk:
    def __init__(self, deps: DeepAgentDeps) -> None:
        self._deps = deps
        self._waiters: list[asyncio.Future[None]] = []
        self._numbers: dict[str, int] = {}
        self.tasks: dict[str, Task] = {}
        self.out_of_budget: Stopped | None = None
        """What stopped a subagent, and stops this agent at its next request."""
        self.is_steered: Callable[[], bool] = lambda: False
        """Whether the user has said something that the agent has yet to get. It then stops waiting for subagents."""
        earlier = [run for run in subagent_runs(deps) if run.agent.rpartition("/")[0] == deps.agent]
        self._earlier_names = {(run.call_id, run.description): run.name for run in earlier if run.call_id}
        self._last_number = max((int(run.name.partition("#")[2] or 0) for run in earlier), default=0)
        self.letters = [Letter.reporting(run) for run in earlier if run.background and not run.heard]

    @classmethod
    def of(cls, deps: DeepAgentDeps) -> "Desk":
        return deps.own.get(Desk, lambda: cls(deps))

    def name_for(self, kind: str, description: str, call_id: str, siblings: Iterable[str]) -> str:
        """A name such as `explore#3`, which a replay of the same calls arrives at again.

        Numbers follow the order of `siblings`, the calls in the model's reply, and not the order in which they start.
        """
        if name := self._earlier_names.pop((call_id, description), None):
            return name
        if call_id not in self._numbers:
            for sibling in dict.fromkeys([*siblings, call_id]):
                self._last_number += 1
                self._numbers[sibling] = self._last_number
        return f"{kind}#{self._numbers.pop(call_id)}"

    def unfinished(self, run_id: str | None) -> list["Task"]:
        return [task for task in self.tasks.values() if task.unfinished and task.run_id == run_id]

    def wake(self, is_steered: Callable[[], bool]) -> None:
        self.is_steered = is_steered
        self.stir()

    def post(self, letter: Letter) -> None:
        self.letters.append(letter)
        self.stir()

    def unread(self, run_id: str | None, sender: str | None = None) -> list[Letter]:
        return [each for each in self.letters if each.run_id in (None, run_id) and sender in (None, each.sender)]

    def has_news(self, run_id: str | None) -> bool:
        """Whether waiting is over: there are urgent words, or no subagent can get any further by itself."""
        urgent = self.is_steered() or any(letter.urgent for letter in self.unread(run_id))
        return urgent or all(task.state == "asking" for task in self.unfinished(run_id))

    def read(self, letters: Iterable[Letter]) -> str:
        """Take `letters` off the desk, and return their text."""
        letters = list(letters)
        for letter in letters:
            self.letters.remove(letter)
            if (run := letter.outcome_of) and run.background:
                run.heard = True
                run.store(self._deps)
        return "\n\n".join(letter.text for letter in letters)

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for `condition`, which is tried again at each `stir`."""
        while not condition():
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            await waiter

    def stir(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
