"""What stands in for dropped messages: a summary, and all that must not depend on how good the summary is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from deepcli.events import Todo
from deepcli.features.context.archive import SEARCH
from deepcli.features.context.transcript import clip, fit
from deepcli.features.tokens import text_of, text_tokens

_FORMAT = "deep_digest_1"
_BESIDE_THE_WORDS = 500
"""Tokens that the summary and the lists get, however much the user has said."""
_GO_ON = (
    f"Earlier messages were dropped to save context; call load_tools with `{SEARCH}` to look up their details. "
    "What the user said in them follows word for word, oldest first. Go on from where the work stands."
)


def is_lasting(result: ToolReturnPart) -> bool:
    """Whether a result holds instructions, or the user's own answer."""
    return result.tool_name in ("load_skill", "exit_plan_mode", "ask_user") or _is_refusal(result)


def _is_refusal(result: ToolReturnPart) -> bool:
    return result.outcome != "success" and text_of(result).startswith("Not run: The user refused")


@dataclass
class Digest:
    """It is stored in the history that it opens, so it survives a resume, a rewind and the next compaction."""

    summary: str = ""
    system: list[SystemPromptPart] = field(default_factory=list[SystemPromptPart])
    words: list[str] = field(default_factory=list[str])
    sections: dict[str, str] = field(default_factory=dict[str, str])
    """The plan, skills and answers, by heading."""
    changed: list[str] = field(default_factory=list[str])

    @classmethod
    def of(cls, dropped: Iterable[ModelMessage]) -> Self:
        digest, calls = cls(), dict[str, ToolCallPart]()
        for part in (part for message in dropped for part in message.parts):
            match part:
                case CompactionPart():
                    stored: dict[str, Any] = (part.metadata or {}).get(_FORMAT, {})
                    digest.summary = stored.get("summary", part.content or "")
                    digest.sections |= stored.get("sections", {})
                    digest.changed += stored.get("changed", [])
                case SystemPromptPart() if part.scope != "request":
                    digest.system.append(part)
                case UserPromptPart():
                    items = [part.content] if isinstance(part.content, str) else part.content
                    digest.words += [item for item in items if isinstance(item, str)]  # not what was attached
                case ToolCallPart():
                    calls[part.tool_call_id] = part
                case ToolReturnPart() if _is_refusal(part) and part.tool_call_id in calls:
                    refused = clip(text_of(calls[part.tool_call_id]), 60)
                    digest.sections[f"Refused: {part.tool_name} {refused}"] = text_of(part)
                case ToolReturnPart(outcome="success") if part.tool_call_id in calls:
                    digest._note(part.tool_name, calls[part.tool_call_id].args_as_dict(), text_of(part))
                case _:
                    pass
        return digest

    @property
    def least_tokens(self) -> int:
        """The smallest request in which the user's words stay whole."""
        return sum(text_tokens(text) + 1 for text in (_GO_ON, *self.words)) + _BESIDE_THE_WORDS

    def _note(self, tool: str, args: dict[str, Any], result: str) -> None:
        if tool == "load_skill" and not args.get("file"):
            self.sections[f"Loaded skill: {args.get('name')}"] = result
        elif tool == "exit_plan_mode":
            self.sections["The plan"] = f"{args.get('plan')}\n\n{result}"
        elif tool == "ask_user":
            self.sections[f"The user was asked: {args.get('question')}"] = result
        elif tool in ("write_file", "edit_file"):
            self.changed.append(str(args.get("path")))

    def request(self, todos: Sequence[Todo], tokens: int) -> ModelRequest:
        """The message that opens the compacted history. Within `tokens`, the user's words are the last to yield."""
        changed = list(dict.fromkeys(self.changed))
        lists = {
            "Todos": "\n".join(f"- [{todo.status}] {todo.content}" for todo in todos),
            "Files changed so far": "\n".join(changed),
        }
        sections = [f"## {heading}\n{text}" for heading, text in (lists | self.sections).items() if text]
        tokens -= text_tokens(_GO_ON)
        words = fit(self.words, tokens - min(tokens // 5, _BESIDE_THE_WORDS))
        tokens -= sum(map(text_tokens, words))
        sections = fit(sections, tokens * 2 // 3)
        summary = clip(self.summary, tokens - sum(map(text_tokens, sections)))
        stored = {"summary": summary, "sections": self.sections, "changed": changed}
        part = CompactionPart("\n\n".join([summary, *sections, _GO_ON]).strip(), metadata={_FORMAT: stored})
        spoken = [UserPromptPart(words)] if words else []
        return ModelRequest([*self.system, part, *spoken], timestamp=datetime.now(UTC))
