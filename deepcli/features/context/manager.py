"""Decides when to make room, and how: mask old results if that is enough, and otherwise summarise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability, CompactionRequest, CompactionResult, WrapRunHandler
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestContext

from deepcli.deps import DeepAgentDeps
from deepcli.errors import DeepError, UsageError
from deepcli.events import Compacted, ContextUsed
from deepcli.features.context.archive import archive
from deepcli.features.context.digest import Digest
from deepcli.features.context.masking import mask
from deepcli.features.context.summary import Changed, Method, Summariser, cut_keeping, cut_points
from deepcli.features.context.window import Window, is_overflow
from deepcli.features.faults import reason_of
from deepcli.features.hooks import HookEvent, announce
from deepcli.features.listening import changed_paths, listening
from deepcli.features.tokens import estimate, measure, overhead, rewritten

FULL = 0.8
"""The share of the window at which room is made. The rest is for the reply, and for error in the estimate."""
_ROOMY = 0.6
"""Masking must get below this share, or the cache would be lost again a few steps later."""
_RECENT, _NEWEST = 0.2, 0.45
"""Shares of the history's room: for what is kept as it was, and at most for the step that has just ended."""
_MOST = 0.9
"""The share of that room which a compacted history may fill."""
_MOST_REFUSALS = 6


@dataclass
class _Pending:
    """A compaction counts only once the model has answered it. Until then, a retry need not pay for it again."""

    key: tuple[object, ...] = ()
    opening: tuple[ModelMessage, Method] | None = None


