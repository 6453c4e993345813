"""What tokens cost, in exact dollars. genai-prices is slow to import, so that waits for the first question."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation
from typing import Any

from deepcli.errors import UsageError
from deepcli.text import did_you_mean

RATES = ("input_per_mtok", "output_per_mtok", "cache_read_per_mtok", "cache_write_per_mtok")


def to_microcents(dollars: Decimal) -> int:
    """Millionths of a dollar. This is the only rounding, so sum first."""
    return int(dollars.scaleb(6).to_integral_value(ROUND_HALF_UP))


class Prices:
    """The public price list, under the user's own prices.

    `overrides` maps a model (`name` or `provider:name`) to `RATES`, in dollars per million tokens.
    `free` tells by `provider:name` which other models cost nothing.
    """

    def __init__(
        self, overrides: Mapping[str, Mapping[str, Any]] | None = None, free: Callable[[str], bool] | None = None
    ) -> None:
        self._overrides = {_without_api(model): _rates(model, rates) for model, rates in (overrides or {}).items()}
        self._free = free

    def own_rates(self, model: str, provider: str | None = None) -> dict[str, Decimal] | None:
        """The rates that take the place of the public ones for this model, if any do."""
        for name in (f"{provider}:{model}", model):
            if name in self._overrides:
                return self._overrides[name]
        return {} if self._free and self._free(f"{provider}:{model}") else None

    def cost(
        self,
        usage: Any,
        model: str,
        provider: str | None = None,
        *,
        url: str | None = None,
        time: datetime | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Decimal | None:
        """The cost of one request, or `None` if no price is known.

        `usage` is pydantic-ai's or genai-prices'. `context` selects variants, such as a service tier.
        """
        from genai_prices import calc_price
        from genai_prices.types import ModelPrice

        with suppress(ValueError):  # counts that contradict each other have no price
            if (rates := self.own_rates(model, provider)) is not None:
                return ModelPrice(**rates).calc_price(usage)["total_price"]
            sellers: list[dict[str, Any]] = [{"provider_api_url": url}] if url else []
            for seller in [*sellers, {"provider_id": provider}]:
                with suppress(LookupError):
                    return calc_price(
                        usage, model, genai_request_timestamp=time, price_context=context, **seller
                    ).total_price
        return None


def _without_api(model: str) -> str:
    """`openai-chat:` and `openai:` are two doors to one seller."""
    return model.replace("-chat:", ":", 1) if model.startswith("openai-chat:") else model


def _rates(model: str, given: Mapping[str, Any]) -> dict[str, Decimal]:
    """Checked rates, under genai-prices' names, which are accepted too."""
    rates: dict[str, Decimal] = {}
    for key, value in given.items():
        if key not in RATES and key.replace("_mtok", "_per_mtok") not in RATES:
            raise UsageError(f"The prices of {model} have an unknown key {key!r}.{did_you_mean(key, RATES)}")
        rate = Decimal("NaN")
        with suppress(InvalidOperation):
            rate = Decimal(str(value))
        if not rate.is_finite() or rate < 0:
            raise UsageError(f"{key} of {model} is {value!r}. Give dollars per million tokens, 0 or more.")
        rates[key.replace("_per_", "_")] = rate
    if not {"input_mtok", "output_mtok"} <= rates.keys():
        raise UsageError(f"The prices of {model} need both input_per_mtok and output_per_mtok.")
    return rates
