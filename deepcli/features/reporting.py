"""Turns what the model says and what tools do into events."""

from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import Any

from pydantic_ai import (
    AgentStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler

from deepcli.deps import DeepAgentDeps
from deepcli.effects import effect_of
from deepcli.events import CallDelta, ReplyEnded, TextDelta, ThinkingDelta, ToolEnded, ToolStarted

Context = RunContext[DeepAgentDeps]


@dataclass(frozen=True)
class _Audience:
    present: bool = False


@dataclass
class Reporting(AbstractCapability[DeepAgentDeps]):
    async def for_run(self, ctx: Context) -> "Reporting":
        if not ctx.deps.agent:  # later, features listen too, and they need no stream
            ctx.deps.shared.put(_Audience(bool(ctx.deps.listeners)))
        return _LiveReporting() if ctx.deps.shared.get(_Audience).present else self

    async def wrap_tool_execute(
        self,
        ctx: Context,
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        label = effect_of(tool_def, args).label
        ctx.deps.emit(ToolStarted(call.tool_call_id, call.tool_name, label, call.args_as_dict()))
        shown, ok = "Interrupted", False
        try:
            result = await handler(args)
            shown, ok = _text_of(result), True
            return result
        except Exception as error:
            shown = str(error)
            raise
        finally:
            ctx.deps.emit(ToolEnded(call.tool_call_id, call.tool_name, shown, ok))


@dataclass
class _LiveReporting(Reporting):
    """Watching the stream makes every request stream, so it is done only when someone listens."""

    async def wrap_run_event_stream(
        self, ctx: Context, *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        emit, replied = ctx.deps.emit, False
        async for event in stream:
            match event:
                case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) | PartStartEvent(part=TextPart(text)):
                    emit(TextDelta(text))
                    replied = True
                case (
                    PartDeltaEvent(delta=ThinkingPartDelta(content_delta=str(text)))
                    | PartStartEvent(part=ThinkingPart(text))
                ):
                    emit(ThinkingDelta(text))
                    replied = True
                case PartDeltaEvent(delta=ToolCallPartDelta(args_delta=str(text))):
                    emit(CallDelta("", len(text)))
                case PartStartEvent(part=ToolCallPart() as call):
                    emit(CallDelta(call.tool_name, len(call.args or "")))
                case _:
                    pass
            yield event
        if replied:
            emit(ReplyEnded())


def _text_of(result: Any) -> str:
    match result:
        case ToolReturn():
            return _text_of(result.return_value)  # pyright: ignore[reportUnknownMemberType]
        case [*items]:  # pyright: ignore[reportUnknownVariableType]
            return "\n".join(map(_text_of, items))  # pyright: ignore[reportUnknownArgumentType]
        case _:
            return f"[{result.media_type}]" if hasattr(result, "media_type") else str(result)
