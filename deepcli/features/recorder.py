"""Stores each message and tool result in `deps.conversation` as it arrives."""

from dataclasses import dataclass, field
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
from pydantic_ai.models import Model, ModelRequestContext

from deepcli.deps import DeepAgentDeps
from deepcli.features.outgoing import Outgoing
from deepcli.history import Transcript

Context = RunContext[DeepAgentDeps]


def transcript_of(deps: DeepAgentDeps) -> Transcript | None:
    """A subagent has none unless it was given one: its answer is stored as the result of its `task`."""
    if (conversation := deps.conversation) is None or deps.agent:
        return deps.own.find(Transcript)
    return deps.own.get(Transcript, lambda: Transcript(conversation))


@dataclass
class Recorder(AbstractCapability[DeepAgentDeps]):
    _deps: DeepAgentDeps | None = field(default=None, repr=False)
    _history: list[ModelMessage] = field(default_factory=list[ModelMessage], init=False, repr=False)
    """The run's own list of messages. The context that `wrap_run` gets is too early to hold it."""

    async def for_run(self, ctx: Context) -> "Recorder":
        return Recorder(ctx.deps)

    async def wrap_run(self, ctx: Context, *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if (transcript := transcript_of(ctx.deps)) and ctx.prompt is not None:
            contents = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
            prompt = next((content for content in contents if isinstance(content, str)), "")
            conversation = transcript.conversation
            conversation.title = conversation.title or " ".join(prompt[:1000].split())[:80]
            conversation.append("turn", {"prompt": prompt})
        try:
            return await handler()
        finally:
            self._store()

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        self._history = ctx.messages
        return request_context

    def get_wrapper_model(self, model: Model) -> Model:
        """A request is stored as it leaves, since pydantic-ai adds to it after the last hook."""
        return Outgoing(model, lambda parameters: self._store() or parameters)

    def _store(self) -> None:
        if self._history and self._deps and (transcript := transcript_of(self._deps)):
            transcript.sync(self._history)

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
