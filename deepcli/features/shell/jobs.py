"""Commands that go on after their call has returned."""

import asyncio
from dataclasses import dataclass, field

from pydantic_ai import RunContext, Tool, ToolFailed
from pydantic_ai.capabilities import Capability

from deepcli.backends.shell import Completed, Excerpt
from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.features.shell.report import ending, readable

Context = RunContext[DeepAgentDeps]
MAX_WAIT_SECONDS = 600


@dataclass
class Job:
    command: str
    agent: str
    timeout: float | None = None
    task: asyncio.Task[Completed | None] = field(init=False)
    _unread: Excerpt = field(default_factory=Excerpt)

    def add_output(self, text: str) -> None:
        self._unread.add(text)

    def take_output(self) -> str:
        output, self._unread = self._unread, Excerpt()
        return readable(str(output))

    @property
    def status(self) -> str:
        if not self.task.done():
            return "[running]"
        if self.task.cancelled():
            return "[stopped]"
        if error := self.task.exception():
            return f"[failed to start: {error}]"
        done = self.task.result()
        return "\n".join(ending(done, self.timeout) if done else []) or "[finished]"

    def news(self) -> str:
        return f"{self.take_output()}\n{self.status}".lstrip("\n")


@dataclass
class JobTable:
    jobs: dict[int, Job] = field(default_factory=dict[int, Job])

    def enter(self, job: Job) -> str:
        """Give `job` a number, and say how to use it."""
        self.jobs[number := len(self.jobs) + 1] = job
        return f"job {number}. To read or stop it, get the `jobs` tools from load_tools; `kill` may not reach it"

    def find(self, number: int) -> Job:
        if number not in self.jobs:
            known = "; ".join(f"{number}: {job.command[:60]}" for number, job in self.jobs.items()) or "none"
            raise ToolFailed(f"There is no job {number}. Jobs end when deep exits. Known jobs: {known}.")
        return self.jobs[number]


async def job_output(ctx: Context, job: int, wait: float = 0) -> str:
    """A background job's new output and its state, after waiting up to `wait` seconds for it to end."""
    found = ctx.deps.shared.get(JobTable).find(job)
    await asyncio.wait([found.task], timeout=min(wait, MAX_WAIT_SECONDS))
    return found.news()


async def stop_job(ctx: Context, job: int) -> str:
    """End a background job and all its processes."""
    found = ctx.deps.shared.get(JobTable).find(job)
    found.task.cancel()
    await asyncio.wait([found.task])
    return found.news()


class Jobs(Capability[DeepAgentDeps]):
    """The tools that read and stop background commands. They load on demand."""

    def __init__(self) -> None:
        tools = [Tool(tool, metadata=declares("none", "job")) for tool in (job_output, stop_job)]
        super().__init__(id="jobs", description="read, stop background commands", defer_loading=True, tools=tools)
