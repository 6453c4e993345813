"""Prices for metered runs: the ledger's own, with a face in microcents."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic_ai import RequestUsage

from deepcli.ledger import Prices, to_microcents


class CostCalculator:
    """The public price list, under your own prices.

    `pricing_overrides` maps `name` or `provider:name` to dollars per million tokens: `input_per_mtok`,
    `output_per_mtok` and, if they differ from input, `cache_read_per_mtok` and `cache_write_per_mtok`.
    """

    def __init__(self, pricing_overrides: Mapping[str, Mapping[str, float]] | None = None) -> None:
        self._overrides = dict(pricing_overrides or {})
        self.prices = Prices(self._overrides)

    def add_pricing_override(self, model: str, input_per_mtok: float, output_per_mtok: float, **cache: float) -> None:
        rates = {"input_per_mtok": input_per_mtok, "output_per_mtok": output_per_mtok, **cache}
        self.prices = Prices(self._overrides | {model: rates})
        self._overrides[model] = rates

    def calculate_cost(
        self, model: str, input_tokens: int, output_tokens: int, cache_read_tokens: int = 0, cache_write_tokens: int = 0
    ) -> int | None:
        """The microcents of one request, or `None` if no price is known. `input_tokens` includes the cached ones."""
        usage = RequestUsage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        dollars = _cost(self.prices, usage, model)
        return None if dollars is None else to_microcents(dollars)

    @staticmethod
    def microcents_to_dollars(microcents: int) -> float:
        return microcents / 1e6

    @staticmethod
    def dollars_to_microcents(dollars: float) -> int:
        return to_microcents(Decimal(str(dollars)))


class PricedAs(Prices):
    """`prices`, in which a model that has none, such as one behind a gateway's own name, has those of `model`."""

    def __init__(self, prices: Prices, model: str) -> None:
        self._prices, self._model = prices, model

    def own_rates(self, model: str, provider: str | None = None) -> dict[str, Decimal] | None:
        return self._prices.own_rates(model, provider)

    def cost(self, usage: Any, model: str, provider: str | None = None, **details: Any) -> Decimal | None:
        known = self._prices.cost(usage, model, provider, **details)
        return _cost(self._prices, usage, self._model) if known is None else known


def _cost(prices: Prices, usage: RequestUsage, model: str) -> Decimal | None:
    provider, name = model.split(":", 1) if ":" in model else ("", model)
    return prices.cost(usage, name, provider.removesuffix("-chat") or None)
