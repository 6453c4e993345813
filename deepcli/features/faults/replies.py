"""What can be wrong with a reply that arrived without an error."""

from dataclasses import replace
from typing import Any, cast

from pydantic_ai import BinaryContent, ModelMessage, ModelResponse, TextPart, ThinkingPart
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError, ModelEmptyResponseError

from deepcli.text import encodable

_NO_IMAGE = "[An image was here, which this model refused.]"


def fault_in(response: ModelResponse, model: str) -> ModelAPIError | None:
    details = response.provider_details
    # Chat Completions has no closing event, and a server may leave out the reason or the usage: a cut lacks both.
    if response.state == "incomplete" or (
        response.usage.unmeasured_requests and details and "finish_reason" not in details
    ):
        return ModelConnectionError(model, "The reply stopped before its end")
    is_empty = not any(part.part_kind != "text" or part.content.strip() for part in response.parts)
    if is_empty and response.state == "complete" and response.finish_reason not in ("length", "content_filter"):
        return ModelEmptyResponseError(model, "The reply was empty")
    return None


def mend_characters(response: ModelResponse) -> None:
    for part in response.parts:
        if isinstance(part, TextPart | ThinkingPart):
            part.content = encodable(part.content)


def without_images(message: ModelMessage) -> ModelMessage:
    def strip(content: Any) -> Any:
        if isinstance(content, list | tuple):
            return [strip(item) for item in cast("list[Any]", content)]
        return _NO_IMAGE if isinstance(content, BinaryContent) and content.is_image else content

    parts: list[Any] = list(message.parts)
    holders = ("user-prompt", "tool-return")
    stripped = [replace(part, content=strip(part.content)) if part.part_kind in holders else part for part in parts]
    return message if stripped == parts else replace(message, parts=stripped)
