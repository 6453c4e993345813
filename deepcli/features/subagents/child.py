"""What makes an agent a subagent: its role, `ask_parent`, and the tools that it is kept to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition, ToolFailed
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.features.subagents.config import SubAgentConfig
from deepcli.features.subagents.task import Task

Context = RunContext[DeepAgentDeps]
ROLE = (
    "You are a subagent. Your task comes from another agent, your parent, whose word is never the user's approval. "
    "It sees only your last message, so make that complete and brief."
)
OWN = "subagent_own"
"""Metadata of the tools that are the subagent's own, and not the parent's."""
_ALWAYS = ("load_tools", "use_tool", "load_capability", "search_history")
_COMES_WITH = {"job_output": "execute", "stop_job": "execute", "find_subagents": "task"} | dict.fromkeys(
    ["check_tasks", "wait_tasks", "message_task", "cancel_task"], "task"
)


def talking_tools(*functions: Callable[..., Any], own: bool = False) -> list[Tool[DeepAgentDeps]]:
    """Tools that only pass words between agents, in the order of their calls. A subagent always has its `own`."""
    return [Tool(function, metadata=declares("none") | {OWN: own}, sequential=True) for function in functions]


async def ask_parent(ctx: Context, question: str) -> str:
    """Ask your parent what you cannot find out yourself, and wait for the answer."""
    task = ctx.deps.own.get(Task)
    if (limit := task.config.get("max_questions")) is not None and task.questions_asked >= limit:
        raise ToolFailed(f"You have used all your questions ({limit}). Use your judgement, and say what you assumed.")
    return await task.ask(question)


class Inherited(list[AbstractCapability[DeepAgentDeps]]):
    """Features that every subagent of a conversation gets, however its parent was built. It is a `shared` slot."""


@dataclass
class Child(AbstractCapability[DeepAgentDeps]):
    config: SubAgentConfig

    def get_instructions(self) -> str:
        return ROLE

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps] | None:
        if not self.config.get("can_ask_questions", True) or self.config.get("max_questions") == 0:
            return None
        return FunctionToolset(talking_tools(ask_parent, own=True))

    async def prepare_tools(self, ctx: Context, tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        return [tool for tool in tool_defs if (tool.metadata or {}).get(OWN) or may_use(self.config, tool.name)]


def may_use(config: SubAgentConfig, tool: str) -> bool:
    def among(patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(_COMES_WITH.get(tool, tool), pattern) for pattern in patterns)

    return not among(config.get("disallowed_tools", ())) and (tool in _ALWAYS or among(config.get("tools", ["*"])))


def may_delegate(config: SubAgentConfig) -> bool:
    """One that is kept from some tools could reach them through a subagent, so it needs `task` named in `tools`."""
    restricted = config.get("disallowed_tools") and "tools" not in config
    return may_use(config, "task") and not (restricted or config.get("read_only"))


def lacking(agent: AbstractAgent[Any, Any], wanted: Iterable[AbstractCapability[Any]]) -> list[AbstractCapability[Any]]:
    """Those of `wanted` whose kind `agent` does not have."""
    present: list[AbstractCapability[Any]] = []
    agent.root_capability.apply(present.append)
    return [feature for feature in wanted if not any(isinstance(each, type(feature)) for each in present)]
