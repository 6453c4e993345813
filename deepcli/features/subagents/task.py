"""One subagent at work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic_ai import AgentRunResult, ToolFailed
from pydantic_ai.messages import ModelMessage
from pydantic_core import to_json

from deepcli.deps import DeepAgentDeps
from deepcli.errors import Stopped
from deepcli.events import Event, SubagentEnded, SubagentStarted, ToolStarted
from deepcli.features.subagents.config import SubAgentConfig
from deepcli.features.subagents.desk import Desk, Letter
from deepcli.features.subagents.records import Status, SubagentRun, Unfinished
from deepcli.text import shorten

MAX_PARALLEL = 20
"""Subagents of one parent that work at once. More wait for their turn."""
MAX_UNFINISHED = 100
"""Subagents of one conversation, at all depths, that work or wait. More are refused."""

Runner = Callable[[str, DeepAgentDeps, list[ModelMessage]], Awaitable[AgentRunResult[object]]]
"""Runs a subagent on a prompt, with its deps and its history."""


def as_text(output: object) -> str:
    """An agent's output: JSON if it is structured."""
    return output if isinstance(output, str) else to_json(output, fallback=str).decode()


@dataclass(eq=False)
class Task:
    name: str
    config: SubAgentConfig
    runner: Runner
    parent: DeepAgentDeps

    state: Literal["queued", "working", "asking", "idle"] = field(default="idle", init=False)
    run_id: str | None = field(default=None, init=False)
    """The parent's run, which this never outlives."""
    record: SubagentRun = field(init=False)
    started_in_background: bool = field(default=False, init=False)
    question: str = field(default="", init=False)
    questions_asked: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.deps = self.parent.for_subagent(self.name)
        self.deps.listeners = [self._watch, self.parent.emit]
        self.deps.own.get(Task, lambda: self)
        self.desk, self.parent_desk = Desk.of(self.deps), Desk.of(self.parent)
        self._history: list[ModelMessage] = []
        self._answer = ""
        self._last_call = ""

    @property
    def unfinished(self) -> bool:
        return self.state != "idle"

    @property
    def has_room(self) -> bool:
        return len(self.parent.shared.get(Unfinished)) < MAX_UNFINISHED

    def start(self, prompt: str, run_id: str | None, *, background: bool, call_id: str = "") -> None:
        """Set it to work. It remembers the tasks that it has finished before."""
        if not self.has_room:
            raise ToolFailed(f"{MAX_UNFINISHED} subagents are unfinished, which is the limit. Wait for some to end.")
        self.record = SubagentRun(self.deps.agent, prompt, call_id, background)
        self.record.store(self.parent)
        self.parent.shared.get(Unfinished).add(self.deps.agent)
        self.parent_desk.tasks[self.name] = self
        self.state, self.run_id, self.questions_asked = "queued", run_id, 0
        self._job = asyncio.create_task(self._work(prompt), name=self.deps.agent)
        self.deps.emit(SubagentStarted(prompt))

    def tell(self, text: str, run_id: str | None) -> None:
        """Words from the parent: the answer to its question, a change of course, or a further task."""
        if self.state == "asking":
            self.answer(text)
        elif self.unfinished:
            self.desk.post(Letter("parent", f"From your parent: {text}"))
        elif self.record.status == "done":
            self.start(text, run_id, background=True)
        else:
            raise ToolFailed(f"{self.name} cannot go on ({self.record.status}). Start a new subagent.")

    async def ask(self, question: str) -> str:
        """Wait for the parent's answer, and leave its place to another meanwhile."""
        self.state, self.question = "asking", question
        self.questions_asked += 1
        self.record.background = True  # Whatever waits for it now returns with the question.
        how = f'Answer with task(description=ANSWER, subagent_type="{self.name}").'
        self.parent_desk.post(Letter(self.name, f"{self.name} asks: {question}\n{how}", self.run_id))
        await self.parent_desk.until(lambda: self.state != "asking")
        await self._take_turn()
        return self._answer

    def answer(self, text: str) -> None:
        self.state, self._answer = "queued", text
        self.parent_desk.stir()

    def progress(self) -> str:
        if not self.unfinished:
            return f"{self.name}: {self.record.status}"
        detail = self.question if self.state == "asking" else self._last_call
        return f"{self.name}: {self.state}{f' ({shorten(detail, 200)})' if detail else ''}"

    async def outcome(self) -> str:
        """Wait for its answer or its next question, and take that as the result of the call that waits."""
        desk = self.parent_desk
        try:
            await desk.until(lambda: self.state in ("asking", "idle"))
        except asyncio.CancelledError:
            self._stop()
            raise
        text = desk.read(desk.unread(self.run_id, self.name)) or self.progress()
        if self.record.status == "failed":
            raise ToolFailed(text)
        return text

    def report(self) -> None:
        """Tell the parent how it ended. A cancelled call that waited for it says so itself."""
        if self.record.background or self.record.status != "cancelled":
            self.parent_desk.post(Letter.reporting(self.record, self.run_id))

    @staticmethod
    async def cancel(tasks: Iterable["Task"]) -> None:
        """End `tasks`, and wait until they and all that they started are gone."""
        await asyncio.sleep(0)  # A job that is cancelled before its first step would never record its end.
        if jobs := [task._stop() for task in tasks if task.unfinished]:
            await asyncio.wait(jobs)

    def _stop(self) -> asyncio.Task[None]:
        if not self._job.cancelling():  # A second cancellation would cut its clean-up short.
            self._job.cancel()
        return self._job

    def _watch(self, event: Event) -> None:
        if isinstance(event, ToolStarted):
            self._last_call = f"last call: {event.tool} {event.subject}"

    async def _take_turn(self) -> None:
        siblings = self.parent_desk.tasks.values()
        await self.parent_desk.until(lambda: sum(task.state == "working" for task in siblings) < MAX_PARALLEL)
        self.state = "working"

    async def _work(self, prompt: str) -> None:
        status: Status = "cancelled"
        text = ""
        try:
            await self._take_turn()
            while prompt:
                result = await self.runner(prompt, self.deps, self._history)
                self._history, text = result.all_messages(), as_text(result.output)
                prompt = self.desk.read(self.desk.unread(None))  # They came as it was ending.
            status = "done"
        except Exception as error:
            status, text = "failed", str(error) or type(error).__name__
            if isinstance(error, Stopped) and error.limit == "budget":
                self.parent_desk.out_of_budget = error
        finally:
            self._end(status, text)

    def _end(self, status: Status, text: str) -> None:
        self.state = "idle"
        self.record.status, self.record.result, self.record.ended = status, text, time.time()
        self.parent.shared.get(Unfinished).discard(self.deps.agent)
        self.parent_desk.stir()
        try:
            self.record.store(self.parent)
            self.deps.emit(SubagentEnded(status == "done"))
        finally:
            self.report()
