"""The places in a conversation that a rewind can go back to, and moving the conversation there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from deepcli.log import Conversation, Entry

Frequency = Literal["every_tool", "every_turn", "manual_only"]
PointKind = Literal["turn", "call", "checkpoint"]
KINDS: dict[Frequency, tuple[PointKind, ...]] = {
    "every_tool": ("turn", "call", "checkpoint"),
    "every_turn": ("turn", "checkpoint"),
    "manual_only": ("checkpoint",),
}


class CallRecord(TypedDict):
    """The log's `call` entry, written just before a tool runs."""

    call_id: str
    tool: str
    label: str
    agent: str
    journal: str | None
    """The call's id in the journal, if it could change files."""
    lasting: str | None
    """What it does that no rewind takes back."""


@dataclass(frozen=True)
class Point:
    """The moment before a turn or a tool call, or the moment that a checkpoint was named."""

    kind: PointKind
    name: str
    """`3` for a turn, `3.2` for its second call, or what the user called it."""
    label: str
    entry: Entry

    @property
    def title(self) -> str:
        return f"checkpoint {self.name}" if self.kind == "checkpoint" else f"before {self.kind} {self.name}"


def points_of(conversation: Conversation) -> Iterator[Point]:
    turn = call = 0
    for entry in conversation.path(*KINDS["every_tool"]):
        if entry.kind == "turn":
            turn, call = turn + 1, 0
            yield Point("turn", str(turn), entry.data["prompt"], entry)
        elif entry.kind == "checkpoint":
            yield Point("checkpoint", entry.data["name"], entry.data["name"], entry)
        elif entry.data["call_id"]:
            call += 1
            yield Point("call", f"{turn}.{call}", label_of(entry.data), entry)


def label_of(record: CallRecord) -> str:
    return f"{record['agent'] and record['agent'] + ': '}{record['tool']} {record['label']}".strip()


def calls_since(conversation: Conversation, entry: int) -> list[Entry]:
    """Those on branches that were rewound count too: if only the conversation went back, their changes are there."""
    calls = {call.id: call for call in conversation.path("call") + conversation.entries("call") if call.id >= entry}
    return [calls[id] for id in sorted(calls)]


def go_back(conversation: Conversation, point: Point) -> None:
    """Make `point` the end of the conversation. Calls that it cuts off get a result that says so."""
    later = [entry for entry in conversation.path("tool_result") if entry.id > point.entry.id]
    conversation.move_head(point.entry.id if point.kind == "checkpoint" else point.entry.parent)
    if point.kind != "call":
        return
    step = _last_step(conversation)
    # A call that began earlier, alongside the one at the point, is not undone. Its result stands.
    standing = set[str]() if point.entry.data["agent"] else {e.data["call_id"] for e in step if e.kind == "call"}
    results = {part["tool_call_id"]: part for part in reversed(_parts(later, "tool_result"))}
    answered = {part["tool_call_id"] for part in _parts(step, "tool_result")}
    for call in _parts(step, "message"):
        if call["part_kind"] == "tool-call" and (id := call["tool_call_id"]) not in answered:
            result = results[id] if id in standing and id in results else _taken_back(call)
            conversation.append("tool_result", {"kind": "request", "parts": [result]})


def tell_model(conversation: Conversation, text: str) -> None:
    """Add a message. It takes in the results of a step that was cut off, as the step's own message would have."""
    note = {"part_kind": "user-prompt", "content": [{"kind": "text-content", "content": f"[{text}]"}]}
    conversation.append(
        "message", {"kind": "request", "parts": [*_parts(_last_step(conversation), "tool_result"), note]}
    )


def _last_step(conversation: Conversation) -> list[Entry]:
    return conversation.path("message", "tool_result", "call", back_to="message")


def _parts(entries: list[Entry], kind: str) -> list[dict[str, Any]]:
    return [part for entry in entries if entry.kind == kind for part in entry.data["parts"]]


def _taken_back(call: dict[str, Any]) -> dict[str, Any]:
    return {
        "part_kind": "tool-return",
        "tool_name": call["tool_name"],
        "tool_call_id": call["tool_call_id"],
        "content": "The user rewound the conversation to this point, so this call did not finish.",
        "outcome": "interrupted",
    }
