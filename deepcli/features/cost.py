"""Records what each request costs, and stops a run at its budget or its limit of requests."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestContext

from deepcli.deps import DeepAgentDeps
from deepcli.errors import Stopped
from deepcli.features.meter import CostInfo, Meter, MeteredModel
from deepcli.ledger import Budget

__all__ = ["Cost", "CostInfo"]


@dataclass
class Cost(AbstractCapability[DeepAgentDeps]):
    """Enters each request in `deps.ledger`, and stops a run at its budget or its limit of requests."""

    budget_usd: float | None = None
    """For all that is spent on one `deps.ledger`, by subagents and summaries too, unless that has a budget already."""
    max_turns: int | None = None
    """How many requests the main agent may make in one run."""
    on_update: Callable[[CostInfo], object] | None = None
    _deps: DeepAgentDeps | None = field(default=None, init=False, repr=False)
    _answered: int = field(default=0, init=False, repr=False)

    def account(self, ctx: RunContext[Any]) -> DeepAgentDeps:
        """Whose ledger pays. Override it to meter an agent with other deps."""
        return ctx.deps

    async def for_run(self, ctx: RunContext[DeepAgentDeps]) -> Self:
        bound = copy(self)
        deps = bound._deps = self.account(ctx)
        deps.own.get(Meter).on_update = self.on_update
        if self.budget_usd is not None and deps.ledger.budget is None:
            deps.ledger.budget = Budget.of(self.budget_usd, spent=deps.ledger.total().dollars)
        return bound

    def get_wrapper_model(self, model: Model) -> Model | None:
        return MeteredModel(model, self._deps) if self._deps else None

    async def before_model_request(
        self, ctx: RunContext[DeepAgentDeps], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self.max_turns is not None and self._answered >= self.max_turns and not self.account(ctx).agent:
            way_on = "Send a message to go on" if self.account(ctx).user else "Go on with --continue"
            raise Stopped(
                f"The turn limit of {self.max_turns} is reached. The work so far is kept. "
                f"{way_on}, or raise --max-turns.",
                "turns",
            )
        return request_context

    async def after_model_request(
        self, ctx: RunContext[DeepAgentDeps], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._answered += 1  # `ctx.run_step` would also count a step that is taken again after a cut stream
        return response
