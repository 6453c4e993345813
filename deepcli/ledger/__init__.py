"""The one record of what was spent. The status line, budgets, results and `deep cost` all read it."""

from deepcli.ledger.book import Charge, Ledger, Totals, totals_by
from deepcli.ledger.budget import Budget
from deepcli.ledger.prices import Prices, to_microcents

__all__ = ["Budget", "Charge", "Ledger", "Prices", "Totals", "to_microcents", "totals_by"]
