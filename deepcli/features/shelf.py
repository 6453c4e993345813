"""Rare tools, which cost no tokens until the model asks for them, and break no cache when it does.

pydantic-ai's deferred capabilities add a loaded tool to the tool list, with which the cached prefix starts.
Here the list never changes: `load_tools` answers with the schemas, and the calls come through one fixed `use_tool`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import FunctionToolset, ModelResponse, RunContext, Tool, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.extension_files.ranking import best_matches
from deepcli.features.outgoing import Outgoing

Context = RunContext[DeepAgentDeps]
SHELF = "shelf"
"""The key of tool metadata that puts a tool on the shelf. Its value names the tool's group."""
_SHOWN_AT_ONCE = 8


def group_of(tool: ToolDefinition) -> str | None:
    return (tool.metadata or {}).get(SHELF)


async def load_tools(ctx: Context, name: str) -> str:
    shelved = {tool.name: tool for tool in ctx.tools.values() if group_of(tool)}
    names = [key for key, tool in shelved.items() if group_of(tool) == name] or best_matches(
        {key: f"{group_of(tool)} {tool.description}" for key, tool in shelved.items()}, name
    )
    if not names:
        raise ToolFailed(f"No tool matches. The groups: {', '.join({str(group_of(t)): 0 for t in shelved.values()})}.")
    shown, others = [shelved[key] for key in names[:_SHOWN_AT_ONCE]], names[_SHOWN_AT_ONCE:]
    lines = [f"{tool.name}: {tool.description} {json.dumps(tool.parameters_json_schema)}" for tool in shown]
    return "\n".join([*lines, *([f"Load by name: {', '.join(others[:100])}"] if others else [])])


async def use_tool(name: str, arguments: str) -> str:
    """Call a loaded tool. `arguments` is JSON."""
    raise ToolFailed(f"There is no tool {name}. load_tools finds tools.")


@dataclass
class Shelf(AbstractCapability[DeepAgentDeps]):
    groups: Mapping[str, str] = field(default_factory=dict[str, str])
    """What each group is for."""

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        listed = "; ".join(f"{name} ({purpose})" for name, purpose in self.groups.items())
        load = Tool(
            load_tools, description=f"Get more tools, by search words or group: {listed}", metadata=declares("none")
        )
        return FunctionToolset([load, Tool(use_tool, metadata=declares("none"))])

    def get_wrapper_model(self, model: Model) -> Model:
        return Outgoing(model, _without_shelved)

    async def after_model_request(
        self, ctx: Context, *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """From here on it is a call of the tool itself, for hooks, permissions and the log alike."""
        for call in response.tool_calls:
            if call.tool_name == use_tool.__name__ and isinstance(name := call.args_as_dict().get("name"), str):
                arguments: Any = call.args_as_dict().get("arguments") or "{}"
                if name in request_context.model_request_parameters.tool_defs and isinstance(arguments, str | dict):
                    call.tool_name, call.args = name, cast("str | dict[str, Any]", arguments)
                    call.id = None  # or the Responses API would replay its own copy of the call
        return response


def _without_shelved(parameters: ModelRequestParameters) -> ModelRequestParameters:
    return replace(parameters, function_tools=[tool for tool in parameters.function_tools if not group_of(tool)])
