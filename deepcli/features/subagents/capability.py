"""The `task` tool."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from pydantic_ai import (
    Agent,
    AgentRunResult,
    FunctionToolset,
    RunContext,
    Tool,
    ToolDefinition,
    ToolFailed,
    UsageLimits,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.features.permissions import Permissions
from deepcli.features.subagents.catalog import get_subagent_system_prompt, is_searched, search
from deepcli.features.subagents.child import OWN, Child, Inherited, lacking, may_delegate
from deepcli.features.subagents.config import GENERAL_PURPOSE, Mode, SubAgentConfig, by_name, runs_in_background
from deepcli.features.subagents.control import TaskControl
from deepcli.features.subagents.desk import Desk
from deepcli.features.subagents.records import depth_of
from deepcli.features.subagents.supervision import Supervision
from deepcli.features.subagents.task import Runner, Task
from deepcli.text import did_you_mean

MAX_DEPTH = 2
"""A subagent may have subagents, and those may not."""

Context = RunContext[DeepAgentDeps]
Feature = AbstractCapability[DeepAgentDeps]
AnyAgent = AbstractAgent[DeepAgentDeps, Any]


def _plain_agent(config: SubAgentConfig, model: Model | str | None, features: Sequence[Feature]) -> AnyAgent:
    kwargs: dict[str, Any] = {"instructions": config["instructions"], **config.get("agent_kwargs", {})}
    kwargs["capabilities"] = [*kwargs.get("capabilities", ()), *features]
    return Agent(model, deps_type=DeepAgentDeps, **kwargs)


class Subagents(Supervision):
    """Lets an agent delegate to `subagents`, and to the ready-made agents in `deps.subagents`.

    `build` makes a subagent, with its own model if it has one and with some features, when it is first needed.
    `safeguards` are added to any subagent that lacks them, so that a ready-made agent too is held to its parent's
    rules and budget.
    """

    def __init__(
        self,
        subagents: Iterable[SubAgentConfig] = (),
        *,
        build: Callable[[SubAgentConfig, Model | str | None, Sequence[Feature]], AnyAgent] = _plain_agent,
        safeguards: Sequence[Feature] = (),
    ) -> None:
        super().__init__(id="subagents")
        self._configs = by_name(subagents)
        self.default = self._configs.get(GENERAL_PURPOSE["name"], GENERAL_PURPOSE)
        """What a team's member is, unless the lead says otherwise."""
        self._build, self._safeguards = build, safeguards
        self._built: dict[tuple[str, bool], AnyAgent] = {}
        self._listing = get_subagent_system_prompt(self._configs.values())

    def get_instructions(self) -> Callable[[Context], Any]:
        async def listing(ctx: Context) -> str:
            return get_subagent_system_prompt(self._all(ctx).values()) if ctx.deps.subagents else self._listing

        return listing

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        async def if_searched(ctx: Context, tool: ToolDefinition) -> ToolDefinition | None:
            return tool if searched or (ctx.deps.subagents and is_searched(self._all(ctx).values())) else None

        searched = is_searched(self._configs.values())
        return FunctionToolset(
            [
                Tool(self.task, metadata=declares("none", "subagent_type", label="description")),
                Tool(self.find_subagents, metadata=declares("none"), prepare=if_searched),
            ]
        )

    async def task(self, ctx: Context, description: str, subagent_type: str, mode: Mode = "auto") -> str:
        """Delegate to a subagent, which sees only `description`. Calls run in parallel; async ones report later."""
        if not description.strip():
            raise ToolFailed("The description is empty. Say what the subagent should do.")
        if depth_of(ctx.deps.agent) >= MAX_DEPTH:  # A ready-made agent brings its own `task`.
            raise ToolFailed("Subagents at this depth cannot delegate. Do the work yourself.")
        desk = Desk.of(ctx.deps)
        if "#" in subagent_type and (task := desk.tasks.get(subagent_type)):
            task.tell(description, ctx.run_id)
            if runs_in_background(task.config, mode) or (mode == "auto" and task.started_in_background):
                return f"Sent to {task.name}."
            return await task.outcome()
        config = self.config_of(ctx, subagent_type)
        name = desk.name_for(config["name"], description, ctx.tool_call_id or "", _task_calls(ctx))
        task = Task(name, config, self.runner(ctx, config), ctx.deps)
        task.started_in_background = runs_in_background(config, mode)
        task.start(description, ctx.run_id, background=task.started_in_background, call_id=ctx.tool_call_id or "")
        if task.started_in_background:
            return f"{name} works in the background. Its result will reach you, also if you end your reply to wait."
        return await task.outcome()

    async def find_subagents(self, ctx: Context, query: str) -> str:
        """Search the subagents by keywords."""
        return search(self._all(ctx).values(), query) or "None matches. Try other words, or do the work yourself."

    def config_of(self, ctx: Context, name: str) -> SubAgentConfig:
        configs = self._all(ctx)
        if config := configs.get(name) or next((c for n, c in configs.items() if n.lower() == name.lower()), None):
            return config
        listing = get_subagent_system_prompt(configs.values())
        raise ToolFailed(f"There is no subagent {name!r}.{did_you_mean(name, configs)}\n{listing}")

    def runner(self, ctx: Context, config: SubAgentConfig, *features: Feature) -> Runner:
        """What runs the subagent of `config` under the agent of `ctx`, with `features` added."""
        wanted = [*self._safeguards, *ctx.deps.shared.get(Inherited), Supervision()]

        async def run(prompt: str, deps: DeepAgentDeps, history: list[ModelMessage]) -> AgentRunResult[Any]:
            ready_made = deps.subagents.get(config["name"])
            agent = ready_made or self._agent(config, depth_of(deps.agent))
            added = [*lacking(agent, wanted), *features]
            if ready_made:  # Its own `Permissions` know nothing of the parent's restrictions.
                added += [check for check in self._safeguards if _restricts(check) and check not in added]
            return await agent.run(
                prompt,
                deps=deps,
                message_history=history,
                model=None if agent.model else cast(Model, ctx.model),
                toolsets=[toolset.with_metadata(**{OWN: True}) for toolset in config.get("toolsets", ())],
                capabilities=[*added, Child(config)],
                usage_limits=UsageLimits(request_limit=config.get("max_turns")),
                infer_name=False,
            )

        return run

    def _agent(self, config: SubAgentConfig, depth: int) -> AnyAgent:
        nests = depth < MAX_DEPTH and may_delegate(config)
        if (key := (config["name"], nests)) not in self._built:
            model = given() if callable(given := config.get("model")) else given
            self._built[key] = self._build(config, model, [self, TaskControl()] if nests else [Supervision()])
        return self._built[key]

    def _all(self, ctx: Context) -> dict[str, SubAgentConfig]:
        ready_made = (
            SubAgentConfig(name=name, description=agent.description or name, instructions="")
            for name, agent in ctx.deps.subagents.items()
        )
        return self._configs | by_name(ready_made)


def _restricts(feature: Feature) -> bool:
    return isinstance(feature, Permissions) and bool(feature.interrupt_on or feature.read_only)


def _task_calls(ctx: Context) -> list[str]:
    """The ids of the `task` calls in the reply that is being carried out."""
    reply = next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)
    return [call.tool_call_id for call in reply.tool_calls if call.tool_name == "task"] if reply else []
