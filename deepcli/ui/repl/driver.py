"""Carries out one message on the session: a prompt, a `/command` or a `!command`."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from prompt_toolkit.application import get_app

from deepcli.app.commands.registry import Copy, Edit, Exit, Open, Outcome, Prefill, Say, Send
from deepcli.events import Result
from deepcli.ui.repl.input.draft import Message
from deepcli.ui.repl.replay import replay
from deepcli.ui.repl.terminal.handover import copy_to_clipboard, edit_file, terminal_lent
from deepcli.ui.repl.transcript import Transcript
from deepcli.ui.repl.view import View

if TYPE_CHECKING:
    from deepcli.app.session import Session

T = TypeVar("T")


class Driver:
    def __init__(
        self, session: "Session", view: View, transcript: Transcript, files: Sequence[Path], leave: Callable[[], None]
    ) -> None:
        """`files` go with the first prompt."""
        self.session = session
        self._view, self._transcript, self._files, self._leave = view, transcript, files, leave

    def begin(self) -> None:
        session, view = self.session, self._view
        if view.status.mode != session.policy.mode:
            session.set_mode(view.status.mode)
        view.suggestions.offer_commands(session.commands)
        replay(session.conversation, self._transcript)

    def show_state(self) -> None:
        """A command may have changed any of this without an event."""
        from deepcli.app.limits import context_used

        session, status = self.session, self._view.status
        status.mode, status.model = session.policy.mode, session.model_name
        status.microcents = session.deps.ledger.total().microcents
        self._transcript.handle(context_used(session))
        self._transcript.keep_todos(session.deps.todos)
        get_app().invalidate()

    def may_run_during_turn(self, message: Message) -> bool:
        command = self.session.commands.get(message.command or "")
        return bool(command and command.during_turn)

    async def carry_out(self, message: Message) -> Result | None:
        """The result is that of the turn, if the message led to one."""
        if message.typed:
            self._transcript.echo(message.typed)
        if message.is_shell:
            await self._working(self.session.run_shell(message.text[1:].strip()))
            return None
        if message.command is None and message.typed:
            return await self._turn(message.text, message.files)
        outcome = await self._command(message.text)
        return await self._turn(outcome.prompt) if isinstance(outcome, Send) else await self._show(outcome)

    async def _turn(self, prompt: str, files: Sequence[str] = ()) -> Result:
        first, self._files = self._files, ()
        return await self._working(self.session.send(prompt, [*first, *files]))

    async def _command(self, line: str) -> Outcome | None:
        session = self.session
        id, head = session.conversation.id, session.conversation.head
        outcome = await self._working(session.command(line))
        if isinstance(outcome, Open) and not self._view.dumb:
            from deepcli.ui.screens import open_screen

            async with terminal_lent():
                outcome = await open_screen(outcome.screen, session)
        if id != session.conversation.id and head != session.conversation.head:
            replay(session.conversation, self._transcript)
        return outcome

    async def _show(self, outcome: Outcome | None) -> None:
        match outcome:
            case Say(markdown) | Open(_, markdown):
                self._transcript.say(markdown)
            case Prefill(markdown, text):
                self._transcript.say(markdown)
                self._view.draft.put_back(text)
            case Edit(path):
                await edit_file(path)
            case Copy(text):
                copy_to_clipboard(text)
                self._transcript.note("Copied to the clipboard.")
            case Exit():
                self._leave()
            case _:
                pass

    async def _working(self, work: Awaitable[T]) -> T:
        """Run the clock and the spinner, unless other work already does."""
        status = self._view.status
        if status.began is not None:
            return await work
        status.begin()
        get_app().invalidate()
        try:
            return await work
        finally:
            status.began = None
            self._transcript.settle()
