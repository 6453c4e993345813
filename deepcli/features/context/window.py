"""The size of the model's window, and what a provider's refusal says about it."""

import re
from dataclasses import dataclass, field

from pydantic_ai.exceptions import ModelContextWindowExceededError, ModelHTTPError
from pydantic_ai.models import AbstractModel, ModelRequestParameters

ASSUMED_SIZE = 128_000
_SMALLEST_GUESS = 8_000
_OVERFLOW = re.compile(r"context (size|length|window|limit)|prompt is too long|request_too_large", re.IGNORECASE)
_STATED_SIZE = re.compile(
    r"(?:\d+ (?:tokens )?> |maximum context length (?:is|of) |limit of |context size \(|n_ctx\W+)(\d{4,})"
)


@dataclass
class Window:
    """One agent's window, as of its latest request."""

    size: int = ASSUMED_SIZE
    used: int = 0
    parameters: ModelRequestParameters | None = None
    streaming: bool = True
    refusals: int = 0
    """How often the provider has called this request too long."""
    learned: dict[str, int] = field(default_factory=dict[str, int])
    """By model, the sizes that refusals have shown."""

    def size_for(self, model: AbstractModel, given: int | None) -> int:
        stated = given or model.context_window or ASSUMED_SIZE
        return min(stated, self.learned.get(model.model_id, stated))

    def learn(self, model: str, refusal: Exception, refused_tokens: int) -> None:
        stated = _STATED_SIZE.search(str(refusal))
        shown = int(stated[1]) if stated else max(_SMALLEST_GUESS, int(refused_tokens * 0.7 ** (self.refusals + 1)))
        self.size = self.learned[model] = min(self.size, shown)
        self.refusals += 1


def is_overflow(error: Exception) -> bool:
    """pydantic-ai knows the large providers' wording. Local servers and proxies have their own."""
    if isinstance(error, ModelHTTPError) and error.status_code in (400, 413) and _OVERFLOW.search(str(error.body)):
        return True
    return isinstance(error, ModelContextWindowExceededError)
