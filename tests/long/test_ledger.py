import asyncio
import random
from decimal import Decimal
from fractions import Fraction

import pytest
from pydantic_ai.usage import RequestUsage

from deepcli.errors import UsageError
from deepcli.ledger import Budget, Charge, Ledger, Prices, totals_by
from deepcli.log import Log


@pytest.mark.parametrize("seed", range(20))
def test_totals_are_the_exact_sum_rounded_once(seed):
    dice = random.Random(seed)
    kinds = ("input", "cache_read", "cache_write", "output")
    rates = {kind: f"{dice.randrange(10**7) / 10 ** dice.randint(4, 7):.7f}" for kind in kinds}
    conversation = Log().start(".")
    ledger = Ledger(conversation, {"m": {f"{kind}_per_mtok": rate for kind, rate in rates.items()}})
    exact = Fraction(0)
    for _ in range(40):
        n = {kind: dice.randrange(10 ** dice.randint(0, 6)) for kind in kinds}
        usage = RequestUsage(**{f"{kind}_tokens": count for kind, count in n.items()})
        usage.input_tokens += n["cache_read"] + n["cache_write"]
        ledger.add(Charge("p:m", ledger.prices.cost(usage, "m", "p"), agent=dice.choice("abc")))
        exact += sum(n[kind] * Fraction(rates[kind]) for kind in kinds)

    assert ledger.total().microcents == int(exact + Fraction(1, 2))
    assert Ledger(conversation).charges == ledger.charges
    by_agent = totals_by(lambda charge: charge.agent, ledger.charges).values()
    assert sum(Fraction(part.dollars) for part in by_agent) * 10**6 == exact
    since = dice.randrange(1, 40)
    assert ledger.total(since).dollars + sum(charge.dollars for charge in ledger.charges[:since]) == exact / 10**6


@pytest.mark.parametrize("seed", range(20))
async def test_parallel_requests_with_fair_estimates_never_pass_a_budget(seed):
    dice = random.Random(seed)
    budget, running, most_at_once = Budget(Decimal(dice.randint(200, 900))), [], 0

    async def agent():
        nonlocal most_at_once
        while release := await budget.reserve(cost := Decimal(dice.randint(1, 20)), cost * 2):
            running.append(cost)
            most_at_once = max(most_at_once, len(running))
            for _ in range(dice.randint(1, 5)):
                await asyncio.sleep(0)
            running.remove(cost)
            budget.spend(cost)
            release()

    await asyncio.gather(*(agent() for _ in range(12)))
    assert budget.limit - 20 < budget.spent <= budget.limit
    assert budget.reserved == 0 and most_at_once > 1


@pytest.mark.parametrize(
    ("model", "usage", "microcents"),
    [
        ("openai:gpt-4.1", {"input_tokens": 1000, "cache_read_tokens": 600, "output_tokens": 50}, 1500),
        ("openai:o3-mini", {"output_tokens": 1000, "output_reasoning_tokens": 900}, 4400),
        ("anthropic:claude-sonnet-4-5", {"input_tokens": 1100, "cache_write_tokens": 1000}, 4050),
        ("anthropic:claude-sonnet-4-5", {"input_tokens": 100_000}, 300_000),
        ("anthropic:claude-sonnet-4-5", {"input_tokens": 300_000}, 1_800_000),
    ],
)
def test_list_prices_cover_the_cache_reasoning_and_tiers(model, usage, microcents):
    provider, name = model.split(":")
    assert Prices().cost(RequestUsage(**usage), name, provider) * 10**6 == microcents


def test_an_override_beats_free_and_names_one_provider_or_all():
    rates = {"input_per_mtok": 1, "output_per_mtok": 1}
    prices = Prices({"openai-chat:a": rates, "b": rates}, free=lambda model: model.startswith("lab:"))
    usage = RequestUsage(input_tokens=10**6)
    asked = [("a", "openai"), ("a", "other"), ("a", "lab"), ("b", "lab")]
    assert [prices.cost(usage, *model) for model in asked] == [1, None, 0, 1]


@pytest.mark.parametrize(
    "rates", [{"input_per_mtok": 1}, {"inptu_per_mtok": 1}, {"input_per_mtok": -1}, {"input_per_mtok": "x"}]
)
def test_a_wrong_price_names_the_key(rates):
    with pytest.raises(UsageError, match="input_per_mtok"):
        Prices({"m": rates})


def test_one_unknown_price_makes_the_total_unknown():
    ledger = Ledger()
    ledger.add(Charge("a:unknown", None))
    ledger.add(Charge("a:known", Decimal("0.5")))
    assert (ledger.total().microcents, ledger.total(since=1).microcents) == (None, 500_000)
