"""A pydantic-ai agent whose every answer comes with its exact cost."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Sequence
from typing import Any, Generic, cast

from pydantic_ai import Agent, AgentRunResult, AgentStreamEvent, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.toolsets import AbstractToolset

from deepcli.deps import DeepAgentDeps
from deepcli.features.cost import Cost
from deepcli.features.subagents.child import lacking
from deepcli.features.subagents.task import as_text
from deepcli.ledger import Prices
from deepcli.metered.calculator import CostCalculator, PricedAs
from deepcli.metered.config import AgentConfig
from deepcli.metered.errors import CostBudgetExceededError
from deepcli.metered.meter import CostOnAccount, Tab, on_tab, time_limit
from deepcli.metered.responses import ChatResponse, OutputT, StreamChunk
from deepcli.metered.steps import AgentStepWrapper, DepsT, StepContext
from deepcli.metered.tracing import Tracer, traced


class FastroAgent(Generic[OutputT]):
    """An agent whose every answer comes with its exact cost. It keeps no history, so it serves many users at once.

    Give it a `config`, or that class's fields as keywords, or a ready `agent`, which may be a deep agent.
    `on_before_dispatch` runs before each attempt, and may raise to prevent it. `on_after_dispatch` gets the error of
    each attempt that was made, or `None`.
    """

    def __init__(
        self,
        config: AgentConfig | None = None,
        agent: Agent[Any, OutputT] | None = None,
        output_type: type[OutputT] | None = None,
        toolsets: Sequence[AbstractToolset[Any]] | None = None,
        cost_calculator: CostCalculator | None = None,
        on_before_dispatch: Callable[[], Awaitable[None]] | None = None,
        on_after_dispatch: Callable[[Exception | None], Awaitable[None]] | None = None,
        **kwargs: Any,
    ) -> None:
        given = ({key: getattr(config, key) for key in config.model_fields_set} if config else {}) | kwargs
        self.config = AgentConfig(**given) if kwargs or not config else config
        self.cost_calculator = cost_calculator
        self._priced_as: str | None = given["model"] if agent and isinstance(given.get("model"), str) else None
        self._toolsets = list(toolsets or ())
        self._before, self._after = on_before_dispatch, on_after_dispatch
        self._agent: Agent[Any, Any] = agent or Agent(
            self.config.get_model(),
            output_type=output_type or str,
            instructions=self.config.get_effective_system_prompt(),
            model_settings=self.config.get_model_settings(),
            defer_model_check=True,
        )

    @property
    def agent(self) -> Agent[Any, OutputT]:
        return self._agent

    async def run(
        self,
        message: str,
        deps: Any = None,
        message_history: Sequence[ModelMessage] | None = None,
        model_settings: ModelSettings | None = None,
        tracer: Tracer | None = None,
        **kwargs: Any,
    ) -> ChatResponse[OutputT]:
        """One interaction. `kwargs` go to `Agent.run`."""
        kwargs |= {"deps": deps, "message_history": message_history, "model_settings": model_settings}
        return await self.dispatch(message, tracer=tracer, **kwargs)

    async def run_stream(
        self,
        message: str,
        deps: Any = None,
        message_history: Sequence[ModelMessage] | None = None,
        model_settings: ModelSettings | None = None,
        tracer: Tracer | None = None,
        **kwargs: Any,
    ) -> AsyncGenerator[StreamChunk[OutputT]]:
        """The text as it comes, then a final chunk with the whole response. Closing the stream ends the run."""
        texts: asyncio.Queue[str | None] = asyncio.Queue()

        async def pass_on(_: object, events: AsyncIterable[AgentStreamEvent]) -> None:
            async for event in events:
                if text := _text_of(event):
                    texts.put_nowait(text)

        # In a task of its own, the run's timeout and span do not enclose the caller's code.
        run = asyncio.create_task(
            self.run(message, deps, message_history, model_settings, tracer, event_stream_handler=pass_on, **kwargs)
        )
        run.add_done_callback(lambda _: texts.put_nowait(None))
        try:
            while text := await texts.get():
                yield StreamChunk(content=text)
            yield StreamChunk(is_final=True, usage_data=await run)
        finally:
            run.cancel()
            await asyncio.gather(run, return_exceptions=True)

    def as_step(self, prompt: Callable[[StepContext[DepsT]], str] | str) -> AgentStepWrapper[DepsT, OutputT]:
        return AgentStepWrapper(self, prompt)

    async def dispatch(
        self,
        message: str,
        part_of: Tab | None = None,
        timeout: float | None = None,
        *,
        tracer: Tracer | None = None,
        **kwargs: Any,
    ) -> ChatResponse[OutputT]:
        """One attempt: the budget, then `on_before_dispatch`, the run and `on_after_dispatch`."""
        tab, start = Tab(part_of), time.perf_counter()
        for allowance in tab.allowances:
            if allowance.spent >= allowance.limit:
                raise allowance.exceeded()
        if self._before:
            await self._before()
        seconds = min((limit for limit in (timeout, self.config.timeout) if limit is not None), default=None)
        try:
            async with (
                traced(tracer, "agent.run", tab) as trace_id,
                time_limit(seconds, self.config.timeout_name or "The agent's run"),
            ):
                result = await self._run_on(tab, message, **kwargs)
        except Exception as error:
            if tab.charges or not isinstance(error, CostBudgetExceededError):  # or else nothing was dispatched
                await self._tell_outcome(error)
            raise
        await self._tell_outcome(None)
        return _response(result, tab, trace_id, time.perf_counter() - start)

    async def _run_on(self, tab: Tab, message: str, deps: Any = None, **kwargs: Any) -> AgentRunResult[OutputT]:
        is_deep = isinstance(deps, DeepAgentDeps) or self._agent.deps_type is DeepAgentDeps
        account = deps if isinstance(deps, DeepAgentDeps) else DeepAgentDeps()
        with on_tab(account, tab, self._prices(account)) as payer:
            meters = [CostOnAccount(payer=payer)] if lacking(self._agent, [Cost()]) else []
            kwargs["capabilities"] = [*(kwargs.get("capabilities") or ()), *meters]
            kwargs["toolsets"] = [*(kwargs.get("toolsets") or ()), *self._toolsets]
            run = self._agent.run(message, deps=payer if is_deep else deps, infer_name=False, **kwargs)
            return cast("AgentRunResult[OutputT]", await run)

    def _prices(self, account: DeepAgentDeps) -> Prices:
        prices = self.cost_calculator.prices if self.cost_calculator else account.ledger.prices
        return PricedAs(prices, self._priced_as) if self._priced_as else prices

    async def _tell_outcome(self, error: Exception | None) -> None:
        try:
            if self._after:
                await self._after(error)
        except Exception:  # An answer that is paid for must not be lost, or bought again, because an alert failed.
            logging.getLogger("deepcli").exception("on_after_dispatch failed")


def _text_of(event: AgentStreamEvent) -> str:
    match event:
        case PartStartEvent(part=TextPart(content=text)) | PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
            return text
        case _:
            return ""


def _response(result: AgentRunResult[OutputT], tab: Tab, trace_id: str | None, seconds: float) -> ChatResponse[OutputT]:
    replies = [message for message in result.new_messages() if isinstance(message, ModelResponse)]
    return ChatResponse[Any].of(
        tab.charges,
        output=result.output,
        content=as_text(result.output),
        model=result.response.model_name,
        tool_calls=[
            {"tool_name": call.tool_name, "args": call.args_as_dict(), "tool_call_id": call.tool_call_id}
            for reply in replies
            for call in reply.tool_calls
            if call.tool_kind != "output"
        ],
        processing_time_ms=round(seconds * 1000),
        trace_id=trace_id,
        messages=result.all_messages(),
    )
