"""A word from the application to the model in the middle of a run, which is never taken for the user's."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import InstructionCapabilityPart, OperatorSource, OperatorText


@dataclass(kw_only=True, repr=False)
class Nudge(InstructionCapabilityPart, namespace="deep", name="nudge"):
    pass


def nudge(ctx: RunContext[Any], text: str) -> None:
    """Add `text` to the next request. A run that was about to end goes on."""
    ctx.enqueue(Nudge(content=OperatorText(text), source=OperatorSource()))
