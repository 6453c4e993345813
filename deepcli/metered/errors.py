"""How a metered run or a pipeline fails."""

from typing import Any

from deepcli.errors import DeepError, Stopped, UsageError
from deepcli.metered.responses import PipelineUsage
from deepcli.text import dollars


class PipelineError(DeepError):
    """What ends a pipeline early. By the time it leaves `execute`, it holds what was finished and what was spent."""

    step_id: str | None = None
    usage: PipelineUsage | None = None
    step_outputs: dict[str, Any] | None = None


class StepExecutionError(PipelineError):
    """A step failed, with `original_error`."""

    def __init__(self, step_id: str, original_error: Exception) -> None:
        super().__init__(f"Step {step_id!r} failed: {str(original_error) or type(original_error).__name__}")
        self.original_error = self.__cause__ = original_error


class DispatchSkippedError(PipelineError):
    """Raise this, or a subclass, from `on_before_dispatch` to refuse a call. It is never retried."""


class CostBudgetExceededError(PipelineError, Stopped):
    """A budget cannot pay for the next request. It is never retried."""

    def __init__(self, budget_microcents: int, actual_microcents: int, name: str = "budget") -> None:
        spent = f"{dollars(actual_microcents)} of {dollars(budget_microcents)}"
        super().__init__(f"The {name} is reached: {spent} is spent. Raise cost_budget to go further.", "budget")
        self.budget_microcents, self.actual_microcents = budget_microcents, actual_microcents


class PipelineValidationError(UsageError, ValueError):
    """The steps of a pipeline do not fit together."""


class MissingValueError(UsageError, KeyError):
    """A step asked for an input or a dependency that it does not have."""

    __str__ = UsageError.__str__  # KeyError's would put the message in quotes.
