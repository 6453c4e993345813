"""What a scripted model answers, and what it was asked."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

Json = dict[str, Any]


@dataclass
class Reply:
    """One answer of the model, or one fault of its service."""

    text: str = ""
    calls: Sequence[tuple[str, Json | str]] = ()  # a str is sent as the raw arguments
    status: int = 200
    error: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict[str, str])
    delta_chars: int = 64
    delta_pause: float = 0.0
    cut_after: int | None = None  # drop the connection after this many stream events
    cut_cleanly: bool = False  # as a proxy may: the stream stops there, but the HTTP response is whole
    at_limit: bool = False  # the model reached its limit of output tokens
    usage: tuple[int, int, int] | None = None  # input (cached included), cached, output


@dataclass
class Request:
    protocol: str  # chat, responses or messages
    raw: bytes
    arrived: float
    answered: float = 0.0
    refused: str = ""

    @cached_property
    def body(self) -> Json:
        return json.loads(self.raw)

    @property
    def history(self) -> list[Json]:
        items: list[Json] | str = self.body.get("messages") or self.body.get("input", [])
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    @property
    def tools(self) -> dict[str, Json]:
        """Parameter schema by tool name."""
        specs = (tool.get("function", tool) for tool in self.body.get("tools", []))
        return {s["name"]: s.get("parameters") or s.get("input_schema") or {} for s in specs if "name" in s}

    @property
    def tool_results(self) -> list[str]:
        return [text for kind, _, text in self._tool_traffic() if kind == "result"]

    @property
    def prompt(self) -> str:
        """All that the model is shown, in the order in which providers cache it."""
        system = self.body.get("system") or self.body.get("instructions") or ""
        parts = [self.body.get("tools", []), system, *self.history]
        return "".join(json.dumps(_without_cache_marks(p), ensure_ascii=False) for p in parts)

    def unpaired_tool_ids(self) -> set[str]:
        traffic = list(self._tool_traffic())
        calls = {id_ for kind, id_, _ in traffic if kind == "call"}
        return calls ^ {id_ for kind, id_, _ in traffic if kind == "result"}

    def _tool_traffic(self) -> Iterator[tuple[str, str, str]]:
        for item in self.history:
            for call in item.get("tool_calls", []):
                yield "call", call["id"], ""
            if item.get("role") == "tool":
                yield "result", item["tool_call_id"], _text(item.get("content"))
            elif item.get("type") == "function_call":
                yield "call", item["call_id"], ""
            elif item.get("type") == "function_call_output":
                yield "result", item["call_id"], _text(item.get("output"))
            elif isinstance(item.get("content"), list):
                for block in item["content"]:
                    if block.get("type") == "tool_use":
                        yield "call", block["id"], ""
                    elif block.get("type") == "tool_result":
                        yield "result", block["tool_use_id"], _text(block.get("content"))


def _text(content: list[Json] | str | None) -> str:
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""


def _without_cache_marks(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_cache_marks(v) for k, v in cast(Json, value).items() if k != "cache_control"}
    return [_without_cache_marks(v) for v in cast(list[Any], value)] if isinstance(value, list) else value


Script = Sequence[Reply] | Callable[[Request], Reply]


def call(tool: str, /, **args: Any) -> Reply:
    """A reply that calls one tool."""
    return Reply(calls=[(tool, args)])
