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
    conversation.move_head(point.entry.id if point.kind == "checkpoint" else point.entry.parent)
    if point.kind != "call":
        return
    results = {entry.data["tool_call_id"]: entry for entry in conversation.entries("tool_result")}
    last_step = conversation.path("message", "tool_result", "call", back_to="message")
    answered = {entry.data["tool_call_id"] for entry in last_step if entry.kind == "tool_result"}
    begun = {entry.data["call_id"] for entry in last_step if entry.kind == "call"}
    cuts_a_subagent = bool(point.entry.data["agent"])
    for part in _calls_in(last_step):
        if (id := part["tool_call_id"]) in answered:
            continue
        if id in begun and id in results and not cuts_a_subagent:
            conversation.append("tool_result", results[id].data)
        else:
            conversation.append("tool_result", _taken_back(part))


def tell_model(conversation: Conversation, text: str) -> None:
    part = {"part_kind": "user-prompt", "content": f"<system-reminder>{text}</system-reminder>"}
    conversation.append("message", {"kind": "request", "parts": [part]})


def _calls_in(step: list[Entry]) -> list[dict[str, Any]]:
    return [part for entry in step if entry.kind == "message" for part in entry.data["parts"] if _is_call(part)]


def _is_call(part: dict[str, Any]) -> bool:
    return part["part_kind"] == "tool-call"


def _taken_back(call: dict[str, Any]) -> dict[str, Any]:
    return {
        "part_kind": "tool-return",
        "tool_name": call["tool_name"],
        "tool_call_id": call["tool_call_id"],
        "content": "The user rewound the conversation to this point, so this call did not finish.",
        "outcome": "interrupted",
    }
