"""How a call, a step and a pipeline each learn what they spent, from the charges that the ledger gets."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager
from copy import copy
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pydantic_ai import RunContext

from deepcli.deps import DeepAgentDeps
from deepcli.features.cost import Cost
from deepcli.ledger import Budget, Charge, Ledger, Prices, to_microcents
from deepcli.metered.errors import CostBudgetExceededError


class Allowance(Budget):
    """A budget whose refusal is a `CostBudgetExceededError`."""

    def exceeded(self) -> CostBudgetExceededError:
        return CostBudgetExceededError(to_microcents(self.limit), to_microcents(self.spent), self.name)

    async def reserve(self, likely: Decimal, at_worst: Decimal) -> Callable[[], None]:
        if release := await super().reserve(likely, at_worst):
            return release
        raise self.exceeded()


class Tab:
    """The charges of one piece of work, which are also charges of the work that it is part of."""

    def __init__(self, part_of: "Tab | None" = None) -> None:
        self.charges: list[Charge] = []
        self._chain: list[Tab] = [self, *(part_of._chain if part_of else ())]
        self._allowance: Allowance | None = None

    @property
    def allowances(self) -> list[Allowance]:
        return [tab._allowance for tab in self._chain if tab._allowance]

    def limit(self, microcents: int | None, name: str) -> None:
        self._allowance = None if microcents is None else Allowance(Decimal(microcents).scaleb(-6), name=name)

    def add(self, charge: Charge) -> None:
        for tab in self._chain:
            tab.charges.append(charge)
        for allowance in self.allowances:
            allowance.spend(charge.dollars or Decimal(0))


class _TabbedLedger(Ledger):
    """`ledger`, as one call sees it: each charge goes on `tab` too, and the tab's allowances hold."""

    def __init__(self, ledger: Ledger, tab: Tab, prices: Prices) -> None:
        self._ledger, self._tab, self.prices = ledger, tab, prices

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ledger, name)

    @property
    def budget(self) -> Budget | None:
        return self._ledger.budget

    @budget.setter
    def budget(self, budget: Budget | None) -> None:  # pyright: ignore[reportIncompatibleVariableOverride]
        self._ledger.budget = budget

    @property
    def budgets(self) -> list[Budget]:
        return [*self._tab.allowances, *self._ledger.budgets]

    def add(self, charge: Charge) -> None:
        self._tab.add(charge)
        self._ledger.add(charge)


@contextmanager
def on_tab(deps: DeepAgentDeps, tab: Tab, prices: Prices) -> Generator[DeepAgentDeps]:
    """A twin of `deps` that charges `tab` too. Calls that share `deps` at once still get only their own charges."""
    twin = copy(deps)
    twin.ledger = _TabbedLedger(deps.ledger, tab, prices)
    before = dict(vars(twin))
    try:
        yield twin
    finally:
        vars(deps).update({name: value for name, value in vars(twin).items() if before.get(name) is not value})


@dataclass
class CostOnAccount(Cost):
    """Meters an agent that does not meter itself, whatever its deps are."""

    payer: DeepAgentDeps = field(default_factory=DeepAgentDeps)

    def account(self, ctx: RunContext[Any]) -> DeepAgentDeps:
        return self.payer


@asynccontextmanager
async def time_limit(seconds: float | None, name: str) -> AsyncGenerator[asyncio.Timeout]:
    """`asyncio.timeout`, with an error that says what took too long."""
    clock = asyncio.timeout(seconds)
    try:
        async with clock:
            yield clock
    except TimeoutError:
        if clock.expired():
            raise TimeoutError(f"{name} timed out after {seconds:g} s.") from None
        raise
