"""Subagents and teams for `create_deep_agent`. A subagent is a deep agent too, made from its parent's options."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model

from deepcli.deps import DeepAgentDeps
from deepcli.features.ask_user import AskUser
from deepcli.features.cost import Cost
from deepcli.features.faults import Backoff
from deepcli.features.files import ConsoleToolset
from deepcli.features.memory import Memory
from deepcli.features.plan import PlanMode
from deepcli.features.styles import Style
from deepcli.features.subagents.capability import Subagents
from deepcli.features.subagents.child import may_use
from deepcli.features.subagents.config import BUILT_IN, EXPLORE, GENERAL_PURPOSE, PLANNER, SubAgentConfig
from deepcli.features.subagents.control import TaskControl
from deepcli.features.subagents.supervision import Supervision
from deepcli.features.teams import Teams
from deepcli.features.web import Web
from deepcli.options import Options

Build = Callable[..., Agent[DeepAgentDeps, Any]]

_MAIN_AGENT_OPTIONS = {
    *("system_prompt", "description", "output_style", "include_memory", "subagents", "include_teams"),
    *("max_turns", "max_concurrency", "on_context_update", "own_context_files"),
}
_MAIN_AGENT_FEATURES = (AskUser, PlanMode, Memory, Style)
_DEFAULT_BACKOFF = Backoff(retries=3, initial_delay=1.0)
_BACKOFF_FIELDS = {
    "max_retries": "retries",
    "retry_initial_delay": "initial_delay",
    "retry_max_delay": "max_delay",
    "retry_backoff_multiplier": "multiplier",
    "retry_jitter": "jitter",
    "retry_on": "retry_on",
}


def delegation(
    options: Options, build: Build, tool_path: Iterable[Any] = ()
) -> Iterator[AbstractCapability[DeepAgentDeps]]:
    """`tool_path` is what the parent's calls pass through. A ready-made subagent's calls must pass through it too."""
    if not (options.get("include_subagents") or options.get("include_teams")):
        return
    configs = [
        *([GENERAL_PURPOSE] if options.get("include_general_purpose_subagent") else []),
        EXPLORE,
        *([PLANNER] if options.get("include_plan") else []),
        *(options.get("subagents") or ()),
    ]
    safeguards = [*tool_path, Cost(on_update=options.get("on_cost_update"))]
    subagents = Subagents(configs, build=partial(_subagent, options, build), safeguards=safeguards)
    yield from (subagents, TaskControl()) if options.get("include_subagents") else [Supervision()]
    if options.get("include_teams"):
        yield Teams(subagents)


def _subagent(
    parent: Options, build: Build, config: SubAgentConfig, model: Model | str | None, features: Sequence[Any]
) -> Agent[DeepAgentDeps, Any]:
    own_toolsets, kwargs = config.get("toolsets", ()), config.get("agent_kwargs", {})
    options: dict[str, Any] = {key: value for key, value in parent.items() if key not in _MAIN_AGENT_OPTIONS}
    options |= {
        "name": config["name"],
        "instructions": config["instructions"],
        "include_subagents": False,  # Its parent lends it `task`, as far as the depth allows.
        "include_skills": parent.get("include_skills") and may_use(config, "load_skill"),
        "read_only": parent.get("read_only") or config.get("read_only", False),
        "toolsets": [each for each in parent.get("toolsets") or () if not any(each is own for own in own_toolsets)],
        "backoff": _backoff(parent, config),
    }
    if files := config.get("context_files"):
        options["own_context_files"] = files
    if any(isinstance(toolset, ConsoleToolset) for toolset in own_toolsets):
        options["include_filesystem"] = False
    if "tools" in config or config.get("read_only"):
        options["builtin_tools"] = ()  # The provider runs these, out of reach of any list.
    if model is not None:
        options["context_manager_max_tokens"] = None  # It was the window of the parent's model.
    left_out = _MAIN_AGENT_FEATURES + (() if may_use(config, "web_fetch") or may_use(config, "web_search") else (Web,))
    inherited = [each for each in parent.get("capabilities") or () if not isinstance(each, left_out)]
    return build(model, **options | kwargs | {"capabilities": [*inherited, *kwargs.get("capabilities", ()), *features]})


def _backoff(parent: Options, config: SubAgentConfig) -> Backoff:
    base = parent.get("backoff") or (Backoff() if config in BUILT_IN else _DEFAULT_BACKOFF)
    return replace(base, **{_BACKOFF_FIELDS[key]: value for key, value in config.items() if key in _BACKOFF_FIELDS})
