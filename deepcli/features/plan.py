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
    found = next(filter(None, (re.findall(form, prose, re.MULTILINE) for form in _STEP_FORMS)), list[str]())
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


async def _for_the_main_agent(ctx: Context, tool: ToolDefinition) -> ToolDefinition | None:
    return None if ctx.deps.agent else tool


@dataclass
class PlanMode(AbstractCapability[DeepAgentDeps]):
    """Tells the model while the `Policy` is in plan mode, and gives it `exit_plan_mode` to submit a plan."""

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        tool = Tool(exit_plan_mode, metadata=declares("none"), prepare=_for_the_main_agent, sequential=True)
        return FunctionToolset([tool])

    def get_state(self, ctx: Context) -> dict[str, str] | None:
        policy = ctx.deps.shared.find(Policy)
        if policy is None or policy.mode != "plan":
            return None
        goes_to = "to exit_plan_mode" if ctx.deps.user else "as your final answer"
        task = "" if ctx.deps.agent else f" Then give a concise plan, as numbered steps, {goes_to}."
        return {"plan_mode": f"Plan mode is on: read and search, but change nothing.{task}"}
