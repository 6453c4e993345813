"""Carries out what the user sends, in order: prompts, `/commands` and `!commands`."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from prompt_toolkit.application import get_app

from deepcli.app.commands.registry import Copy, Edit, Exit, Open, Outcome, Prefill, Say, Send
from deepcli.errors import DeepError
from deepcli.events import Event, Mode, Steered
from deepcli.ui.repl.input.draft import Message
from deepcli.ui.repl.replay import replay
from deepcli.ui.repl.terminal.handover import copy_to_clipboard, edit_file, terminal_lent
from deepcli.ui.repl.view import View

if TYPE_CHECKING:
    from deepcli.app.session import Session

T = TypeVar("T")
_NEXT_MODE: dict[Mode, Mode] = {"edit": "plan", "plan": "ask", "ask": "auto", "auto": "edit"}


class Dispatcher:
    """It takes messages from the first key on, and holds them until there is a session to `serve`."""

    def __init__(self, view: View) -> None:
        self.exit_code: asyncio.Future[int] = asyncio.Future()
        self.files: tuple[str, ...] = ()
        """To go with the next prompt."""
        self._view, self._transcript = view, view.transcript
        self._session: Session | None = None
        self._queue: asyncio.Queue[Message] = asyncio.Queue()
        self._job: asyncio.Task[None] | None = None
        self._interrupted = False

    @property
    def is_busy(self) -> bool:
        return self._job is not None or not self._queue.empty()

    def submit(self, message: Message) -> None:
        self._view.is_new = False
        session = self._session
        command = session.commands.get(message.command or "") if session else None
        if session and command and command.during_turn and self._job:
            self.in_background(self._carry_out(session, message))
            return
        self._view.waiting.append(message)
        may_steer = message.command is None and not (message.is_shell or message.files or self._interrupted)
        if not (session and may_steer and session.steer(message.text)):
            self._queue.put_nowait(message)

    def on_event(self, event: Event) -> None:
        if isinstance(event, Steered):
            self._transcript.echo(self._stop_waiting(event.text).typed)
        self._transcript.handle(event)

    def interrupt(self) -> None:
        """Stop the work in hand, and give back what was waiting behind it."""
        self._give_back()
        if self._session and self._job:
            self._interrupted = True
            if not self._session.cancel():
                self._job.cancel()

    def cycle_mode(self) -> None:
        self._view.status.mode = _NEXT_MODE[self._view.status.mode]
        if self._session:
            self._session.set_mode(self._view.status.mode)

    def open_rewind(self) -> None:
        self._queue.put_nowait(Message("", "/rewind"))

    def leave(self, exit_code: int = 0) -> None:
        if not self.exit_code.done():
            self.exit_code.set_result(exit_code)

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        get_app().create_background_task(self._reporting_faults(work))

    async def serve(self, session: "Session") -> None:
        """Until it is cancelled, which ends the work in hand too."""
        self._session = session
        if self._view.status.mode != session.policy.mode:
            session.set_mode(self._view.status.mode)
        self._view.suggestions.commands = lambda: session.commands.values()
        self._view.suggestions.refresh()
        replay(session.conversation, self._transcript)
        try:
            while True:
                self._show_state_of(session)
                message = await self._queue.get()
                self._stop_waiting(message.text)
                self._job = asyncio.create_task(self._reporting_faults(self._carry_out(session, message)))
                await asyncio.wait([self._job])
                self._job, self._interrupted = None, False
                self._view.call_for_attention()
        finally:
            if self._job:
                self.interrupt()
                await asyncio.wait([self._job])

    async def _carry_out(self, session: "Session", message: Message) -> None:
        if message.typed:
            self._transcript.echo(message.typed)
        if message.is_shell:
            await self._working(session.run_shell(message.text[1:].strip()))
        elif message.command is not None or not message.typed:
            await self._command(session, message.text)
        else:
            await self._turn(session, message.text, message.files)

    async def _turn(self, session: "Session", prompt: str, files: tuple[str, ...] = ()) -> None:
        files, self.files = (*self.files, *files), ()
        result = await self._working(session.send(prompt, files))
        if result.is_error and not self._interrupted:
            self._give_back()
        for message in list(map(self._stop_waiting, session.take_unsent())):
            self.submit(message)

    async def _command(self, session: "Session", line: str) -> None:
        before = session.conversation.id, session.conversation.head
        outcome: Outcome | None = await self._working(session.command(line))
        if isinstance(outcome, Open) and not self._view.dumb:
            from deepcli.ui.screens import open_screen

            async with terminal_lent():
                outcome = await open_screen(outcome.screen, session)
        if before[0] != session.conversation.id and before[1] != session.conversation.head:
            replay(session.conversation, self._transcript)
        match outcome:
            case Say(markdown) | Open(_, markdown):
                self._transcript.say(markdown)
            case Prefill(markdown, text):
                self._transcript.say(markdown)
                self._view.draft.put_back(text)
            case Send(prompt):
                await self._turn(session, prompt)
            case Edit(path):
                await edit_file(path)
            case Copy(text):
                copy_to_clipboard(text)
                self._transcript.note("Copied to the clipboard.")
            case Exit():
                self.leave()
            case None:
                pass

    async def _working(self, work: Coroutine[Any, Any, T]) -> T:
        """Run the clock and the spinner, unless other work already does."""
        status = self._view.status
        if status.began is not None:
            return await work
        status.begin()
        get_app().invalidate()
        try:
            return await work
        finally:
            status.end()
            self._transcript.settle()

    async def _reporting_faults(self, work: Coroutine[Any, Any, None]) -> None:
        """A fault in one command or turn must not take the conversation with it."""
        try:
            await work
        except (DeepError, OSError) as error:
            self._transcript.note(str(error), "error")
        except Exception as error:
            self._transcript.note(f"A bug in deep: {error!r}. The conversation is kept.", "error")
        finally:
            get_app().invalidate()

    def _stop_waiting(self, text: str) -> Message:
        for n, message in enumerate(self._view.waiting):
            if message.text == text:
                return self._view.waiting.pop(n)
        return Message(text, text)

    def _give_back(self) -> None:
        texts = self._session.take_unsent() if self._session else []
        while not self._queue.empty():
            texts.append(self._queue.get_nowait().text)
        self._view.waiting.clear()
        if texts:
            self._view.draft.put_back("\n".join(texts))

    def _show_state_of(self, session: "Session") -> None:
        """A command may have changed any of this without an event."""
        from deepcli.app.long import context_used

        status = self._view.status
        status.mode, status.model = session.policy.mode, session.model_name
        status.microcents = session.deps.ledger.total().microcents
        self._transcript.handle(context_used(session))
        self._transcript.keep_todos(session.deps.todos)
        get_app().invalidate()
