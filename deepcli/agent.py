"""`create_deep_agent`: assembly, and nothing else."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, TypeGuard, Unpack, cast

from pydantic_ai import Agent, AgentRetries, DeferredToolRequests, UsageLimits
from pydantic_ai.capabilities import AgentCapability, Caching, NativeTool, ProcessHistory
from pydantic_ai.models import Model
from pydantic_ai.output import OutputDataT, OutputSpec

from deepcli.delegation import delegation
from deepcli.deps import DeepAgentDeps
from deepcli.features.checkpoints import Checkpoints
from deepcli.features.context import ContextManager, HistorySearch
from deepcli.features.context_files import ContextFiles
from deepcli.features.cost import Cost
from deepcli.features.faults import Backoff, Faults
from deepcli.features.files import Files
from deepcli.features.fused import Feature, fuse
from deepcli.features.guards.loops import LoopGuard
from deepcli.features.guards.verify import Verify
from deepcli.features.hooks import Hooks
from deepcli.features.memory import Memory
from deepcli.features.permissions import Permissions
from deepcli.features.prompt import IDENTITY, Workplace
from deepcli.features.recorder import Recorder
from deepcli.features.reporting import Reporting
from deepcli.features.shell import Commands, Jobs
from deepcli.features.skills import Skills
from deepcli.features.spill import Spill
from deepcli.features.styles import Style
from deepcli.features.todos import Todos
from deepcli.features.tool_errors import ToolErrors
from deepcli.features.uploads import Uploads
from deepcli.history import close_calls
from deepcli.options import DEFAULTS, DeepOptions, Options

Capabilities = Iterator[AgentCapability[DeepAgentDeps]]


class DeepAgent(Agent[DeepAgentDeps, OutputDataT]):
    """An `Agent` whose runs need no `deps` and do not stop at pydantic-ai's 50 requests."""

    patch_tool_calls: bool = False

    if not TYPE_CHECKING:  # the overloads of `Agent.iter` hold as they are

        def iter(self, user_prompt=None, *, deps=None, usage_limits=None, message_history=None, **options):
            if message_history and self.patch_tool_calls and not options.get("deferred_tool_results"):
                message_history = close_calls(message_history)
            return super().iter(
                user_prompt,
                deps=deps or DeepAgentDeps(),
                usage_limits=usage_limits or UsageLimits(request_limit=None),
                message_history=message_history,
                **options,
            )


def create_deep_agent(
    model: Model | str | None = "openai:gpt-4.1",
    *,
    output_type: OutputSpec[OutputDataT] = str,
    **options: Unpack[Options],
) -> Agent[DeepAgentDeps, OutputDataT]:
    """A pydantic-ai agent with todos, file tools, a shell, subagents and skills. `Options` lists the keywords."""
    chosen = cast(Options, {**DEFAULTS, **options})
    passed_on: dict[str, Any] = {key: value for key, value in options.items() if key not in DeepOptions.__annotations__}
    # pydantic-ai would put its announcement before the instructions in mid-conversation, and so break the cache.
    settings: Any = {"framing_announcement": "never", **(options.get("model_settings") or {})}
    capabilities = [*_tool_path(chosen), *_features(chosen), *_request_path(chosen)]
    keywords: dict[str, Any] = {"defer_model_check": True, "name": "deep", **passed_on, "model_settings": settings}
    outputs = [output_type, DeferredToolRequests] if _defers(chosen) else output_type
    agent = DeepAgent(
        model,
        output_type=cast("OutputSpec[OutputDataT]", outputs),
        deps_type=DeepAgentDeps,
        instructions=options.get("instructions") or IDENTITY,
        retries=_retries(chosen),
        capabilities=[fuse(filter(_is_ours, capabilities)), *filterfalse(_is_ours, capabilities)],
        **keywords,
    )
    agent.patch_tool_calls = options.get("patch_tool_calls", False)
    return agent


def _tool_path(options: Options) -> Capabilities:
    """What every call passes through, in this order, on its way to the tool."""
    yield Reporting()  # outermost, so that a result is stored before anyone hears of it
    yield Recorder()
    yield ToolErrors()
    if options.get("hooks") or options.get("middleware"):
        yield Hooks(options.get("hooks") or (), options.get("middleware") or ())
    yield Permissions(
        options.get("interrupt_on"),
        options.get("permission_handler"),
        options.get("read_only", False),
        _defers(options),
    )
    if options.get("include_checkpoints"):
        yield Checkpoints(
            options.get("checkpoint_store"),
            options.get("checkpoint_frequency", "every_tool"),
            options.get("max_checkpoints"),
            root=options.get("project_root"),
        )
    if limit := options.get("eviction_token_limit"):
        yield Spill(limit, options.get("eviction_dir", "/.deep/spill"))
    if verify := options.get("verify"):
        yield Verify(None if verify is True else verify)


def _features(options: Options) -> Capabilities:
    """Tools and instructions. What differs least between conversations comes first, for the provider's cache."""
    yield Uploads()
    if options.get("include_todo"):
        yield Todos()
    if options.get("include_filesystem"):
        yield from (Files(options.get("image_support", False)), Commands(), Jobs(), Workplace())
    # After Hooks and Verify, which then judge the end of a run only once its subagents have been waited for.
    yield from delegation(options, create_deep_agent, _tool_path(options))
    if options.get("include_skills") and (options.get("skills") or options.get("skill_directories")):
        yield Skills(options.get("skills") or (), options.get("skill_directories") or ())
    if style := options.get("output_style"):
        yield Style(style, options.get("styles_dir"))
    if options.get("context_files") or options.get("context_discovery") or options.get("own_context_files"):
        yield ContextFiles(
            options.get("context_files") or (),
            options.get("context_discovery", False),
            own_paths=options.get("own_context_files", ()),
            project_root=options.get("project_root"),
            user_dirs=options.get("context_user_dirs", ()),
            share_claude_md=options.get("share_claude_md", False),
        )
    if options.get("include_memory"):
        yield Memory(options.get("memory_dir", "/.deep/memory"))
    yield from map(NativeTool[DeepAgentDeps], options.get("builtin_tools", ()))
    yield from options.get("capabilities") or ()


def _request_path(options: Options) -> Capabilities:
    """What every request passes through on its way to the model."""
    yield from map(ProcessHistory[DeepAgentDeps], options.get("history_processors") or ())
    yield LoopGuard()
    if options.get("context_manager"):
        yield ContextManager(options.get("context_manager_max_tokens"), options.get("on_context_update"))
        yield HistorySearch()
    if options.get("cost_tracking") or options.get("cost_budget_usd") is not None or options.get("max_turns"):
        yield Cost(options.get("cost_budget_usd"), options.get("max_turns"), options.get("on_cost_update"))
    yield Caching()
    yield Faults(options.get("backoff", Backoff()), options.get("fallback_model"))


def _is_ours(capability: object) -> TypeGuard[Feature]:
    """Other capabilities may count on being pydantic-ai's direct children, so they are left as they are."""
    return type(capability) is Caching or type(capability).__module__.startswith("deepcli.features.")


def _defers(options: Options) -> bool:
    """With no handler, a call that needs approval ends the run with `DeferredToolRequests`, as in pydantic-ai."""
    return any((options.get("interrupt_on") or {}).values()) and not options.get("permission_handler")


def _retries(options: Options) -> AgentRetries:
    given = options.get("retries")
    retries: AgentRetries = {"tools": 1000, "output": 5}
    retries |= {"tools": given, "output": given} if isinstance(given, int) else given or {}
    if (for_output := options.get("result_retries")) is not None:
        retries["output"] = for_output
    return retries
