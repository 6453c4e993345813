"""Summarising by a rule of your own, as a history processor."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model, infer_model

from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.events import Compacted
from deepcli.features.context.summary import Summariser, cut_keeping, cut_points
from deepcli.features.context.window import ASSUMED_SIZE
from deepcli.features.tokens import estimate, measure

Size = tuple[Literal["tokens", "messages", "fraction"], float]
"""A fraction is a share of the model's window."""
Processor = Callable[[RunContext[DeepAgentDeps], list[ModelMessage]], Awaitable[list[ModelMessage]]]


def create_summarization_processor(
    *,
    trigger: Size | list[Size] = ("fraction", 0.8),
    keep: Size = ("messages", 20),
    model: Model | str | None = None,
) -> Processor:
    """Once the history reaches any `trigger`, summarise all but the last `keep` of it, with `model` or the agent's."""
    triggers = trigger if isinstance(trigger, list) else [trigger]
    for unit, amount in [*triggers, keep]:
        if unit not in ("tokens", "messages", "fraction") or amount < 0 or (unit == "fraction" and amount > 1):
            raise UsageError(f"{(unit, amount)} is no size. Give ('tokens', N), ('messages', N) or ('fraction', 0..1).")

    async def summarise(ctx: RunContext[DeepAgentDeps], messages: list[ModelMessage]) -> list[ModelMessage]:
        window = ctx.model.context_window or ASSUMED_SIZE
        used = measure(messages, ctx.model_request_parameters)
        reached = {"tokens": used, "messages": len(messages), "fraction": used / window}
        if all(reached[unit] < amount for unit, amount in triggers) or not (cut := _cut(messages, keep, window)):
            return messages
        writer = infer_model(model or cast(Model, ctx.model))
        summariser = Summariser(writer, ctx.deps, writer.context_window or ASSUMED_SIZE, streaming=False)
        opening, method = await summariser.compact(messages[:cut], window // 2)
        ctx.deps.emit(Compacted(method, used, max(0, used - estimate(messages[:cut])) + estimate([opening])))
        return [opening, *messages[cut:]]

    return summarise


def _cut(messages: Sequence[ModelMessage], keep: Size, window: int) -> int:
    unit, amount = keep
    if unit == "messages":
        cut = max((point for point in cut_points(messages) if point <= len(messages) - amount), default=0)
    else:
        cut = cut_keeping(messages, int(amount * window if unit == "fraction" else amount))
    return cut if cut > 1 else 0  # the opening alone is no shorter as a summary
