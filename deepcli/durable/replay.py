"""Makes a run go on from its log: what was finished is read back, and only the rest is done."""

import asyncio
from collections import Counter
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    ModelMessage,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    ToolReturnPart,
    UserPromptNode,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    CapabilityOrdering,
    NodeResult,
    WrapToolExecuteHandler,
)

from deepcli.deps import DeepAgentDeps
from deepcli.durable.lane import Lane
from deepcli.durable.mirror import Mirror
from deepcli.effects import Effect, effect_of
from deepcli.features.files.seen import Seen
from deepcli.features.subagents.capability import Subagents
from deepcli.features.subagents.desk import Desk
from deepcli.features.subagents.task import Task
from deepcli.features.todos import set_todos
from deepcli.history import Transcript
from deepcli.log import Conversation

Context = RunContext[DeepAgentDeps]
FINISHED = "finished"
"""The kind of entry after which a call counts as done. It holds what the call did to the files."""


class Files(Protocol):
    """Files that would not outlast a crash by themselves."""

    async def changes(self, effect: Effect) -> Any:
        """What has changed since the last time, as JSON, now that a call with `effect` has ended."""


def has_begun(conversation: Conversation) -> bool:
    return bool(conversation.entries("message"))


def file_changes(conversation: Conversation) -> list[Any]:
    """All that `Files.changes` has returned, in order."""
    return [changes for entry in conversation.path(FINISHED) if (changes := entry.data["files"])]


@dataclass
class _Progress:
    """One agent's. `history` is what an earlier attempt left, until the run has taken it up."""

    history: list[ModelMessage] = field(default_factory=list[ModelMessage])
    results: dict[str, ToolReturnPart] = field(default_factory=dict[str, ToolReturnPart])
    failing: bool = False


