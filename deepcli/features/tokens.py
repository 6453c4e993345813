"""How full a request is: the provider's last count, and an estimate for what came since."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    CapabilityPart,
    ModelMessage,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    TextContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

from deepcli.features.shelf import group_of

Part = ModelRequestPart | ModelResponsePart

BYTES_PER_TOKEN = 3
"""On the safe side: prose has about 4 and code 3.5."""
_FRAME_TOKENS = 20
_FILE_TOKENS = 1600
_REWRITTEN = "deep_rewritten"


def text_tokens(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // BYTES_PER_TOKEN


def chars_within(text: str, tokens: int) -> int:
    """How many characters of a text like `text` make `tokens`."""
    return max(0, tokens) * len(text) // max(1, text_tokens(text))


def prompt_texts(part: UserPromptPart) -> list[str]:
    items = [part.content] if isinstance(part.content, str) else part.content
    return [item if isinstance(item, str) else item.content for item in items if isinstance(item, str | TextContent)]


def text_of(part: Part) -> str:
    match part:
        case UserPromptPart():
            return "\n".join(prompt_texts(part))
        case BaseToolReturnPart():
            return part.model_response_str(wrap_if_error=False)
        case BaseToolCallPart():
            return part.args_as_json_str()
        case CapabilityPart():
            return str(part.model_content())
        case _:
            content: Any = getattr(part, "content", "")
            return content if isinstance(content, str) else ""


def part_tokens(part: Part) -> int:
    files = 0
    if isinstance(part, BaseToolReturnPart):
        files = len(part.files)
    elif isinstance(part, UserPromptPart) and not isinstance(part.content, str):
        files = len(part.content) - len(prompt_texts(part))
    return _FRAME_TOKENS + text_tokens(text_of(part)) + files * _FILE_TOKENS


def estimate(messages: Iterable[ModelMessage]) -> int:
    return sum(part_tokens(part) for message in messages for part in message.parts)


def instruction_tokens(parameters: ModelRequestParameters) -> int:
    return sum(text_tokens(part.content) for part in parameters.instruction_parts or ())


def tool_tokens(parameters: ModelRequestParameters) -> int:
    tools = [
        tool
        for tool in (*parameters.function_tools, *parameters.output_tools)
        if not (tool.defer_loading or group_of(tool))
    ]
    return text_tokens(json.dumps([(tool.name, tool.description, tool.parameters_json_schema) for tool in tools]))


def overhead(parameters: ModelRequestParameters | None) -> int:
    """What every request carries beside the history."""
    return instruction_tokens(parameters) + tool_tokens(parameters) if parameters else 0


def measure(messages: Sequence[ModelMessage], parameters: ModelRequestParameters | None) -> int:
    """The size of a request. It reads back only to the last reply, unless that has no count that still holds."""
    for index in reversed(range(len(messages))):
        if isinstance(reply := messages[index], ModelResponse):
            rewritten = (messages[0].metadata or {}).get(_REWRITTEN, 0)
            if reply.usage.input_tokens and reply.timestamp.timestamp() > rewritten:
                return reply.usage.total_tokens + estimate(messages[index + 1 :])
            break
    return overhead(parameters) + estimate(messages)


def rewritten(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """`messages`, marked so that `measure` trusts no count from before now."""
    metadata = (messages[0].metadata or {}) | {_REWRITTEN: datetime.now(UTC).timestamp()}
    return [replace(messages[0], metadata=metadata), *messages[1:]]
