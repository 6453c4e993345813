"""Charges as tables for people, shared by `/cost` and `deep cost`."""

import re

from deepcli.ledger import Charge, Totals, to_microcents
from deepcli.text import dollars

COLUMNS = ("Requests", "Input", "Cached", "Output", "Cost")


def spender(charge: Charge) -> str:
    """`main`, `summaries`, or a subagent's type."""
    return "summaries" if charge.purpose == "summary" else re.sub(r"#\d+", "", charge.agent) or "main"


def cost_of(totals: Totals) -> str:
    if totals.unpriced == 0:
        return dollars(totals.microcents)
    return "unknown" if totals.unpriced == totals.requests else f"{dollars(to_microcents(totals.dollars))} + unknown"


def cells(totals: Totals) -> list[str]:
    counts = (totals.requests, totals.input_tokens, totals.cache_read_tokens, totals.output_tokens)
    return [*(f"{count:,}" for count in counts), cost_of(totals)]


def remarks(totals: Totals) -> list[str]:
    """How the cache did, and what in the total is not exact."""
    cache = f"Cache hit rate: {totals.cache_read_tokens / max(1, totals.input_tokens):.0%} of input tokens"
    if totals.saved > 0:
        cache += f", which saved {dollars(to_microcents(totals.saved))}"
    elif totals.saved < 0:
        cache += f"; writing to it has so far cost {dollars(to_microcents(-totals.saved))} more than it saved"
    lines = [f"{cache}."]
    if totals.reasoning_tokens:
        lines.append(f"{totals.reasoning_tokens:,} of the output tokens were reasoning.")
    if totals.estimated:
        lines.append(f"Estimated for want of the provider's count: {totals.estimated} of {totals.requests} requests.")
    if totals.unpriced:
        lines.append(
            f"No price is known for {totals.unpriced} of {totals.requests} requests: see `prices` in the config."
        )
    return lines
