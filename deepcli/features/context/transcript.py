"""Messages as plain text, and texts made to share a number of tokens."""

from collections.abc import Iterable, Sequence

from pydantic_ai.messages import BaseToolCallPart, BaseToolReturnPart, ModelMessage, TextPart, UserPromptPart

from deepcli.features.tokens import Part, chars_within, text_of, text_tokens
from deepcli.text import shorten

_NOTE_TOKENS = 15
"""What `shorten` adds to a text."""
_LEAST_USEFUL = 80


def line_of(part: Part) -> str:
    """Who said what, or nothing for thinking and bookkeeping."""
    match part:
        case UserPromptPart():
            return f"User: {text_of(part)}"
        case TextPart():
            return f"Assistant: {part.content}"
        case BaseToolCallPart():
            return f"Call of {part.tool_name}: {text_of(part)}"
        case BaseToolReturnPart():
            return f"Result of {part.tool_name}: {text_of(part)}"
        case _:
            return ""


def transcript(messages: Iterable[ModelMessage]) -> list[str]:
    return [line for message in messages for part in message.parts if (line := line_of(part))]


def clip(text: str, tokens: int) -> str:
    return text if text_tokens(text) <= tokens else shorten(text, chars_within(text, tokens - _NOTE_TOKENS))


def fair_share(sizes: Sequence[int], total: int) -> int:
    """The highest cap under which `sizes` add up to `total` at most: small ones stay whole, large ones share."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := total // (len(sizes) - done)):
            return max(0, share)
        total -= size
    return max(sizes, default=0)


def fit(texts: Sequence[str], tokens: int) -> list[str]:
    """`texts` within `tokens`. The longest are clipped; failing that, the oldest but the first are left out."""
    sizes = [text_tokens(text) + 1 for text in texts]
    needed, start = sum(min(size, _LEAST_USEFUL) for size in sizes), 1
    while needed > tokens and start < len(texts):
        needed -= min(sizes[start], _LEAST_USEFUL)
        start += 1
    cap = fair_share([*sizes[:1], *sizes[start:]], tokens)
    return [clip(text, cap) for text in [*texts[:1], *texts[start:]]]
