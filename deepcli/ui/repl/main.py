"""The life of the REPL: show the prompt, open the session behind it, and leave the terminal as it was found."""

import asyncio
import logging
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress

from prompt_toolkit.application.current import set_app

from deepcli.app.config import Config
from deepcli.events import Event, Listener, Notice
from deepcli.ui.repl.dispatcher import Dispatcher
from deepcli.ui.repl.draw.status import draw_greeting
from deepcli.ui.repl.input.draft import Message
from deepcli.ui.repl.input.keys import Keymap
from deepcli.ui.repl.loading import load_session
from deepcli.ui.repl.terminal.display import Display
from deepcli.ui.repl.user import TerminalUser
from deepcli.ui.repl.view import View


class Repl:
    def __init__(self, config: Config, resumable: bool) -> None:
        self._config, self._loop = config, asyncio.get_running_loop()
        self._resumable = resumable
        self._view = View(config)
        self._display = Display(self._view)
        self._dispatcher = Dispatcher(self._view)

    async def run(self, prompt: str | None, files: Sequence[str], resume: str | None) -> int:
        view, app, dispatcher = self._view, self._display.app, self._dispatcher
        view.transcript.print(draw_greeting(self._config.cwd, view.width))
        dispatcher.files = tuple(files)
        if prompt:
            dispatcher.submit(Message(prompt, prompt))
        with set_app(app):
            self._listen()
            showing = asyncio.create_task(self._display.run())
            serving = asyncio.create_task(self._serve(resume))
            await asyncio.wait([showing, serving, dispatcher.exit_code], return_when=asyncio.FIRST_COMPLETED)
            dispatcher.leave()
            serving.cancel()
            try:
                with suppress(asyncio.CancelledError):
                    await serving
            finally:
                view.draft.take()
                if not showing.done():
                    app.exit()
                await showing
        return dispatcher.exit_code.result()

    def _listen(self) -> None:
        keymap = Keymap(self._view, self._dispatcher)
        keymap.bind(self._display.keys)
        self._display.app.key_processor.before_key_press += keymap.before_key
        for number in (signal.SIGTERM, signal.SIGHUP):
            self._loop.add_signal_handler(number, self._dispatcher.leave, 128 + number)
        logging.basicConfig(handlers=[_Notices(self._on_event)], format="%(message)s")
        logging.captureWarnings(True)

    async def _serve(self, resume: str | None) -> None:
        view = self._view
        await asyncio.sleep(0)  # the first frame goes first
        user = TerminalUser(view.questions, view.transcript)
        async with await asyncio.to_thread(load_session, self._config, self._on_event, user, resume) as session:
            try:
                await self._dispatcher.serve(session)
            finally:
                if session.messages and self._resumable:
                    view.transcript.note(f"To go on from here: deep --resume {session.conversation.id}")

    def _on_event(self, event: Event) -> None:
        if threading.current_thread() is threading.main_thread():
            self._dispatcher.on_event(event)
            self._display.draw_soon()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._on_event, event)


class _Notices(logging.Handler):
    """A library's warning, written straight to standard error, would land in the middle of a frame."""

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        self._listener(Notice(record.getMessage().strip() + cause, "warning"))
