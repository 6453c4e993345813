"""The commands that belong to no one feature."""

from typing import TYPE_CHECKING, get_args

from deepcli.app.commands.registry import Command, Copy, Exit, Outcome, Say
from deepcli.app.config import Effort
from deepcli.errors import UsageError
from deepcli.text import did_you_mean

if TYPE_CHECKING:
    from deepcli.app.session import Session

KEYS = """\
**Enter** sends, or steers a running turn. **Esc** interrupts, and **Esc Esc** rewinds. **Shift+Tab** changes the mode.
**Ctrl+J** starts a new line, **Ctrl+G** opens your editor, **Ctrl+R** searches history, **Ctrl+O** shows full output.
**@** attaches a file, **!** runs a command, **Ctrl+D** leaves."""


async def _help(session: "Session", _: str) -> Outcome:
    lines = [f"- `{f'/{c.name} {c.arguments}'.strip()}` {c.summary}" for c in session.commands.values()]
    return Say("\n".join([*lines, "", KEYS]))


async def _todos(session: "Session", _: str) -> Outcome:
    from deepcli.features.todos import get_todo_system_prompt

    return Say(get_todo_system_prompt(session.deps).partition("\n")[2] or "There are no todos.")


async def _clear(session: "Session", _: str) -> Outcome:
    old = session.conversation
    session.switch(old.log.start(old.project), "clear")
    return Say("This is a new conversation." + (f" `/resume {old.id}` brings back the last." if old.head else ""))


async def _model(session: "Session", name: str) -> Outcome:
    if not name:
        return Say(f"The model is `{session.model_name}`. `/model provider:name` changes it.")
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
