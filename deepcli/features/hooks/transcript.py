"""The conversation in Claude Code's JSON Lines, for hooks that read `transcript_path`."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from tempfile import NamedTemporaryFile
from typing import IO

from pydantic_ai import (
    ModelMessage,
    ModelResponse,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from deepcli.features.hooks.claude import Json, to_claude


class TranscriptFile:
    """A private temporary file that follows `messages`. Nothing is written until a hook needs it."""

    def __init__(self) -> None:
        self.messages: Sequence[ModelMessage] = ()
        self._written: list[ModelMessage] = []

    @cached_property
    def _file(self) -> IO[str]:
        return NamedTemporaryFile("w", prefix="deep-transcript-", suffix=".jsonl")

    def update(self, session_id: str, cwd: str) -> str:
        """Bring the file up to date, and return its path."""
        if self.messages[: len(self._written)] != self._written:  # after a compaction, a rewind or a switch
            self._file.seek(0)
            self._file.truncate()
            self._written = []
        for message in self.messages[len(self._written) :]:
            when = message.timestamp and message.timestamp.isoformat()
            for said in _said(message, cwd):
                line = {"type": said["role"], "sessionId": session_id, "cwd": cwd, "timestamp": when, "message": said}
                print(json.dumps(line, separators=(",", ":")), file=self._file)
            self._written.append(message)
        self._file.flush()
        return self._file.name

    def close(self) -> None:
        if file := vars(self).pop("_file", None):
            file.close()


def _said(message: ModelMessage, cwd: str) -> Iterator[Json]:
    if isinstance(message, ModelResponse):
        content = list(_blocks(message, cwd))
        yield {"role": "assistant", "model": message.model_name, "content": content, "usage": _usage(message)}
        return
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            items = [part.content] if isinstance(part.content, str) else part.content
            texts = (item.content if isinstance(item, TextContent) else item for item in items)
            yield {"role": "user", "content": "\n".join(text for text in texts if isinstance(text, str))}
        elif isinstance(part, ToolReturnPart):
            result = {"type": "tool_result", "tool_use_id": part.tool_call_id, "content": part.model_response_str()}
            yield {"role": "user", "content": [result | {"is_error": part.outcome != "success"}]}


def _blocks(reply: ModelResponse, cwd: str) -> Iterator[Json]:
    for part in reply.parts:
        if isinstance(part, TextPart):
            yield {"type": "text", "text": part.content}
        elif isinstance(part, ToolCallPart):
            call = to_claude({"tool_name": part.tool_name, "tool_input": part.args_as_dict(), "cwd": cwd})
            yield {"type": "tool_use", "id": part.tool_call_id, "name": call["tool_name"], "input": call["tool_input"]}


def _usage(reply: ModelResponse) -> Json:
    usage = reply.usage
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
