"""Many features as one capability, which halves the cost of a step.

At each step pydantic-ai calls some twenty hooks of every capability, each with a copy of the context, passes every
stream event through all of them, and starts tasks for each toolset. Most features have one hook and one tool.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AbstractToolset, CombinedToolset, FunctionToolset, RunContext, Tool, ToolsetTool
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability, WrapperCapability

from deepcli.deps import DeepAgentDeps
from deepcli.features.shelf import SHELF, Shelf

Feature = AbstractCapability[DeepAgentDeps]
_CALLED_AT_EACH_STEP = (
    *("before_node_run", "after_node_run", "wrap_run_event_stream", "prepare_tools"),
    *("before_model_request", "prepare_model_request", "after_model_request"),
    *(f"{when}_tool_{stage}" for when in ("before", "wrap", "after") for stage in ("validate", "execute")),
)


@dataclass
class Fused(WrapperCapability[DeepAgentDeps]):
    """Each hook still runs through a `CombinedCapability`, but through one of only the features that have it."""

    toolset: AbstractToolset[DeepAgentDeps] | None = None

    def get_toolset(self) -> AbstractToolset[DeepAgentDeps] | None:
        return self.toolset

    async def for_run(self, ctx: RunContext[DeepAgentDeps]) -> Feature:
        bound: Any = copy(await super().for_run(ctx))
        features: list[Feature] = bound.wrapped.capabilities
        for hook in _CALLED_AT_EACH_STEP:
            inherited = getattr(AbstractCapability, hook)
            having = [each for each in features if getattr(type(each), hook) is not inherited]
            setattr(bound, hook, getattr(CombinedCapability(having), hook))
        return bound


class _Tools(FunctionToolset[DeepAgentDeps]):
    """Listed once a run, not once a step: whether one of our tools is offered does not change within a run."""

    _listed: dict[str, ToolsetTool[DeepAgentDeps]] | None = None

    async def for_run(self, ctx: RunContext[DeepAgentDeps]) -> "_Tools":
        return copy(self)

    async def get_tools(self, ctx: RunContext[DeepAgentDeps]) -> dict[str, ToolsetTool[DeepAgentDeps]]:
        if self._listed is None:
            self._listed = await super().get_tools(ctx)
        return dict(self._listed)


def fuse(features: Iterable[Feature]) -> Fused:
    """A deferred feature must be only tools: they go on the `Shelf`."""
    features = list(features)
    rare = [feature for feature in features if feature.defer_loading]
    always = [feature for feature in features if not feature.defer_loading]
    if rare:
        always.append(Shelf({str(feature.id): str(feature.description) for feature in rare}))
    tools: list[Tool[DeepAgentDeps]] = []
    others: list[Any] = []
    for feature in (*always, *rare):
        toolset: Any = feature.get_toolset()
        if type(toolset) is FunctionToolset:
            tools += [_shelved(tool, feature) if feature.defer_loading else tool for tool in toolset.tools.values()]
        elif toolset is not None:
            others.append(toolset)
    merged = _Tools(tools, id="deep")
    return Fused(CombinedCapability(always), CombinedToolset([merged, *others]) if others else merged)


def _shelved(tool: Tool[DeepAgentDeps], feature: Feature) -> Tool[DeepAgentDeps]:
    tool = copy(tool)
    tool.metadata = {**(tool.metadata or {}), SHELF: feature.id}
    return tool