@dataclass
class Replay(AbstractCapability[DeepAgentDeps]):
    """Serves one attempt at `conversation`, with its subagents. `Recorder` does the storing of messages."""

    conversation: Conversation
    files: Files | None = None
    mirror: Mirror | None = None
    """Gets a copy of each step before the next begins."""
    asked: Counter[str] = field(default_factory=Counter[str], init=False)
    """How often a `DurableChatModel` inside a tool has had each request."""
    _changing: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def for_run(self, ctx: Context) -> Self:
        deps = ctx.deps
        if not deps.own.find(_Progress):
            log = Lane(self.conversation, deps.agent) if deps.agent else self.conversation
            transcript = deps.own.get(Transcript, lambda: Transcript(log))
            deps.own.put(self._seen(deps, log))
            # A team's member keeps its name from task to task.
            is_same_task = not deps.agent or any(turn.data["prompt"] == ctx.prompt for turn in log.entries("turn"))
            deps.own.put(self._progress(deps, transcript.messages) if is_same_task and has_begun(log) else _Progress())
        deps.own.get(_Progress).failing = False
        return self

    async def before_node_run(self, ctx: Context, *, node: "AgentNode[DeepAgentDeps]") -> "AgentNode[DeepAgentDeps]":
        if isinstance(node, UserPromptNode) and (history := ctx.deps.own.get(_Progress).history):
            ctx.messages[:], node.user_prompt = history, None
            self.conversation.append("resumed", {"agent": ctx.deps.agent})
            self._restart_background_work(ctx)
        elif isinstance(node, CallToolsNode):
            ctx.deps.own.get(Transcript).sync(ctx.messages)
            await self.save()
        return node

    async def after_node_run(
        self, ctx: Context, *, node: "AgentNode[DeepAgentDeps]", result: "NodeResult[DeepAgentDeps]"
    ) -> "NodeResult[DeepAgentDeps]":
        """Given a history that ends in an answer, pydantic-ai would ask for another."""
        progress = ctx.deps.own.get(_Progress)
        history, progress.history = progress.history, []
        if history and isinstance(reply := history[-1], ModelResponse) and not reply.tool_calls:
            return CallToolsNode[DeepAgentDeps, Any](reply)
        return result

    async def wrap_tool_execute(
        self,
        ctx: Context,
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        known = ctx.deps.own.get(_Progress).results.pop(call.tool_call_id, None)
        if known and not call.tool_kind:  # pydantic-ai's own tools have to run to load anything
            return _replayed(ctx.deps, known)
        effect = effect_of(tool_def, args)
        token = inside_tool.set(self if effect.kind == "unknown" else None)
        try:
            # One change at a time, so that the files are never saved with half of another call's work.
            async with self._changing if effect.kind in ("write", "command") else nullcontext():
                try:
                    result = await handler(args)
                except ToolFailed:
                    await self._finish(ctx, call, effect)
                    raise
                await self._finish(ctx, call, effect)
                return result
        finally:
            inside_tool.reset(token)

    async def on_run_error(self, ctx: Context, *, error: BaseException) -> AgentRunResult[Any]:
        ctx.deps.own.get(_Progress).failing = True
        raise error

    async def save(self) -> None:
        if self.mirror:
            await self.mirror.push()

    async def _finish(self, ctx: Context, call: ToolCallPart, effect: Effect) -> None:
        if ctx.deps.own.get(_Progress).failing or Desk.of(ctx.deps).out_of_budget:
            return  # The result only says that a subagent was stopped, and the next attempt lets that go on.
        files = self.files and await self.files.changes(effect)
        reply = next(message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
        step = {"agent": ctx.deps.agent, "reply": reply.timestamp.isoformat(), "call": call.tool_call_id}
        self.conversation.append(FINISHED, step | {"files": files})
        await self.save()

    def _progress(self, deps: DeepAgentDeps, messages: list[ModelMessage]) -> _Progress:
        """Go on with the last request if the step before it is whole, and else with the calls of the last reply."""
        set_todos(deps, list(deps.todos))  # The model knows them, and need not be told.
        history = [each for each in messages if not (isinstance(each, ModelResponse) and each.state == "interrupted")]
        for position, reply in reversed(list(enumerate(history))):
            if isinstance(reply, ModelResponse):
                done = {step["call"] for step in self._steps(deps) if step["reply"] == reply.timestamp.isoformat()}
                if all(call.tool_call_id in done for call in reply.tool_calls):
                    break
                parts = (part for request in history[position + 1 :] for part in request.parts)
                results = {part.tool_call_id: part for part in parts if isinstance(part, ToolReturnPart)}
                return _Progress(history[: position + 1], {call: results[call] for call in done})
        return _Progress(history)

    def _seen(self, deps: DeepAgentDeps, log: Conversation) -> Seen:
        """The versions of files that the agent knows, but for those of an unfinished write, which was taken back."""
        seen = Seen(replace(deps, agent="", conversation=log))
        last = self.conversation.last(FINISHED)
        if self.files and last:
            kept = {
                entry.data["path"]: entry.data["fingerprint"] for entry in log.path("file_seen") if entry.id < last.id
            }
            for path, fingerprint in kept.items():
                seen.note(Path(path), fingerprint)
        return seen

    def _steps(self, deps: DeepAgentDeps) -> list[dict[str, Any]]:
        return [entry.data for entry in self.conversation.entries(FINISHED) if entry.data["agent"] == deps.agent]

    def _restart_background_work(self, ctx: Context) -> None:
        """In place of the news that it was cut off. A `task` call that had not returned restarts its own."""
        subagents, desk = ctx.capabilities.get("subagents"), Desk.of(ctx.deps)
        returned = {step["call"] for step in self._steps(ctx.deps)}
        for letter in list(desk.letters):
            run = letter.outcome_of
            if isinstance(subagents, Subagents) and run and run.call_id and run.status != "done":
                desk.letters.remove(letter)
                if run.call_id in returned:
                    config = subagents.config_of(ctx, run.name.partition("#")[0])
                    task = Task(run.name, config, subagents.runner(ctx, config), ctx.deps)
                    task.started_in_background = True
                    task.start(run.description, ctx.run_id, background=True, call_id=run.call_id)


inside_tool: ContextVar[Replay | None] = ContextVar("inside_tool", default=None)
"""The attempt that has called the user's tool which is running."""


def _replayed(deps: DeepAgentDeps, result: ToolReturnPart) -> Any:
    deps.own.get(Transcript).add_result(result)
    if result.outcome == "failed":
        raise ToolFailed(str(result.content))
    return result.content
