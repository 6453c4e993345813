"""One of the editor's conversations: a Session, held open between its requests."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from acp import Client, schema

from deepcli.app.commands import is_command
from deepcli.app.commands.registry import Command, Edit, Open, Prefill, Say, Send
from deepcli.app.config import Config
from deepcli.app.session import Session
from deepcli.errors import DeepError, Stopped, UsageError
from deepcli.events import Mode
from deepcli.text import plain
from deepcli.ui.acp.editor import Editor
from deepcli.ui.acp.prompts import read_prompt
from deepcli.ui.acp.replay import replay
from deepcli.ui.acp.updates import message

MODES: dict[Mode, str] = {
    "plan": "Reads and plans; changes nothing",
    "ask": "Asks before edits and commands",
    "edit": "Edits the project; asks before commands",
    "auto": "Edits, and runs commands in the sandbox",
}
LEFT_TO_THE_EDITOR = ("clear", "copy", "exit", "fork", "resume")
"""The editor has its own controls for these, and a thread must stay the conversation whose id it has."""


class Thread:
    def __init__(self, client: Client, config: Config, resume: str | None) -> None:
        self.editor = Editor(client, config.cwd)
        self._opening: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._work: asyncio.Task[schema.StopReason] | None = None
        self._holder = asyncio.create_task(self._hold(config, resume))
        if resume:
            self.editor.knows_session.set()

    async def _hold(self, config: Config, resume: str | None) -> None:
        """Each request has a task of its own, and a Session's connections must close in the task that opened them."""
        delivery = asyncio.create_task(self.editor.deliver())
        try:
            with TemporaryDirectory(prefix="deep-acp-") as scratch:
                self._scratch = Path(scratch).resolve()
                async with Session(config, self.editor.show, user=self.editor, resume=resume) as self._session:
                    self.editor.session_id = self._session.conversation.id
                    self.editor.send(self._commands())
                    self._opening.set_result(None)
                    await self._closing.wait()
        finally:
            delivery.cancel()

    async def opened(self) -> None:
        """Raises what kept the Session from opening."""
        done, _ = await asyncio.wait([self._opening, self._holder], return_when=asyncio.FIRST_COMPLETED)
        await done.pop()

    async def close(self) -> None:
        self.editor.knows_session.set()  # if it hung up before it was told, nothing should wait for that
        self.cancel()
        if self._work:
            await asyncio.wait([self._work])
        await self.editor.flush()
        self._closing.set()
        await self._holder

    @property
    def modes(self) -> schema.SessionModeState:
        modes = [schema.SessionMode(id=mode, name=mode.title(), description=text) for mode, text in MODES.items()]
        return schema.SessionModeState(current_mode_id=self._session.policy.mode, available_modes=modes)

    def set_mode(self, mode: str) -> None:
        if mode not in MODES:
            raise UsageError(f"There is no mode {mode}. The modes are {', '.join(MODES)}.")
        self._session.set_mode(mode)

    async def replay(self) -> None:
        replay(self._session.conversation, self.editor)
        await self.editor.flush()

    async def prompt(self, blocks: list[Any]) -> schema.StopReason:
        """Returns after the turn's last update has been sent, as the protocol requires."""
        if self._work and not self._work.done():
            raise UsageError("This session is still working. Wait for it, or cancel it.")
        self._work = work = asyncio.create_task(self._answer(blocks))
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            self.cancel()
            raise
        await self.editor.flush()
        return "cancelled" if work.cancelled() else work.result()

    def cancel(self) -> None:
        if not self._session.cancel() and self._work:
            self._work.cancel()

    async def _answer(self, blocks: list[Any]) -> schema.StopReason:
        prompt = read_prompt(blocks, self._scratch, self._session.policy.may_attach)
        text = await self._command(prompt.text) if is_command(prompt.text) else prompt.text
        if text is None:
            return "end_turn"
        for excerpt in prompt.excerpts:
            self._session.note(excerpt)
        result = await self._session.send(text, prompt.files)
        if result.exit_code == Stopped.exit_code:
            self.editor.send(message(f"\n\n{result.result}"))
            return "max_turn_requests"
        if result.exit_code == 130:
            return "cancelled"
        if result.is_error:
            raise DeepError(result.result)
        return "end_turn"

    async def _command(self, line: str) -> str | None:
        """The prompt that a slash command stands for, if it does."""
        name = line.split()[0]
        if name[1:].lower() in LEFT_TO_THE_EDITOR:
            raise UsageError(f"{name} is for the terminal. Use your editor's own control for that.")
        match await self._session.command(line):
            case Send(prompt):
                return prompt
            case Say(text) | Open(markdown=text) | Prefill(markdown=text):
                self.editor.send(message(text))
            case Edit(path):
                self.editor.send(message(f"Open [{path.name}]({path.as_uri()}) to edit it."))
            case _:
                pass
        return None

    def _commands(self) -> schema.AvailableCommandsUpdate:
        commands = [command for command in self._session.commands.values() if command.name not in LEFT_TO_THE_EDITOR]
        return schema.AvailableCommandsUpdate(
            session_update="available_commands_update", available_commands=[*map(_offered, commands)]
        )


def _offered(command: Command) -> schema.AvailableCommand:
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.arguments))
    return schema.AvailableCommand(
        name=command.name, description=plain(command.summary), input=hint if command.arguments else None
    )
