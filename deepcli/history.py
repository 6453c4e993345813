"""A conversation's messages, as they stand in its log."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import ModelMessage, ModelMessagesTypeAdapter, ModelRequest, ModelResponse, ToolReturnPart

from deepcli.log import Conversation

UNKNOWN = (
    "The run was interrupted before this call returned, so its outcome is unknown: "
    "it may have run in full, in part or not at all. Check before you repeat it."
)
_AS_BEFORE = "\0"


class Transcript:
    """Keeps the log in step with a history that mostly grows and is sometimes rewritten.

    A `message` entry adds a message, `retract` takes back the last few, and `history` replaces all. A `tool_result`
    holds one result from when it arrives until the message with all of that step's results is stored.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        encoded: list[str] = []
        early: list[str] = []
        base = "[]"
        dropped_from_base = 0
        for entry in conversation.path("message", "retract", "history", "tool_result", back_to="history"):
            if entry.kind == "history":
                base = entry.json
            elif entry.kind == "retract":
                dropped_from_base += max(0, entry.data - len(encoded))
                del encoded[-entry.data :]
            elif entry.kind == "tool_result":
                early.append(entry.json)
            else:
                encoded.append(entry.json)
                early.clear()
        start = ModelMessagesTypeAdapter.validate_json(base)
        self._stored = start[: len(start) - dropped_from_base] + _decode(encoded)
        instructions = None
        for request in _requests(self._stored):
            instructions = request.instructions = (
                instructions if request.instructions == _AS_BEFORE else request.instructions
            )
        self._early: list[Any] = [part for message in _decode(early) for part in message.parts]

    @property
    def messages(self) -> list[ModelMessage]:
        """A history that any provider accepts, whatever was cut off."""
        return close_calls(self._stored, self._early)

    def add_result(self, part: ToolReturnPart) -> None:
        self.conversation.append("tool_result", _encode(ModelRequest([part])))
        self._early.append(part)

    def sync(self, messages: Sequence[ModelMessage]) -> None:
        kept = len(self._stored)
        if messages[:kept] != self._stored:  # mostly a comparison of identities
            pairs = enumerate(zip(messages, self._stored, strict=False))
            kept = next((n for n, (new, old) in pairs if new != old), len(messages))
            if kept <= len(self._stored) // 2:
                self.conversation.append("history", ModelMessagesTypeAdapter.dump_json(_abridged(messages)))
                self._stored, self._early = list(messages), []
                return
            self.conversation.append("retract", len(self._stored) - kept)
            del self._stored[kept:]
        added = messages[kept:]
        for message, short in zip(added, _abridged(added, after=self._stored), strict=True):
            self.conversation.append("message", _encode(short))
            self._stored.append(message)
            self._early.clear()


def load_history(conversation: Conversation) -> list[ModelMessage]:
    """The messages that lead to the conversation's head."""
    return Transcript(conversation).messages


def close_calls(messages: Sequence[ModelMessage], results: Sequence[ToolReturnPart] = ()) -> list[ModelMessage]:
    """`messages`, with an answer to each call of the last reply: from `results`, or else that no one knows."""
    answered: set[str] = set()
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            known = {part.tool_call_id: part for part in results}
            answers = [
                known.get(call.tool_call_id)
                or ToolReturnPart(call.tool_name, UNKNOWN, call.tool_call_id, outcome="interrupted")
                for call in message.tool_calls
                if call.tool_call_id not in answered
            ]
            return [*messages, ModelRequest(answers)] if answers else list(messages)
        answered.update(part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart))
    return list(messages)


def _requests(messages: Iterable[ModelMessage]) -> Iterator[ModelRequest]:
    return (message for message in messages if isinstance(message, ModelRequest))


def _abridged(messages: Sequence[ModelMessage], after: Sequence[ModelMessage] = ()) -> list[ModelMessage]:
    """Every request holds the whole instructions. The log holds them only where they change."""
    last = next(_requests(reversed(after)), None)
    short: list[ModelMessage] = []
    for message in messages:
        repeats = False
        if isinstance(message, ModelRequest):
            repeats, last = bool(last and last.instructions and last.instructions == message.instructions), message
        short.append(replace(message, instructions=_AS_BEFORE) if repeats else message)
    return short


def _encode(message: ModelMessage) -> bytes:
    return ModelMessagesTypeAdapter.dump_json([message])[1:-1]


def _decode(encoded: list[str]) -> list[ModelMessage]:
    return ModelMessagesTypeAdapter.validate_json(f"[{','.join(encoded)}]")
