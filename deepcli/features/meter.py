"""Every request that costs money goes through `MeteredModel`: it reserves, sends, and charges however that ends."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal, InvalidOperation
from inspect import isawaitable
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from deepcli.deps import DeepAgentDeps
from deepcli.errors import Stopped, UsageError
from deepcli.events import Spent
from deepcli.features.tokens import estimate, measure
from deepcli.ledger import Budget, Charge, Totals, to_microcents
from deepcli.ledger.book import Purpose
from deepcli.text import dollars

_SHORT_REPLY, _LONG_REPLY = 100, 8_000
"""Output tokens to expect of an agent that has not answered yet, and at worst."""


@dataclass(frozen=True)
class CostInfo:
    """What `on_cost_update` gets after each request. Costs are `None` where a price is unknown."""

    charge: Charge
    total: Totals

    @property
    def cost_usd(self) -> float | None:
        return None if self.charge.dollars is None else float(self.charge.dollars)

    @property
    def cumulative_cost_usd(self) -> float | None:
        return None if self.total.microcents is None else self.total.microcents / 1e6


@dataclass
class Meter:
    """One agent's side of the ledger."""

    on_update: Callable[[CostInfo], object] | None = None
    last: Charge | None = None
    """Its last finished request, which is the best guess at its next one."""


class MeteredModel(WrapperModel):
    def __init__(self, wrapped: Model, deps: DeepAgentDeps, purpose: Purpose = "work") -> None:
        super().__init__(wrapped)
        self._deps = deps
        self._purpose: Purpose = purpose
        self._meter = deps.own.get(Meter)
        self._asked = wrapped.models[0] if isinstance(wrapped, FallbackModel) else wrapped

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async with self._paying_for(messages, model_request_parameters) as replies:
            reply = await super().request(messages, model_settings, model_request_parameters)
            replies.append(lambda: reply)
            return reply

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        async with (
            self._paying_for(messages, model_request_parameters) as replies,
            super().request_stream(messages, model_settings, model_request_parameters, run_context) as stream,
        ):
            replies.append(stream.get)
            yield stream

    @asynccontextmanager
    async def _paying_for(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> AsyncGenerator[list[Callable[[], ModelResponse]]]:
        """Once the provider accepts the request, the body adds the way to read its reply. A refused one is free."""
        replies: list[Callable[[], ModelResponse]] = []
        with ExitStack() as reservations:
            for budget in self._deps.ledger.budgets:
                reservations.callback(await self._reserve(budget, self._expected(messages, parameters)))
            try:
                yield replies
            except asyncio.CancelledError:
                replies = replies or [lambda: ModelResponse([], state="interrupted")]  # it is read all the same
                raise
            finally:
                for read in replies:
                    await self._charge(read(), lambda: self._expected(messages, parameters))

    def _expected(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> RequestUsage:
        size, last = measure(messages, parameters), self._meter.last
        if last is None or self._purpose == "summary":
            return RequestUsage(input_tokens=size, output_tokens=_SHORT_REPLY)
        cache_holds = (last.cache_read_tokens or last.cache_write_tokens) and size >= last.input_tokens
        return RequestUsage(
            input_tokens=size,
            cache_read_tokens=last.input_tokens if cache_holds else 0,
            output_tokens=last.output_tokens,
        )

    async def _reserve(self, budget: Budget, expected: RequestUsage) -> Callable[[], None]:
        likely = self._price(expected)
        at_worst = self._price(RequestUsage(input_tokens=expected.input_tokens, output_tokens=_LONG_REPLY))
        if likely is None or at_worst is None:
            name = self._asked.model_name
            raise UsageError(
                f"No price is known for {name}, so a budget cannot be kept. Drop the budget, or set "
                f'input_per_mtok and output_per_mtok under [prices."{name}"] in the config.'
            )
        while not (release := await budget.reserve(likely, at_worst)):
            reached = (
                f"The {budget.name} of {_money(budget.limit)} is reached: "
                f"{_money(budget.spent)} is spent, and the next request costs about {_money(likely)}."
            )
            if not (budget is self._deps.ledger.budget and await self._raised(budget, reached, likely)):
                way_on = "Send a message to be asked again" if self._deps.user else "Go on with --continue"
                raise Stopped(f"{reached} The work so far is kept. {way_on}, or raise --max-budget-usd.", "budget")
        return release

    async def _raised(self, budget: Budget, reached: str, likely: Decimal) -> bool:
        """Offer the user a higher limit. Agents that reach it together share one question."""
        if not (user := self._deps.user):
            return False
        offers = self._deps.shared.get(_Offers)
        limit, made = budget.limit, offers.made
        async with offers.one_at_a_time:
            if offers.made == made:
                higher = (2 * max(limit, budget.spent + likely)).quantize(Decimal("0.01"), ROUND_CEILING)
                agree = f"Raise it to {_money(higher)}"
                answer = await user.choose(f"{reached} Raise it?", [agree, "Stop here"], free_text=True)
                budget.limit = higher if answer == agree else max(limit, _amount(answer or ""))
                offers.made += 1
        return budget.limit > limit

    async def _charge(self, reply: ModelResponse, expected: Callable[[], RequestUsage]) -> None:
        usage = reply.usage
        estimated = bool(usage.unmeasured_requests) or reply.state not in ("complete", "suspended")
        if estimated:
            usage = usage + RequestUsage() if usage.input_tokens else expected()
            usage.output_tokens = max(reply.usage.output_tokens, estimate([reply]))
        cost, saved = self._price(usage, reply), Decimal(0)
        if cost is not None and (usage.cache_read_tokens or usage.cache_write_tokens):
            plain = RequestUsage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
            saved = (self._price(plain, reply) or cost) - cost
        charge = Charge(
            model=self._asked.model_id if self._asked is self.wrapped else f"{reply.provider_name}:{reply.model_name}",
            dollars=cost,
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
            reasoning_tokens=usage.output_reasoning_tokens,
            saved=saved,
            agent=self._deps.agent,
            purpose=self._purpose,
            estimated=estimated,
        )
        if self._purpose == "work" and not estimated:
            self._meter.last = charge
        self._deps.ledger.add(charge)
        total = self._deps.ledger.total()
        self._deps.emit(Spent(total.microcents))
        if self._meter.on_update and isawaitable(pending := self._meter.on_update(CostInfo(charge, total))):
            await pending

    def _price(self, usage: RequestUsage, reply: ModelResponse | None = None) -> Decimal | None:
        """By the user's own rates, else the provider's bill, else the list: for who answered, or who was asked."""
        prices, model = self._deps.ledger.prices, self._asked
        if reply and reply.model_name and prices.own_rates(model.model_name, model.system) is None:
            if usage.cost is not None:
                return usage.cost
            cost = prices.cost(
                usage,
                reply.model_name,
                reply.pricing_provider or reply.provider_name,
                url=None if reply.pricing_provider else reply.provider_url,
                time=reply.timestamp,
                context=reply.provider_details,
            )
            if cost is not None:
                return cost
        return prices.cost(usage, model.model_name, model.system, url=model.base_url)


@dataclass
class _Offers:
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    made: int = 0


def _money(amount: Decimal) -> str:
    return dollars(to_microcents(amount))


def _amount(answer: str) -> Decimal:
    """The dollars that the user typed, or 0 for any other words."""
    try:
        amount = Decimal(answer.strip().removeprefix("$"))
    except InvalidOperation:
        return Decimal(0)
    return amount if amount.is_finite() else Decimal(0)
