"""What holds all tasks of a batch back together: one budget, and one pause after a rate limit."""

import asyncio
import random
import secrets
import time
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, exceptions
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from deepcli.app.outcome import explain
from deepcli.deps import DeepAgentDeps
from deepcli.errors import DeepError, Stopped, UsageError
from deepcli.events import Event, Retrying, Spent
from deepcli.fleet.store import Batch, Plan
from deepcli.ledger import Budget

_OVERLOADED = ("HTTP 429", "HTTP 503", "HTTP 529")
_HOPELESS = (
    UsageError,
    exceptions.ModelAuthenticationError,
    exceptions.ModelQuotaExceededError,
    exceptions.ModelNotFoundError,
)
_SHARE_OF_TIME_FOR_COUNTING = 0.1


class Pace(AbstractCapability[DeepAgentDeps]):
    """One for each process. It learns of the others, and of earlier runs, from the batch's folder."""

    def __init__(self, batch: Batch, plan: Plan) -> None:
        self._batch, self._process = batch, secrets.token_hex(8)
        self._budget = None if plan.budget_usd is None else Budget.of(plan.budget_usd, name="batch's budget")
        self._spent, self._spent_by_others, self._next_count = Decimal(0), Decimal(0), 0.0
        self.halt: DeepError | None = None
        """What would stop any task that started now."""

    def join(self, deps: DeepAgentDeps) -> None:
        def hear(event: Event) -> None:
            if isinstance(event, Spent) and (paid := deps.ledger.charges[-1].dollars):
                self._spent += paid
                self._batch.write(f"spent/{self._process}", str(self._spent).encode())
            elif isinstance(event, Retrying) and event.reason.startswith(_OVERLOADED) and event.seconds > self._pause():
                self._batch.write("pause", str(time.time() + event.seconds).encode())

        deps.ledger.budget, deps.ledger.shared_budget = None, self._budget
        deps.listeners.append(hear)

    async def prepare_model_request(
        self, ctx: RunContext[DeepAgentDeps], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        while (seconds := self._pause()) > 0:
            await asyncio.sleep(seconds * random.uniform(1, 1.25))  # So that they do not all come back at once.
        if self._budget:
            self._budget.spent = self._spent + self._others()
        return request_context

    async def on_run_error(self, ctx: RunContext[DeepAgentDeps], *, error: BaseException) -> AgentRunResult[Any]:
        if not ctx.deps.agent and (
            isinstance(error, _HOPELESS) or (isinstance(error, Stopped) and error.limit == "budget")
        ):
            self.halt = explain(error, ctx.model.model_name)
        raise error

    def _pause(self) -> float:
        with suppress(FileNotFoundError, ValueError):
            return float((self._batch.folder / "pause").read_bytes()) - time.time()
        return 0

    def _others(self) -> Decimal:
        """Counted for each request in a small fleet, and less often where that takes long."""
        if (began := time.monotonic()) >= self._next_count:
            files = (file for file in self._batch.folder.glob("spent/*") if file.name != self._process)
            self._spent_by_others = sum((Decimal(file.read_text() or 0) for file in files), Decimal(0))
            self._next_count = began + (time.monotonic() - began) / _SHARE_OF_TIME_FOR_COUNTING
        return self._spent_by_others
