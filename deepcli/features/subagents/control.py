"""Checking, steering and cancelling subagents. Results arrive by themselves, so these tools load on demand."""

import asyncio
from contextlib import suppress

from pydantic_ai import RunContext, ToolFailed
from pydantic_ai.capabilities import Capability

from deepcli.deps import DeepAgentDeps
from deepcli.features.subagents.child import talking_tools
from deepcli.features.subagents.desk import Desk
from deepcli.features.subagents.task import Task

Context = RunContext[DeepAgentDeps]


class TaskControl(Capability[DeepAgentDeps]):
    def __init__(self) -> None:
        super().__init__(
            id="tasks",
            description="check, steer, cancel async tasks",
            defer_loading=True,
            tools=talking_tools(check_tasks, wait_tasks, message_task, cancel_task),
        )


async def check_tasks(ctx: Context) -> str:
    """Say what each of your subagents is doing."""
    return "\n".join(task.progress() for task in Desk.of(ctx.deps).tasks.values()) or "You have started no subagent."


async def wait_tasks(ctx: Context, timeout: float = 600) -> str:
    """Wait, for at most `timeout` seconds, until a background subagent has a result or a question."""
    desk = Desk.of(ctx.deps)
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await desk.until(lambda: desk.has_news(ctx.run_id))
    return desk.read(desk.unread(ctx.run_id)) or await check_tasks(ctx)


async def message_task(ctx: Context, name: str, message: str) -> str:
    """Steer a subagent, answer its question, or give a finished one more to do."""
    _find(ctx, name).tell(message, ctx.run_id)
    return f"Sent to {name}."


async def cancel_task(ctx: Context, name: str) -> str:
    """End a subagent now."""
    desk, task = Desk.of(ctx.deps), _find(ctx, name)
    await Task.cancel([task])
    return desk.read(desk.unread(ctx.run_id, name)) or task.progress()


def _find(ctx: Context, name: str) -> Task:
    tasks = Desk.of(ctx.deps).tasks
    if name not in tasks:
        raise ToolFailed(f"You have no subagent called {name!r}. Yours: {', '.join(tasks) or 'none'}.")
    return tasks[name]
