"""What metered runs and pipelines return. A microcent is a millionth of a dollar."""

from collections.abc import Sequence
from typing import Any, Generic, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation
from pydantic_ai.messages import ModelMessage
from typing_extensions import TypeVar

from deepcli.ledger import Charge, Totals

OutputT = TypeVar("OutputT", default=str)


class Usage(BaseModel):
    input_tokens: int = 0
    """With the tokens read from and written to the cache."""
    output_tokens: int = 0
    total_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    request_count: int = 0
    cost_microcents: int | None = 0
    """Summed exactly and rounded once. `None` if a model has no known price."""

    @property
    def cost_dollars(self) -> float | None:
        """For display. Calculate with `cost_microcents`."""
        return None if self.cost_microcents is None else self.cost_microcents / 1e6

    @classmethod
    def of(cls, charges: Sequence[Charge], **fields: Any) -> Self:
        totals = Totals.of(charges)
        return cls(
            input_tokens=totals.input_tokens,
            output_tokens=totals.output_tokens,
            total_tokens=totals.input_tokens + totals.output_tokens,
            cache_read_tokens=totals.cache_read_tokens,
            cache_write_tokens=totals.cache_write_tokens,
            request_count=totals.requests,
            cost_microcents=totals.microcents,
            **fields,
        )


class ChatResponse(Usage, Generic[OutputT]):
    """An answer and all that it cost, with the requests of subagents and summaries."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    output: OutputT
    content: str
    """The output as text: JSON if it is structured."""
    model: str | None = None
    tool_calls: list[dict[str, Any]] = []
    """Each has `tool_name`, `args` and `tool_call_id`."""
    processing_time_ms: int = 0
    trace_id: str | None = None
    messages: SkipValidation[list[ModelMessage]] = Field(default=[], exclude=True, repr=False)
    """The history that was passed in and this run's messages, to pass as the next `message_history`."""


class StreamChunk(BaseModel, Generic[OutputT]):
    """A piece of a streamed answer or, at its end, the whole response."""

    content: str = ""
    is_final: bool = False
    usage_data: ChatResponse[OutputT] | None = None
    """Only in the final chunk, which has no content."""


class PipelineUsage(Usage):
    """The sum of all attempts of all steps, whether they finished, failed or were cancelled."""

    steps: dict[str, Usage] = {}

    @property
    def total_cost_microcents(self) -> int | None:
        return self.cost_microcents

    @property
    def total_cost_dollars(self) -> float | None:
        return self.cost_dollars

    @property
    def total_input_tokens(self) -> int:
        return self.input_tokens

    @property
    def total_output_tokens(self) -> int:
        return self.output_tokens


class PipelineResult(BaseModel):
    """What a pipeline made, and what that cost."""

    output: Any
    step_outputs: dict[str, Any]
    usage: PipelineUsage
    trace_id: str | None = None
