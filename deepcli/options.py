"""The keywords of `create_deep_agent`. Each names a feature, or is passed on to pydantic-ai's `Agent`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from pydantic_ai import AgentRetries, EndStrategy, ModelSettings, Tool
    from pydantic_ai.capabilities import AgentCapability
    from pydantic_ai.models import Model
    from pydantic_ai.native_tools import AbstractNativeTool
    from pydantic_ai.toolsets import AgentToolset

    from deepcli.deps import DeepAgentDeps
    from deepcli.features.faults import Backoff
    from deepcli.features.hooks import AgentMiddleware, Hook
    from deepcli.features.meter import CostInfo
    from deepcli.features.permissions import PermissionHandler
    from deepcli.features.skills import Skill
    from deepcli.features.styles import OutputStyle
    from deepcli.features.subagents.config import SubAgentConfig
    from deepcli.undo import CheckpointStore


class AgentOptions(TypedDict, total=False):
    """What goes to `Agent` unchanged."""

    tools: Sequence[Tool[DeepAgentDeps] | Callable[..., Any]]
    toolsets: Sequence[AgentToolset[DeepAgentDeps]]
    system_prompt: str | Sequence[str]
    name: str | None
    description: str | None
    model_settings: ModelSettings | None
    end_strategy: EndStrategy
    defer_model_check: bool
    validation_context: Any
    metadata: Any
    tool_timeout: float | None
    max_concurrency: Any
    max_tool_concurrency: Any


class DeepOptions(TypedDict, total=False):
    instructions: str | None
    """Who the agent is and what it is for. It replaces the first paragraph of the default prompt."""
    capabilities: Sequence[AgentCapability[DeepAgentDeps]]
    """Your own pydantic-ai capabilities. Their tools take the same path as ours."""
    builtin_tools: Sequence[AbstractNativeTool]
    """Tools that the provider runs, such as `WebSearchTool()`."""
    history_processors: Sequence[Callable[..., Any]]
    """Functions that rewrite the history before each request."""
    retries: int | AgentRetries | None
    """How often in a row the model may get a call or its output wrong. By default only the loop guard limits calls."""
    result_retries: int | None
    """The same, for the output alone."""
    backoff: Backoff
    """How a failed request is tried again."""
    fallback_model: Model | str | None
    """Takes a request that the main model could not answer."""
    patch_tool_calls: bool
    """Accept a `message_history` with unanswered calls, and tell the model that their outcome is unknown."""

    include_todo: bool
    """The `write_todos` tool."""
    include_filesystem: bool
    """The file and search tools, and `execute` where the backend has a shell."""
    image_support: bool
    """`read_file` shows images to the model."""
    context_files: Sequence[str] | None
    """Backend files whose text joins the instructions."""
    own_context_files: Sequence[str]
    """The same, and never kept from a subagent."""
    context_discovery: bool
    """Look for DEEP.md, AGENTS.md, CLAUDE.md and SOUL.md."""
    project_root: Path | None
    """A folder above the backend's root, from which context files are discovered and changes are recorded."""
    context_user_dirs: Sequence[Path]
    """Folders with the user's own context files."""
    share_claude_md: bool
    """Subagents see CLAUDE.md too."""

    interrupt_on: Mapping[str, bool] | None
    """Tools that need approval, by name."""
    permission_handler: PermissionHandler | None
    """Answers those approvals."""
    read_only: bool
    """Refuse every call that could write."""
    hooks: Sequence[Hook] | None
    """`Hook`s: commands or functions that run at Claude Code's events."""
    middleware: Sequence[AgentMiddleware] | None
    """`AgentMiddleware`s, on the same path as hooks."""

    include_checkpoints: bool
    """Record each change, so that it can be undone."""
    checkpoint_frequency: Literal["every_tool", "every_turn", "manual_only"]
    """When a point to go back to is made."""
    max_checkpoints: int | None
    """How many points are kept. `None` keeps all."""
    checkpoint_store: CheckpointStore | None
    """Where they are kept."""

    include_subagents: bool
    """The `task` tool, and the built-in `explore`."""
    subagents: Sequence[SubAgentConfig] | None
    """Your own subagents."""
    include_general_purpose_subagent: bool
    """The built-in `general-purpose`."""
    include_plan: bool
    """The built-in `planner`."""
    include_teams: bool
    """Named members with a shared todo list and messages."""

    include_skills: bool
    """The `load_skill` tool, if there is a skill to load."""
    skills: Sequence[Skill | Mapping[str, Any]] | None
    """Skills, given directly."""
    skill_directories: Sequence[str | Path | Mapping[str, Any]] | None
    """Folders to find skills in."""
    output_style: str | OutputStyle | None
    """A style's name, or an `OutputStyle`."""
    styles_dir: str | Path | None
    """A folder with more styles."""
    include_memory: bool
    """The `remember` tool, and MEMORY.md at the end of the history."""
    memory_dir: str
    """The backend folder of MEMORY.md."""

    context_manager: bool
    """Compact the history when it nears the window."""
    context_manager_max_tokens: int | None
    """The window, if not the model's own."""
    on_context_update: Callable[[float, int, int], Any] | None
    """Called with the share used, the tokens used and the window."""
    eviction_token_limit: int | None
    """A larger tool result is stored in a file that the model can page. `None` turns this off."""
    eviction_dir: str
    """The backend folder for those files."""
    verify: bool | str
    """Send the model back once if it edits code and runs no check: this command or, with `True`, a detected one."""
    cost_tracking: bool
    """Enter each request in `deps.ledger`."""
    cost_budget_usd: float | None
    """Stop before the ledger passes this."""
    max_turns: int | None
    """Stop after this many requests of the main agent in one run."""
    on_cost_update: Callable[[CostInfo], Any] | None
    """Called with a `CostInfo` after each request."""


class Options(AgentOptions, DeepOptions, total=False):
    """The keywords of `create_deep_agent`."""


DEFAULTS: DeepOptions = {
    "include_todo": True,
    "include_filesystem": True,
    "include_subagents": True,
    "include_general_purpose_subagent": True,
    "include_plan": True,
    "include_skills": True,
    "context_manager": True,
    "cost_tracking": True,
    "checkpoint_frequency": "every_tool",
    "max_checkpoints": 20,
    "memory_dir": "/.deep/memory",
    "eviction_token_limit": 20_000,
}
"""All other options are off, or empty, by default."""
