"""The commands that belong to no one feature."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, get_args

from deepcli.app.commands.registry import Command, Copy, Exit, Outcome, Say
from deepcli.app.config import Config, Effort
from deepcli.app.models.providers import CLAUDE_FAMILY, SERVICES, has_key_for
from deepcli.errors import UsageError
from deepcli.text import did_you_mean

if TYPE_CHECKING:
    from deepcli.app.session import Session

KEYS = {
    "Enter": "Send, or steer a running turn",
    "Esc": "Interrupt. Twice: rewind",
    "Shift+Tab": "Change the mode: edit, plan, ask, auto",
    "Ctrl+J": "Start a new line, as Shift+Enter does",
    "Ctrl+G": "Write in your editor",
    "Ctrl+R": "Search earlier messages",
    "Ctrl+O": "Show what was cut short",
    "Ctrl+V": "Attach the clipboard's image",
    "Ctrl+D": "Leave",
    "@path": "Attach a file",
    "!command": "Run it yourself, and show the model",
}
_TODO_LINES = {"completed": "- [x] {}", "in_progress": "- [ ] **{}** (in progress)", "pending": "- [ ] {}"}


def _table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = ["| `{}` | {} |".format(*(" ".join(cell.split()).replace("|", r"\|") for cell in row)) for row in rows]
    return "\n".join([f"| {heading} | Does |", "| --- | --- |", *lines])


async def _help(session: "Session", _: str) -> Outcome:
    commands = [
        (f"/{command.name}", f"{command.summary} `{command.arguments}`" if command.arguments else command.summary)
        for command in session.commands.values()
    ]
    return Say(f"{_table('Command', commands)}\n\n{_table('Key', KEYS.items())}")


async def _todos(session: "Session", _: str) -> Outcome:
    lines = [_TODO_LINES[todo.status].format(" ".join(todo.content.split())) for todo in session.deps.todos]
    return Say("\n".join(lines) or "There are no todos.")


async def _clear(session: "Session", _: str) -> Outcome:
    old = session.conversation
    session.switch(old.log.start(old.project), "clear")
    return Say("This is a new conversation." + (f" `/resume {old.id}` brings back the last." if old.head else ""))


def _models_within_reach(config: Config) -> list[str]:
    """No provider is asked for its list, since `deep` makes no request but to the chosen model."""
    known = {provider: [service.default_model] for provider, service in SERVICES.items()}
    known["anthropic"] = list(CLAUDE_FAMILY.values())
    return [
        f"{provider}:{name}" for provider, names in known.items() if has_key_for(provider, config) for name in names
    ]


async def _model(session: "Session", name: str) -> Outcome:
    if not name:
        current = f"The model is `{session.model_name}`. `/model provider:name` changes it."
        examples = [f"- `{name}`" for name in _models_within_reach(session.config)]
        return Say("\n".join([f"{current} With your keys, for example:", *examples]) if examples else current)
    await session.reconfigure(model=name)
    return Say(f"The model is now `{session.model_name}`. `deep config set model {name}` makes it the default.")


async def _effort(session: "Session", level: str) -> Outcome:
    levels: tuple[str, ...] = get_args(Effort)
    choices = f"The levels are {', '.join(levels)}."
    if not level:
        return Say(f"The effort is {session.config.effort or 'the default of the model'}. {choices}")
    if level.lower() not in levels:
        raise UsageError(f"There is no effort {level!r}.{did_you_mean(level, levels)} {choices}")
    await session.reconfigure(effort=level.lower())
    return Say(f"The effort is now {level.lower()}.")


async def _copy(session: "Session", _: str) -> Outcome:
    for message in reversed(session.messages):
        if message.kind == "response" and message.text:
            return Copy(message.text)
    raise UsageError("There is no answer to copy yet.")


async def _exit(session: "Session", _: str) -> Outcome:
    return Exit()


COMMANDS = [
    Command("help", "List the commands and keys", _help, during_turn=True),
    Command("clear", "Start a new conversation", _clear),
    Command("model", "Show or change the model", _model, "[provider:name]"),
    Command("effort", "Show or change how hard the model thinks", _effort, "[level]"),
    Command("todos", "Show the todo list", _todos, during_turn=True),
    Command("copy", "Copy the last answer", _copy, during_turn=True),
    Command("exit", "Leave", _exit, during_turn=True),
]
