"""The cheap way to make room: clear old tool results, all at once, so that the provider's cache is lost only once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeGuard

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart

from deepcli.features.context.archive import SEARCH
from deepcli.features.context.digest import is_lasting
from deepcli.features.context.transcript import clip, fair_share, line_of
from deepcli.features.tokens import Part, part_tokens, text_of

CLEARED = f"[Cleared to save context. To find it again: load_tools {SEARCH}]"
_WORTH_CLEARING = 100


def mask(messages: Sequence[ModelMessage], *, recent: int, newest: int) -> tuple[list[ModelMessage], list[str]]:
    """The history with only about `recent` tokens of results left, and the text that it lost.

    The newest results, which the model has not seen, are never cleared, but share `newest` tokens.
    """
    last_reply = max((i for i, message in enumerate(messages) if isinstance(message, ModelResponse)), default=0)
    unseen = [part_tokens(part) for message in messages[last_reply:] for part in message.parts if _is_bulky(part)]
    share, lost = fair_share(unseen, newest), list[str]()
    recent -= sum(unseen)

    def shrink(result: ToolReturnPart) -> ToolReturnPart:
        if result.files or part_tokens(result) <= share:
            return result
        lost.append(line_of(result))
        return replace(result, content=f"{clip(text_of(result), share)}\n[Too much at once. Ask for less at a time.]")

    def clear(result: ToolReturnPart) -> ToolReturnPart:
        nonlocal recent
        if (recent := recent - part_tokens(result)) >= 0:
            return result
        lost.append(line_of(result))
        return replace(result, content=CLEARED)

    newest_first = reversed(list(enumerate(messages)))
    masked = [_with_results(message, shrink if i > last_reply else clear) for i, message in newest_first]
    return masked[::-1], lost[::-1]


def _is_bulky(part: Part) -> TypeGuard[ToolReturnPart]:
    """Results of a `tool_kind` are pydantic-ai's record of what is loaded, and stay."""
    if not isinstance(part, ToolReturnPart) or part.tool_kind or is_lasting(part):
        return False
    return part_tokens(part) > _WORTH_CLEARING


def _with_results(message: ModelMessage, change: Callable[[ToolReturnPart], ToolReturnPart]) -> ModelMessage:
    if isinstance(message, ModelRequest):
        parts = [change(part) if _is_bulky(part) else part for part in message.parts]
        if any(new is not old for new, old in zip(parts, message.parts, strict=True)):
            return replace(message, parts=parts)
    return message
