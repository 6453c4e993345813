"""`deep demo`: the real prompt on a terminal, and elsewhere a transcript."""

import asyncio
from contextlib import chdir

from deepcli import events
from deepcli.app.commands.registry import Prefill, Say
from deepcli.app.config import Config
from deepcli.app.demo import TASK, scratch_project
from deepcli.text import plain
from deepcli.ui.dialog import has_terminal, say

LABEL = (
    "This is a demo. The model is scripted, so it needs no key.\n"
    "The tools are real, and work in a scratch project that is deleted afterwards.\n"
)


def take_tour() -> int:
    say(LABEL)
    with scratch_project(pause=0.04 if has_terminal() else 0) as config, chdir(config.cwd):
        if not has_terminal():
            return asyncio.run(_narrate(config))
        from deepcli.ui.repl import run_repl

        return run_repl(config, prompt=TASK, resumable=False)


async def _narrate(config: Config) -> int:
    from deepcli.app.session import Session

    async with Session(config, _print) as session:
        result = await session.send(TASK)
        if result.is_error:
            say(result.result)
        elif isinstance(undone := await session.command("/rewind 1 --yes"), Say | Prefill):
            say(f"\n> /rewind\n{undone.markdown}")
    return result.exit_code


def _print(event: events.Event) -> None:
    match event:
        case events.TurnStarted(prompt):
            say(f"> {prompt}")
        case events.TextDelta(text):
            print(plain(text), end="")
        case events.ReplyEnded():
            say()
        case events.ToolStarted(tool=tool, subject=subject) if tool != "write_todos":
            say(f"* {tool} {subject}")
        case events.FileEdited(diff=text) | events.ToolEnded(tool="execute", result=text):
            say("\n".join(f"    {line}" for line in text.splitlines() if line))
        case _:
            pass
