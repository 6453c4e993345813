"""The life of the REPL: show the prompt, open the session behind it, and leave the terminal as it was found."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from prompt_toolkit.application.current import set_app

from deepcli.ui.repl.dispatcher import Dispatcher
from deepcli.ui.repl.input.draft import Message
from deepcli.ui.repl.input.keys import Keymap
from deepcli.ui.repl.loading import Opening, behind_the_prompt
from deepcli.ui.repl.terminal.display import Display
from deepcli.ui.repl.view import View


class Repl:
    def __init__(self, cwd: Path) -> None:
        self._view = View(cwd)
        self._display = Display(self._view)
        self._dispatcher = Dispatcher(self._view)

    async def run(self, prepare: Callable[[], Opening], prompt: str | None, files: Sequence[Path]) -> int:
        app, dispatcher = self._display.app, self._dispatcher
        if prompt:
            dispatcher.submit(Message(prompt, prompt))
        with set_app(app):
            self._listen()
            showing = asyncio.create_task(self._display.run())
            serving = asyncio.create_task(self._serve(prepare, files))
            await asyncio.wait([showing, serving, dispatcher.exit_code], return_when=asyncio.FIRST_COMPLETED)
            dispatcher.leave()
            serving.cancel()
            try:
                with suppress(asyncio.CancelledError):
                    await serving
            finally:
                self._view.draft.take()
                if not showing.done():
                    app.exit()
                await showing
        return dispatcher.exit_code.result()

    def _listen(self) -> None:
        keymap = Keymap(self._view, self._dispatcher)
        keymap.bind(self._display.keys)
        self._display.app.key_processor.before_key_press += keymap.before_key
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._dispatcher.leave, 128 + number)

    async def _serve(self, prepare: Callable[[], Opening], files: Sequence[Path]) -> None:
        def load() -> Callable[[View, Display, Dispatcher], Awaitable[None]]:
            from deepcli.ui.repl.conversation import converse

            return partial(converse, prepare(), files)

        await asyncio.sleep(0)  # the first frame goes first
        converse = await behind_the_prompt(load)
        await converse(self._view, self._display, self._dispatcher)
