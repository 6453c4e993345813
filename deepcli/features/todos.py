"""The `write_todos` tool. The list reaches the model at the end of the history, where it breaks no cache."""

from dataclasses import asdict, dataclass, field

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability

from deepcli.deps import DeepAgentDeps
from deepcli.effects import declares
from deepcli.events import Todo, TodosChanged
from deepcli.features.nudge import nudge
from deepcli.log import Conversation

_BOXES = {"pending": "[ ]", "in_progress": "[~]", "completed": "[x]"}


@dataclass
class _Known:
    """The list as the model last saw it."""

    todos: list[Todo] = field(default_factory=list[Todo])


def set_todos(deps: DeepAgentDeps, todos: list[Todo]) -> None:
    deps.todos[:] = todos
    deps.own.put(_Known(list(todos)))
    if deps.conversation and not deps.agent:
        deps.conversation.append("todos", [asdict(todo) for todo in todos])
    deps.emit(TodosChanged(list(todos)))


def stored_todos(conversation: Conversation) -> list[Todo]:
    entry = conversation.last("todos")
    return [Todo(**fields) for fields in entry.data] if entry else []


def get_todo_system_prompt(deps: DeepAgentDeps) -> str:
    """The current todos as a Markdown section, or nothing if there are none."""
    lines = [f"- {_BOXES[todo.status]} {todo.content}" for todo in deps.todos]
    return "\n".join(["## Current Todos", *lines]) if lines else ""


async def write_todos(ctx: RunContext[DeepAgentDeps], todos: list[Todo]) -> str:
    """Replace your todo list. Keep one for work of 3+ steps, with one item in_progress."""
    set_todos(ctx.deps, todos)
    return f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done."


@dataclass
class Todos(AbstractCapability[DeepAgentDeps]):
    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        return FunctionToolset([Tool(write_todos, metadata=declares("none"))])

    async def before_run(self, ctx: RunContext[DeepAgentDeps]) -> None:
        known = ctx.deps.own.get(_Known)
        if known.todos != ctx.deps.todos and any(todo.status != "completed" for todo in ctx.deps.todos):
            nudge(ctx, get_todo_system_prompt(ctx.deps))
            known.todos = list(ctx.deps.todos)
