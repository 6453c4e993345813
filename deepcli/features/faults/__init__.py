"""Provider faults: what waiting or another model can fix is tried again, visibly."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import (
    ModelRequest,
    ModelRequestNode,
    ModelResponse,
    ModelSettings,
    RunContext,
    TextPart,
    ToolCallPart,
    ToolDefinition,
    exceptions as errors,
)
from pydantic_ai.capabilities import (
    TRANSIENT_MODEL_ERRORS,
    AbstractCapability,
    AgentNode,
    NodeResult,
)
from pydantic_ai.models import Model, ModelRequestContext, infer_model

from deepcli.deps import DeepAgentDeps
from deepcli.events import Notice, Retrying
from deepcli.features.faults.replies import fault_in, mend_characters, without_images
from deepcli.text import shorten

Context = RunContext[DeepAgentDeps]
LONGEST_WAIT = 300
"""A provider that asks for more seconds than this is not waited for."""


@dataclass(frozen=True)
class Backoff:
    """How often, and after how many seconds, a failed request is sent again."""

    retries: int = 7
    initial_delay: float = 0.5
    max_delay: float = 30.0
    multiplier: float = 2.0
    jitter: bool = True
    retry_on: Callable[[Exception], bool] | None = None
    """By default: rate limits, server errors, broken connections and empty replies."""

    def delay(self, error: Exception, failures: int) -> float | None:
        """How long to wait after the `failures`th failure in a row, or `None` to give up."""
        if failures > self.retries or not (self.retry_on or is_transient)(error):
            return None
        if (asked := getattr(error, "retry_after", None)) is not None:
            return max(asked, 0) if asked <= LONGEST_WAIT else None
        delay = min(self.initial_delay * self.multiplier ** (failures - 1), self.max_delay)
        return delay * random.uniform(0.5, 1) if self.jitter else delay


def is_transient(error: Exception) -> bool:
    if isinstance(error, errors.ModelHTTPError) and error.provider_retry_hint is False:
        return False
    return isinstance(error, (*TRANSIENT_MODEL_ERRORS, errors.ModelInvalidResponseError))


@dataclass
class Faults(AbstractCapability[DeepAgentDeps]):
    """Retries a failed request, with a visible wait, and then turns to the fallback.

    `RetryOnModelErrors` and `ModelFallback` wait in silence, and leave a stream that broke after it began.
    """

    backoff: Backoff = Backoff()
    fallback: Model | str | None = None
    """Takes over for the rest of the run when the model cannot answer."""
    _failures: int = field(default=0, init=False)
    _given_up: Exception | None = field(default=None, init=False)
    _cut_off: str | None = field(default=None, init=False)
    _substitute: Model | None = field(default=None, init=False)

    def get_model_settings(self) -> Callable[[Context], ModelSettings]:
        return _without_sdk_retries

    async def for_run(self, ctx: Context) -> "Faults":
        return replace(self)

    async def before_model_request(self, ctx: Context, request_context: ModelRequestContext) -> ModelRequestContext:
        request_context.model = self._substitute or request_context.model
        return request_context

    async def on_model_request_error(
        self, ctx: Context, *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if await self._tries_again(ctx, error):
            raise errors.RetryModelRequest(self._substitute)
        raise error

    async def after_model_request(
        self, ctx: Context, *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if error := fault_in(response, request_context.model.model_name):
            return await self.on_model_request_error(ctx, request_context=request_context, error=error)
        self._failures = 0
        mend_characters(response)
        if response.finish_reason == "length" and response.parts:
            last = response.parts[-1]
            tools = request_context.model_request_parameters.function_tools
            if isinstance(last, ToolCallPart) and any(tool.name == last.tool_name for tool in tools):
                self._cut_off, last.args = last.tool_call_id, "{}"  # or pydantic-ai would end the run
            elif isinstance(last, TextPart):
                ctx.deps.emit(Notice("The reply was cut off at the model's output limit. Ask for the rest.", "warning"))
        return response

    async def before_tool_validate(
        self, ctx: Context, *, call: ToolCallPart, tool_def: ToolDefinition, args: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        if call.tool_call_id == self._cut_off:
            self._cut_off = None
            raise errors.ToolFailed("Not run: this call was cut off at your output limit. Do it in smaller calls.")
        return args

    async def on_node_run_error(
        self, ctx: Context, *, node: "AgentNode[DeepAgentDeps]", error: Exception
    ) -> "NodeResult[DeepAgentDeps]":
        """Take the step again: its stream was cut, or it carried an image that the model refuses."""
        if not (isinstance(node, ModelRequestNode) and isinstance(error, errors.ModelAPIError)):
            raise error
        while ctx.messages and isinstance(ctx.messages[-1], ModelResponse) and ctx.messages[-1].state == "interrupted":
            ctx.messages.pop()
        if _refuses_images(error) and (cleaned := list(map(without_images, ctx.messages))) != ctx.messages:
            ctx.messages[:] = cleaned
            ctx.deps.emit(Notice("The model refused an image, so the conversation goes on without images.", "warning"))
        elif error is self._given_up or not await self._tries_again(ctx, error):
            raise error
        return ModelRequestNode[DeepAgentDeps, Any](cast(ModelRequest, ctx.messages.pop()))

    async def _tries_again(self, ctx: Context, error: Exception) -> bool:
        self._failures += 1
        if (delay := self.backoff.delay(error, self._failures)) is not None:
            ctx.deps.emit(Retrying(reason_of(error), delay, self._failures + 1, self.backoff.retries + 1))
            await asyncio.sleep(delay)
            return True
        self._failures = 0
        if self.fallback and not self._substitute and _another_model_may_help(error):
            self._substitute = infer_model(self.fallback)
            reason = f"{reason_of(error)}. {self._substitute.model_name} takes over"
            ctx.deps.emit(Retrying(reason, 0, 1, self.backoff.retries + 1))
            return True
        self._given_up = error
        return False


def _without_sdk_retries(ctx: Context) -> ModelSettings:
    """They would be unseen, and multiply ours. The setting costs a copy of the client at each request."""
    has_none = getattr(getattr(ctx.model, "client", None), "max_retries", None) == 0
    return {} if has_none or "max_retries" in getattr(ctx.model, "unsupported_settings", ()) else {"max_retries": 0}


def _another_model_may_help(error: Exception) -> bool:
    """An overflow is left to compaction."""
    return isinstance(error, errors.ModelAPIError) and not isinstance(error, errors.ModelContextWindowExceededError)


def _refuses_images(error: Exception) -> bool:
    words = ("image", "vision", "multimodal", "multi-modal")
    return not is_transient(error) and any(word in str(error).lower() for word in words)


def reason_of(error: BaseException) -> str:
    """The provider's own words, without the envelope."""
    body: Any = getattr(error, "body", None)
    while isinstance(body, dict):
        fields = cast("dict[str, Any]", body)
        body = fields.get("error") or fields.get("message") or fields.get("detail")
    words = " ".join(shorten(str(body or getattr(error, "message", error)), 400).split()).rstrip(".")
    return f"HTTP {error.status_code}: {words}" if isinstance(error, errors.ModelHTTPError) else words
