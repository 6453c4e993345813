"""What left the window, and the tool that finds it again."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic_ai import RunContext, Tool
from pydantic_ai.capabilities import Capability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares

SEARCH = "history-search"
_HITS, _AROUND = 6, 300


@dataclass
class _Unlogged:
    """The archive of a subagent, or of an agent that has no log."""

    texts: list[str] = field(default_factory=list[str])


def archive(deps: DeepAgentDeps, texts: list[str]) -> None:
    if deps.conversation and not deps.agent:
        deps.conversation.append("dropped", texts)
    else:
        deps.own.get(_Unlogged).texts += texts


def _archived(deps: DeepAgentDeps) -> Iterable[str]:
    if deps.conversation and not deps.agent:
        return (text for entry in deps.conversation.path("dropped") for text in entry.data)
    return deps.own.get(_Unlogged).texts


async def search_history(ctx: RunContext[DeepAgentDeps], query: str) -> str:
    """Find passages of this conversation that were cleared or summarised, by the words in them."""
    phrase = query.lower().strip()
    words = sorted(set(phrase.split()), key=len, reverse=True)
    hits: dict[str, tuple[int, int]] = {}
    for age, text in enumerate(_archived(ctx.deps)):
        lower = text.lower()
        if found := [word for word in words if word in lower]:
            whole = phrase in lower
            hits[_excerpt(text, lower.index(phrase if whole else found[0]))] = (len(found) + whole, age)
    best = sorted(hits, key=hits.__getitem__, reverse=True)[:_HITS]
    return "\n\n---\n\n".join(best) or "Nothing that left the context has these words."


def _excerpt(text: str, position: int) -> str:
    start, end = max(0, position - _AROUND), position + 2 * _AROUND
    speaker = f"{text.partition(':')[0]}: ..." if start else ""
    return speaker + text[start:end] + ("..." if end < len(text) else "")


class HistorySearch(Capability[DeepAgentDeps]):
    """The `search_history` tool, on demand."""

    def __init__(self) -> None:
        tool = Tool(search_history, metadata=declares("none", label="query"))
        super().__init__(id=SEARCH, description="find what was compacted", tools=[tool], defer_loading=True)
