"""Charges, one for each request, and their sums."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Literal, Self

from deepcli.ledger.budget import Budget
from deepcli.ledger.prices import Prices, to_microcents
from deepcli.log import Conversation

Purpose = Literal["work", "summary"]


@dataclass(frozen=True, slots=True)
class Charge:
    """What one request cost, and who made it."""

    model: str
    """`provider:name`."""
    dollars: Decimal | None
    """Exact, and `None` if no price is known."""
    input_tokens: int = 0
    """With the tokens read from and written to the cache."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    """With the reasoning tokens."""
    reasoning_tokens: int = 0
    saved: Decimal = Decimal(0)
    """How much more it would have cost with no cache. Negative when it mostly wrote to the cache."""
    agent: str = ""
    purpose: Purpose = "work"
    estimated: bool = False
    """The provider gave no final count, as when a stream is cut or cancelled."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"dollars": None if self.dollars is None else str(self.dollars), "saved": str(self.saved)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        exact: dict[str, Any] = {key: Decimal(data[key]) for key in ("dollars", "saved") if data[key] is not None}
        return cls(**data | exact)


@dataclass
class Totals:
    """The sum of some charges."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    requests: int = 0
    unpriced: int = 0
    """How many of the requests have no known price."""
    estimated: int = 0
    dollars: Decimal = Decimal(0)
    """The exact cost of the priced requests."""
    saved: Decimal = Decimal(0)

    @classmethod
    def of(cls, charges: Iterable[Charge]) -> Self:
        totals = cls()
        for charge in charges:
            totals.add(charge)
        return totals

    @property
    def microcents(self) -> int | None:
        """The whole cost, or `None` if any part of it is unknown."""
        return None if self.unpriced else to_microcents(self.dollars)

    def add(self, charge: Charge) -> None:
        self.input_tokens += charge.input_tokens
        self.cache_read_tokens += charge.cache_read_tokens
        self.cache_write_tokens += charge.cache_write_tokens
        self.output_tokens += charge.output_tokens
        self.reasoning_tokens += charge.reasoning_tokens
        self.requests += 1
        self.unpriced += charge.dollars is None
        self.estimated += charge.estimated
        self.dollars += charge.dollars or 0
        self.saved += charge.saved


def totals_by(label: Callable[[Charge], str], charges: Iterable[Charge]) -> dict[str, Totals]:
    groups: dict[str, Totals] = {}
    for charge in charges:
        groups.setdefault(label(charge), Totals()).add(charge)
    return groups


class Ledger:
    """A conversation's charges. A rewind does not take them back: the money is gone."""

    def __init__(
        self,
        conversation: Conversation | None = None,
        prices: Mapping[str, Mapping[str, Any]] | None = None,
        free: Callable[[str], bool] | None = None,
    ) -> None:
        self.conversation = conversation
        self.prices = Prices(prices, free)
        self.charges = (
            [Charge.from_json(entry.data) for entry in conversation.entries("charge")] if conversation else []
        )
        self.budget: Budget | None = None
        """This conversation's own limit, which its user may raise."""
        self.shared_budget: Budget | None = None
        """A limit over many conversations, such as those of a batch."""
        self._total = Totals.of(self.charges)

    @property
    def budgets(self) -> list[Budget]:
        return [budget for budget in (self.budget, self.shared_budget) if budget]

    def add(self, charge: Charge) -> None:
        self.charges.append(charge)
        self._total.add(charge)
        for budget in self.budgets:
            budget.spend(charge.dollars or Decimal(0))
        if self.conversation:
            self.conversation.append("charge", charge.to_json())

    def total(self, since: int = 0) -> Totals:
        """The sum of `charges[since:]`."""
        return Totals.of(self.charges[since:]) if since else Totals(**vars(self._total))
