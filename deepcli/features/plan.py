"""Plan mode as the model meets it: a note while it lasts, and `exit_plan_mode`. `Permissions` does the refusing."""

import re
from dataclasses import dataclass

from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.events import ModeChanged, Todo
from deepcli.features.permissions import Policy
from deepcli.features.todos import get_todo_system_prompt, set_todos

Context = RunContext[DeepAgentDeps]

_PLANNING = "Plan mode is on: read and search, but change nothing. Then give a concise plan, as numbered steps, "
_FENCED = re.compile(r"^ *(```|~~~).*?^ *\1", re.MULTILINE | re.DOTALL)
_STEP_FORMS = (
    r"^#+ +(?:Step +)?\d+[.):] +(.+)",
    r"^ ?(?:\*\*)?\d+[.)] +(.+)",
    r"^ ?[-*+] +(?:\[.\] +)?(.+)",
    r"^##+ +(.+)",
    r"\A[\s#]*(.+)",
)


def steps_of(plan: str) -> list[Todo]:
    """The plan's numbered steps or, failing those, its bullets, its headings or its first line."""
    prose = _FENCED.sub("", plan.replace("\r\n", "\n"))
    found: list[str] = next(filter(None, (re.findall(form, prose, re.MULTILINE) for form in _STEP_FORMS)), [])
    steps = (step.replace("**", "").strip().rstrip(":") for step in found)
    return [Todo(step, "pending", step) for step in steps if step]


async def exit_plan_mode(ctx: Context, plan: str) -> str:
    """Only in plan mode: submit your Markdown plan for approval."""
    deps, policy = ctx.deps, ctx.deps.shared.find(Policy)
    if policy is None or policy.mode != "plan":
        raise ToolFailed("Plan mode is not on. Go on with the work.")
    if not plan.strip():
        raise ToolFailed("The plan is empty.")
    if deps.user is None:
        return "No one is here to approve it, so plan mode stays on. Give the whole plan as your final answer."
    decision = await deps.user.review_plan(plan)
    edited = f"\n\nThey edited it to:\n\n{decision.plan}" if decision.plan.strip() != plan.strip() else ""
    if not decision.approve:
        wish = f"They said: {decision.feedback}" if decision.feedback else "Ask what they want changed."
        return f"The user sent the plan back, and plan mode stays on. {wish}{edited}"
    if policy.mode == "plan":
        policy.mode = policy.mode_after_plan
        deps.emit(ModeChanged(policy.mode))
    set_todos(deps, steps_of(decision.plan))
    return f"The user approved the plan, and plan mode is off. Carry it out.{edited}\n\n{get_todo_system_prompt(deps)}"


@dataclass
class _Offer:
    """Settled at the first request, since a change to the tool list would break the provider's cache."""

    made: bool


def _is_offered(deps: DeepAgentDeps) -> bool:
    policy = deps.shared.find(Policy)
    usable = policy is not None and not deps.agent and (deps.user is not None or policy.mode == "plan")
    return deps.own.get(_Offer, lambda: _Offer(usable)).made


async def _if_offered(ctx: Context, tool: ToolDefinition) -> ToolDefinition | None:
    return tool if _is_offered(ctx.deps) else None


@dataclass
class PlanMode(AbstractCapability[DeepAgentDeps]):
    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        return FunctionToolset([Tool(exit_plan_mode, metadata=declares("none"), prepare=_if_offered, sequential=True)])

    def get_state(self, ctx: Context) -> dict[str, str] | None:
        policy = ctx.deps.shared.find(Policy)
        if policy is None or policy.mode != "plan":
            return None
        if ctx.deps.agent:
            return {"plan_mode": "Plan mode is on: read and search, but change nothing."}
        reviewed = ctx.deps.user and _is_offered(ctx.deps)
        return {"plan_mode": _PLANNING + ("to exit_plan_mode." if reviewed else "as your final answer.")}
