"""A limit on spend that requests running at once, in any number of conversations, cannot slip past together."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from deepcli.errors import UsageError


@dataclass(eq=False)
class Budget:
    """A limit in dollars. Each request reserves its cost first, so parallel ones cannot slip past it together."""

    limit: Decimal
    spent: Decimal = Decimal(0)
    name: str = "budget"
    """What a stop calls it."""
    reserved: Decimal = field(default=Decimal(0), init=False)
    _dearest: Decimal = field(default=Decimal(0), init=False, repr=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)

    @classmethod
    def of(cls, dollars: float, *, spent: Decimal = Decimal(0), name: str = "budget") -> "Budget":
        limit = Decimal(str(dollars))
        if not limit.is_finite() or limit < 0:
            raise UsageError(f"A {name} of {dollars} makes no sense. Give an amount in dollars, such as 5.")
        return cls(limit, spent, name)

    def spend(self, dollars: Decimal) -> None:
        self.spent += dollars
        self._dearest = max(self._dearest, dollars)

    async def reserve(self, likely: Decimal, at_worst: Decimal) -> Callable[[], None] | None:
        """Hold money for a request, and return what lets go of it, or `None` if its `likely` cost does not fit.

        Requests run side by side only while all of them would fit at their worst. Nearer the limit they take turns,
        so a low estimate overshoots by one request at most, and a high one costs only time.
        """
        while self.spent + likely <= self.limit:
            held = max(likely, at_worst, self._dearest)
            if not self.reserved or self.spent + self.reserved + held <= self.limit:
                self.reserved += held
                return lambda: self._release(held)
            await self._released.wait()
        return None

    def _release(self, held: Decimal) -> None:
        self.reserved -= held
        self._released.set()
        self._released = asyncio.Event()
