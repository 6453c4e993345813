"""What happened in a conversation, and when, read from its log without pydantic-ai."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from deepcli.ledger import Charge
from deepcli.log import Conversation

_KINDS = {"turn", "resumed", "charge", "message", "tool_result", "history", "subagent", "ended"}


@dataclass
class Step:
    kind: Literal["prompt", "model", "tool", "subagent", "event"]
    agent: str
    name: str
    start: float
    """In seconds of work: the time between turns, and between attempts, is left out."""
    end: float
    gist: str = ""
    details: dict[str, Any] = field(default_factory=dict[str, Any])
    status: str = ""
    """Empty if all went well."""
    charge: Charge | None = None
    replayed: bool = False
    """A later attempt took it from the log."""


def steps_of(conversation: Conversation) -> list[Step]:
    reader, idle, last = _Reader(), 0.0, 0.0
    stored = [kind for (kind,) in conversation.log.query("SELECT DISTINCT kind FROM entries")]
    for entry in conversation.path(*(kind for kind in stored if kind.partition("@")[0] in _KINDS)):
        kind, _, agent = entry.kind.partition("@")
        if not last or entry.kind == "turn" or (kind == "resumed" and not entry.data["agent"]):
            idle += entry.time - last
        last, reader.now = entry.time, max(reader.now, entry.time - idle)
        reader.read(kind, agent, entry.data)
    return sorted(reader.steps, key=lambda step: step.start)


class _Reader:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.now = 0.0
        self._busy_since: dict[str, float] = {}
        self._paid: dict[str, Step] = {}
        self._open: dict[tuple[str, str], Step] = {}
        self._replies: set[tuple[str, str]] = set()

    def read(self, kind: str, agent: str, data: Any) -> None:
        match kind:
            case "turn" if not agent:
                self._add("prompt", "", "Prompt", data["prompt"], Prompt=data["prompt"])
            case "resumed" if not data["agent"]:
                self._resume()
            case "charge":
                agent = self._pay(Charge.from_json(data))
            case "message" if data["kind"] == "response":
                self._reply(agent, data)
            case "message" | "tool_result":
                self._results(agent, data["parts"])
            case "history":
                self._add("event", agent, "Context", "The history was made shorter.")
            case "subagent":
                agent = self._subagent(data)
            case "ended" if data["is_error"]:
                self._add("event", "", "Stopped", data["result"], Reason=data["result"]).status = "failed"
            case _:
                pass
        self._busy_since[agent] = self.now

    def _add(self, kind: Any, agent: str, name: str, gist: str = "", **details: Any) -> Step:
        self.steps.append(step := Step(kind, agent, name, self.now, self.now, gist, details))
        return step

    def _resume(self) -> None:
        if self.steps and self.steps[-1].kind == "prompt":
            self.steps.pop()  # The same prompt again.
        first = max((n for n, step in enumerate(self.steps) if step.kind == "prompt"), default=0)
        done = [step for step in self.steps[first:] if step.kind in ("model", "tool") and step.status != "interrupted"]
        for step in done:
            step.replayed = True
        self._add("event", "", "Resumed", f"A new attempt took {len(done)} finished steps from the log.")
        for key, cut_off in self._open.items():
            if cut_off.kind == "tool" and cut_off.status:
                self._open[key] = self._add("tool", cut_off.agent, cut_off.name, cut_off.gist, **cut_off.details)
                self._open[key].status = "interrupted"

    def _pay(self, charge: Charge) -> str:
        tokens = f"{charge.input_tokens:,} in ({charge.cache_read_tokens:,} cached), {charge.output_tokens:,} out"
        name = "Summary" if charge.purpose == "summary" else "Model"
        step = self._paid[charge.agent] = self._add("model", charge.agent, name, Model=charge.model, Tokens=tokens)
        step.start, step.charge = self._busy_since.get(charge.agent, self.now), charge
        return charge.agent

    def _reply(self, agent: str, message: Any) -> None:
        if (key := (agent, message["timestamp"])) in self._replies:
            return  # It is stored again when the history before it is rewritten.
        self._replies.add(key)
        step = self._paid.pop(agent, None) or self._add("model", agent, "Model")
        step.status = "interrupted" if message.get("state") == "interrupted" else ""
        for name, kind in (("Thinking", "thinking"), ("Reply", "text")):
            step.details[name] = "\n".join(part["content"] for part in message["parts"] if part["part_kind"] == kind)
        calls = [part for part in message["parts"] if part["part_kind"] == "tool-call"]
        step.gist = step.details["Reply"] or "calls " + ", ".join(call["tool_name"] for call in calls)
        for call in calls:
            arguments = _arguments(call["args"])
            subject = next((value for value in arguments.values() if isinstance(value, str)), "")
            tool = self._add("tool", agent, call["tool_name"], subject, Arguments=arguments)
            tool.status, self._open[agent, call["tool_call_id"]] = "interrupted", tool

    def _results(self, agent: str, parts: list[Any]) -> None:
        for part in parts:
            if step := self._open.pop((agent, part.get("tool_call_id")), None):
                outcome = part.get("outcome", "failed")
                step.end, step.status = self.now, "" if outcome == "success" else outcome
                step.details["Result"] = _without_media(part["content"])
            elif part["part_kind"] == "user-prompt" and not agent and self.steps and self.steps[-1].kind != "prompt":
                self._add("event", "", "Steered", str(said := _without_media(part["content"])), Message=said)

    def _subagent(self, run: Any) -> str:
        agent, key = run["agent"], (run["agent"], f"started {run['started']}")
        if key not in self._open:
            name = agent.rpartition("/")[2]
            self._open[key] = self._add("subagent", agent, name, run["description"], Task=run["description"])
        if not run["heard"]:
            step = self._open[key]
            step.end, step.details["Result"] = self.now, run["result"]
            step.status = {"done": "", "running": "interrupted"}.get(status := str(run["status"]), status)
        return agent


def _arguments(given: Any) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(given) if isinstance(given, str) else given or {})
    return {"unreadable": given}


def _without_media(content: Any) -> Any:
    match content:
        case {"media_type": str(media_type)}:
            return f"[{media_type}]"
        case list():
            return [_without_media(item) for item in content]  # pyright: ignore[reportUnknownVariableType]
        case _:
            return content
