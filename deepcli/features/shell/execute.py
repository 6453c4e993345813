"""The `execute` tool."""

import asyncio
from dataclasses import dataclass

from pydantic.json_schema import SkipJsonSchema
from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import AbstractCapability

from deepcli.backends.shell import Completed, LocalShell, Shell
from deepcli.deps import DeepAgentDeps
from deepcli.effects import clearance, declares
from deepcli.events import ToolOutput
from deepcli.features.shell.jobs import Job, JobTable
from deepcli.features.shell.report import ending, readable

Context = RunContext[DeepAgentDeps]
DEFAULT_TIMEOUT = 120
MAX_COMMAND_BYTES = 128 * 1024 - 1
"""What Linux takes in one argument."""
START_UP_SECONDS = 1.0
"""How long a background command is watched, so that a failure to start shows at once."""
LIVE_SECONDS, LIVE_CHARS = 0.05, 4000


async def execute(
    ctx: Context,
    command: str,
    timeout: float | SkipJsonSchema[None] = None,
    background: bool = False,
    unsandboxed: bool = False,
) -> str:
    """Run bash, with no stdin; cd does not carry over. timeout: seconds, 120 by default. background: for servers. \
unsandboxed: asks the user, for the network, git writes or writes outside the project."""
    shell = ctx.deps.backend.shell
    assert shell
    if timeout is not None and not timeout > 0:
        raise ToolFailed("timeout must be a positive number of seconds.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolFailed(f"A command may have {MAX_COMMAND_BYTES:,} bytes. Put long text in a file, with write_file.")
    job = Job(command, ctx.deps.agent, timeout)
    if background:
        return await _start(ctx, shell, job)
    timeout = timeout or DEFAULT_TIMEOUT
    live = _Live(ctx, job)
    try:
        done = await shell.run(command, timeout=timeout, confinement=clearance.get().confinement, on_output=live.add)
    finally:
        live.end()
    notes = ending(done, timeout)
    if done.left_running:
        job.task = done.left_running
        notes.insert(0, f"[It left processes running, as {ctx.deps.shared.get(JobTable).enter(job)}.]")
    return "\n".join(filter(None, [readable(done.output), *notes])) or "[no output]"


async def _start(ctx: Context, shell: Shell, job: Job) -> str:
    async def run() -> Completed:
        confinement = clearance.get().confinement
        done = await shell.run(job.command, timeout=job.timeout, confinement=confinement, on_output=job.add_output)
        if done.left_running:
            await done.left_running
        return done

    job.task = asyncio.create_task(run())
    try:
        await asyncio.wait([job.task], timeout=START_UP_SECONDS)
    except asyncio.CancelledError:
        job.task.cancel()
        raise
    if job.task.done():
        return job.news()
    return f"{job.take_output()}\n[Running as {ctx.deps.shared.get(JobTable).enter(job)}.]".lstrip("\n")


class _Live:
    """Output for the screen, at a rate that it can draw. What comes after the call has ended is the job's."""

    def __init__(self, ctx: Context, job: Job) -> None:
        self._deps, self._call_id, self._job = ctx.deps, ctx.tool_call_id or "", job
        self._loop = asyncio.get_running_loop()
        self._pending = ""
        self._timer: asyncio.TimerHandle | None = None
        self._ended = False

    def add(self, text: str) -> None:
        if self._ended:
            self._job.add_output(text)
        else:
            self._pending = (self._pending + text)[-LIVE_CHARS:]
            self._timer = self._timer or self._loop.call_later(LIVE_SECONDS, self._flush)

    def end(self) -> None:
        self._ended = True
        if self._timer:
            self._timer.cancel()
            self._flush()

    def _flush(self) -> None:
        text, self._pending, self._timer = self._pending, "", None
        self._deps.emit(ToolOutput(self._call_id, text))


async def _if_there_is_a_shell(ctx: Context, tool: ToolDefinition) -> ToolDefinition | None:
    return tool if ctx.deps.backend.shell else None


@dataclass
class Commands(AbstractCapability[DeepAgentDeps]):
    """The `execute` tool. Add `Jobs()` beside it, for what runs in the background."""

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        tool = Tool(execute, metadata=declares("command", "command"), prepare=_if_there_is_a_shell, sequential=True)
        return FunctionToolset([tool])

    async def before_run(self, ctx: Context) -> None:
        if isinstance(shell := ctx.deps.backend.shell, LocalShell):
            shell.warm_up()

    def get_state(self, ctx: Context) -> dict[str, str] | None:
        table = ctx.deps.shared.find(JobTable)
        jobs = table.jobs.items() if table else ()
        own = ((number, job) for number, job in jobs if job.agent == ctx.deps.agent)
        return {f"job_{number}": job.status for number, job in own if job.task.done() and not job.task.cancelled()}
