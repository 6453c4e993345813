"""How a metered run or a pipeline fails."""

from typing import TYPE_CHECKING, Any

from deepcli.errors import DeepError, Stopped, UsageError
from deepcli.text import dollars

if TYPE_CHECKING:
    from deepcli.metered.responses import PipelineUsage


class DispatchSkippedError(DeepError):
    """Raise this, or a subclass, from `on_before_dispatch` to refuse a call. It is never retried."""


class CostBudgetExceededError(Stopped):
    """A budget is spent, or the next request would not fit in it. It is never retried."""

    def __init__(self, budget_microcents: int, actual_microcents: int, step_id: str | None = None) -> None:
        whose = f"of step {step_id!r}" if step_id else "of the pipeline"
        spent = f"{dollars(actual_microcents)} of {dollars(budget_microcents)} is spent"
        super().__init__(f"The budget {whose} allows no further request: {spent}. Raise it to go on.", "budget")
        self.budget_microcents, self.actual_microcents, self.step_id = budget_microcents, actual_microcents, step_id


class PipelineValidationError(UsageError, ValueError):
    """The steps of a pipeline do not fit together."""


class StepExecutionError(DeepError):
    """A step failed, and the rest were cancelled. What was finished and what was spent are kept here."""

    def __init__(
        self, step_id: str, original_error: Exception, usage: "PipelineUsage", step_outputs: dict[str, Any]
    ) -> None:
        super().__init__(f"Step {step_id!r} failed: {str(original_error) or type(original_error).__name__}")
        self.step_id, self.original_error = step_id, original_error
        self.usage, self.step_outputs = usage, step_outputs
