"""Delivers an agent's letters, and sees that none of its subagents outlives its run or goes unheard."""

from dataclasses import dataclass
from typing import Any

import anyio
from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult, WrapRunHandler
from pydantic_ai.messages import DataCapabilityPart, ModelSource
from pydantic_ai.models import ModelRequestContext
from pydantic_graph import End

from deepcli.deps import DeepAgentDeps
from deepcli.events import Notice
from deepcli.features.nudge import nudge
from deepcli.features.subagents.desk import Desk
from deepcli.features.subagents.task import Task

Context = RunContext[DeepAgentDeps]
NO_ANSWER = "Your parent gave no answer. Use your judgement, and say what you assumed."


@dataclass(kw_only=True)
class LetterPart(DataCapabilityPart[str], namespace="deep", tag="letter", attribution_only=True):
    """What another agent wrote. It is framed as data, so that it cannot pass for the user's words."""


@dataclass
class Supervision(AbstractCapability[DeepAgentDeps]):
    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        desk = Desk.of(ctx.deps)
        if desk.out_of_budget:
            raise desk.out_of_budget
        if letters := desk.unread(ctx.run_id):
            ctx.enqueue(LetterPart(content=desk.read(letters), source=ModelSource("agent that works with you")))
        return request_context

    async def after_node_run(
        self, ctx: Context, *, node: "AgentNode[DeepAgentDeps]", result: "NodeResult[DeepAgentDeps]"
    ) -> "NodeResult[DeepAgentDeps]":
        """A run that would end waits for its background work instead, and goes on when there is news."""
        if isinstance(result, End) and not isinstance(result.data.output, DeferredToolRequests):
            desk = Desk.of(ctx.deps)
            for task in desk.unfinished(ctx.run_id):
                if task.state == "asking" and not desk.unread(ctx.run_id, task.name):
                    task.answer(NO_ANSWER)
            await desk.until(lambda: desk.has_news(ctx.run_id))
            if desk.unread(ctx.run_id):
                # The letters stay on the desk until a request is made: `run_stream` cannot make another.
                nudge(ctx, "Other agents have news for you. Only your last reply counts as your answer.")
            elif desk.unfinished(ctx.run_id) and desk.is_steered():
                nudge(ctx, "Your subagents are still at work.")
        return result

    async def wrap_run(self, ctx: Context, *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            return await handler()
        finally:
            with anyio.CancelScope(shield=True):
                await _clear_desk(ctx)


async def _clear_desk(ctx: Context) -> None:
    """Cancel what still works, and keep what is unread for the next run."""
    desk = Desk.of(ctx.deps)
    while tasks := desk.unfinished(ctx.run_id):
        await Task.cancel(tasks)
    desk.out_of_budget = None
    left = [letter for letter in desk.letters if letter.run_id == ctx.run_id]
    for letter in left:
        letter.run_id = None
    if runs := [f"{run.name} ({run.status})" for letter in left if (run := letter.outcome_of) and run.background]:
        ctx.deps.emit(Notice(f"The agent will hear of its background work next turn: {', '.join(runs)}.", "warning"))
