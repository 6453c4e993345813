"""All that was said in a stored conversation, each thing once and as it first arrived. It needs no pydantic-ai."""

from collections.abc import Iterator
from typing import Any

from deepcli.log import Conversation, Entry

Json = dict[str, Any]
_KINDS = ("turn", "message", "history", "tool_result")


def record_of(conversation: Conversation) -> list[Json]:
    """pydantic-ai's messages as JSON, with `{"kind": "turn", "prompt": …}` where each turn starts.

    The log repeats itself: a result is stored alone and then in its request, and a rewritten history stores old
    messages again, merged or with results cleared. A kill or a compaction may leave only one of the copies.
    """
    record: list[Json] = []
    seen: set[str] = set()
    unanswered: set[str] = set()

    def is_new(item: Json) -> bool:
        if item.get("tool_name"):
            new = item["tool_call_id"] in unanswered
            unanswered.discard(item["tool_call_id"])
        else:
            new = (key := f"{item.get('part_kind')} {item.get('timestamp') or item}") not in seen
            seen.add(key)
        return new

    for message in (message for entry in conversation.path(*_KINDS) for message in _messages(entry)):
        if message["kind"] == "turn":
            record.append(message)
        elif message["kind"] == "response":
            if is_new(message):
                record.append(message)
                unanswered = {part["tool_call_id"] for part in message["parts"] if part["part_kind"] == "tool-call"}
        elif parts := [part for part in message["parts"] if is_new(part)]:
            earlier: list[Json] = record.pop()["parts"] if record and record[-1]["kind"] == "request" else []
            record.append(message | {"parts": earlier + parts, "instructions": None})
    return record


def _messages(entry: Entry) -> Iterator[Json]:
    if entry.kind == "turn":
        yield {"kind": "turn", **entry.data}
    elif entry.kind != "history":
        yield entry.data
    else:  # only its last message can be new, and a summary is nothing that was said
        yield from (m for m in entry.data[-1:] if all(part["part_kind"] != "compaction" for part in m["parts"]))
