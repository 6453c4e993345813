"""The `ask_user` tool, offered only when there is someone to ask."""

from dataclasses import dataclass

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares


async def ask_user(ctx: RunContext[DeepAgentDeps], question: str, options: list[str]) -> str:
    """Ask the user to choose, when the choice is theirs and you cannot find it out."""
    answer = await ctx.deps.user.choose(question, options, free_text=True) if ctx.deps.user else None
    return answer or "The user gave no answer. Go on as you judge best."


@dataclass
class AskUser(AbstractCapability[DeepAgentDeps]):
    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        return FunctionToolset([Tool(ask_user, metadata=declares("none", "question"))])
