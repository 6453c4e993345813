"""Stores each message and tool result in `deps.conversation` as it arrives."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    ModelMessage,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.models import ModelRequestContext

from deepcli.deps import DeepAgentDeps
from deepcli.history import Transcript
from deepcli.text import shorten

Context = RunContext[DeepAgentDeps]


def transcript_of(deps: DeepAgentDeps) -> Transcript | None:
    """Only the main agent has one: a subagent's answer is stored as the result of its `task`."""
    if (conversation := deps.conversation) is None or deps.agent:
        return None
    return deps.own.get(Transcript, lambda: Transcript(conversation))


@dataclass
class _History:
    """The run's own list of messages, which the context that `wrap_run` gets is too early to hold."""

    messages: list[ModelMessage]


@dataclass
class Recorder(AbstractCapability[DeepAgentDeps]):
    async def wrap_run(self, ctx: Context, *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if not (transcript := transcript_of(ctx.deps)):
            return await handler()
        if ctx.prompt is not None:
            contents = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
            prompt = next((content for content in contents if isinstance(content, str)), "")
            conversation = transcript.conversation
            conversation.title = conversation.title or " ".join(shorten(prompt, 1000).split())[:80]
            conversation.append("turn", {"prompt": prompt})
        ctx.deps.own.put(history := _History([]))
        try:
            return await handler()
        finally:
            if history.messages:
                transcript.sync(history.messages)

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        if transcript := transcript_of(ctx.deps):
            ctx.deps.own.get(_History).messages = ctx.messages
            transcript.sync(ctx.messages)
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: Context,
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        if not (transcript := transcript_of(ctx.deps)):
            return await handler(args)
        transcript.sync(ctx.messages)  # a call that is not on record must not run
        try:
            result = await handler(args)
        except ToolFailed as failure:
            transcript.add_result(ToolReturnPart(call.tool_name, failure.message, call.tool_call_id, outcome="failed"))
            raise
        value: Any = result.return_value if isinstance(result, ToolReturn) else result  # pyright: ignore[reportUnknownMemberType]
        transcript.add_result(ToolReturnPart(call.tool_name, value, call.tool_call_id))
        return result  # pyright: ignore[reportUnknownVariableType]