@dataclass
class ContextManager(AbstractCapability[DeepAgentDeps]):
    """Keeps the history within the model's window: it clears old results, and summarises if that is not enough."""

    max_tokens: int | None = None
    """The window. By default, the model's own."""
    on_update: Callable[[float, int, int], object] | None = None
    """Gets the share in use, the tokens in use and the window, after each reply."""

    def __post_init__(self) -> None:
        if self.max_tokens is not None and self.max_tokens < 1:
            raise UsageError(f"A context window of {self.max_tokens} tokens makes no sense. Give one such as 32000.")

    async def wrap_run(self, ctx: RunContext[DeepAgentDeps], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        changed = ctx.deps.own.get(Changed).paths
        with listening(ctx.deps, lambda event: changed.update(dict.fromkeys(changed_paths(event)))):
            return await handler()

    async def process_history(self, ctx: RunContext[DeepAgentDeps], messages: list[ModelMessage]) -> list[ModelMessage]:
        window = ctx.deps.own.get(Window)
        window.size = window.size_for(ctx.model, self.max_tokens)
        window.parameters, window.refusals = ctx.model_request_parameters, 0
        window.used = measure(messages, window.parameters)
        if window.used <= FULL * window.size:
            return messages

        scale, room = _scale(window, messages), _room(window, messages)
        masked, lost = mask(messages, recent=int(_RECENT * room), newest=int(_NEWEST * room))
        after = window.used - int(scale * (estimate(messages) - estimate(masked)))
        if after > _ROOMY * window.size:
            if cut_points(messages):
                ctx.request_compaction(reason="threshold")
            masked, lost = mask(messages, recent=window.used * 2, newest=int(_NEWEST * room))  # the summary reads them
            after = window.used - int(scale * (estimate(messages) - estimate(masked)))
        if not lost:
            return messages
        archive(ctx.deps, lost)
        ctx.deps.emit(Compacted("masked", window.used, after))
        window.used = after
        return rewritten(masked)

    async def before_model_request(
        self, ctx: RunContext[DeepAgentDeps], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        ctx.deps.own.get(Window).streaming = request_context.streaming
        return request_context

    async def compact_history(
        self, ctx: RunContext[DeepAgentDeps], request: CompactionRequest
    ) -> CompactionResult | None:
        if request.reason == "context_overflow":
            return None  # `on_model_request_error` gets to read the refusal, and asks again
        window, messages = ctx.deps.own.get(Window), request.messages
        room = _room(window, messages)
        beside_the_words = int(_MOST * room) - Digest.of(messages).least_tokens
        recent = (
            0 if request.reason == "manual" else min(int(_RECENT * room), estimate(messages) // 2, beside_the_words)
        )
        if not (cut := cut_keeping(messages, recent)):
            return None
        if isinstance(messages[cut], ModelResponse) and estimate(messages[cut:]) > (_NEWEST + _RECENT) * room:
            cut = len(messages)
        kept = messages[cut:]

        pending, key = ctx.deps.own.get(_Pending), (ctx.run_id, ctx.run_step, window.refusals, cut)
        if pending.key != key or not pending.opening:
            tokens = max(int(_RECENT * room), int(_MOST * room) - estimate(kept))
            pending.key, pending.opening = key, await _summarise(ctx.deps, request, cut, tokens)
        opening, method = pending.opening
        part = next(part for part in opening.parts if isinstance(part, CompactionPart))
        return CompactionResult(messages=[opening, *kept], part=part, handler=method)

    async def on_model_request_error(
        self, ctx: RunContext[DeepAgentDeps], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if not is_overflow(error):
            raise error
        window = ctx.deps.own.get(Window)
        if window.refusals >= _MOST_REFUSALS or not cut_points(ctx.messages):
            raise DeepError(
                "The request does not fit the model's context window, and there is nothing more to drop. "
                f"Send less at once, or use a model with a larger window. The provider said: {reason_of(error)}."
            ) from error
        window.used = max(window.used, overhead(window.parameters) + estimate(ctx.messages))
        window.learn(request_context.model.model_id, error, window.used)
        ctx.request_compaction(reason="refused")
        raise RetryModelRequest

    async def after_model_request(
        self, ctx: RunContext[DeepAgentDeps], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        window = ctx.deps.own.get(Window)
        window.used = response.usage.total_tokens if response.usage.input_tokens else window.used
        ctx.deps.emit(ContextUsed(window.used, window.size))
        if self.on_update and isawaitable(done := self.on_update(window.used / window.size, window.used, window.size)):
            await done
        return response


async def _summarise(
    deps: DeepAgentDeps, request: CompactionRequest, cut: int, tokens: int
) -> tuple[ModelMessage, Method]:
    """What stands in for the messages before `cut`. Hooks and the user hear of it."""
    window, trigger = deps.own.get(Window), "manual" if request.reason == "manual" else "auto"
    scale, asked = _scale(window, request.messages), request.conversation_request
    summariser = Summariser(
        asked.model, deps, int(window.size / scale), window.streaming, request.focus, asked.settings
    )
    await announce(deps, HookEvent.PRE_COMPACT, trigger=trigger, custom_instructions=request.focus or "")
    opening, method = await summariser.compact(request.messages[:cut], tokens)
    if trigger == "manual" and method == "trimmed":
        raise DeepError("The model wrote no summary, so the conversation is left as it was. Try again.")
    await announce(deps, HookEvent.POST_COMPACT, trigger=trigger)
    after = min(window.used, int(scale * (overhead(window.parameters) + estimate([opening, *request.messages[cut:]]))))
    deps.emit(Compacted(method, window.used, after))
    deps.emit(ContextUsed(after, window.size))
    return opening, method


def _scale(window: Window, messages: Sequence[ModelMessage]) -> float:
    """The provider's tokens for each of ours, within reason. Each refusal after the first suggests that it is more."""
    seen = window.used / max(1, overhead(window.parameters) + estimate(messages))
    return min(max(seen, 0.75), 2.5) * 1.3 ** max(0, window.refusals - 1)


def _room(window: Window, messages: Sequence[ModelMessage]) -> int:
    """How many of our estimated tokens the history may have before the window is full."""
    full = FULL * window.size / _scale(window, messages)
    return int(max(full - overhead(window.parameters), full / 4))
