"""Decides when each message is carried out: at once, at the turn's next step, or after those before it."""

import asyncio
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from prompt_toolkit.application import get_app

from deepcli.errors import DeepError
from deepcli.ui.repl.input.draft import Message
from deepcli.ui.repl.view import View

if TYPE_CHECKING:
    from deepcli.ui.repl.driver import Driver


class Dispatcher:
    """It takes messages from the first key on, and holds them until there is a session to `serve`."""

    def __init__(self, view: View) -> None:
        self.exit_code: asyncio.Future[int] = asyncio.Future()
        self._view = view
        self._driver: Driver | None = None
        self._queue: asyncio.Queue[Message] = asyncio.Queue()
        self._job: asyncio.Task[None] | None = None
        self._interrupted = False

    @property
    def is_busy(self) -> bool:
        return self._job is not None or not self._queue.empty()

    def submit(self, message: Message) -> None:
        self._view.is_new = False
        driver = self._driver
        if driver and self._job and driver.may_run_during_turn(message):
            self.in_background(driver.carry_out(message))
            return
        self._view.waiting.append(message)
        may_steer = message.command is None and not (message.is_shell or message.files or self._interrupted)
        if not (driver and may_steer and driver.session.steer(message.text)):
            self._queue.put_nowait(message)

    def interrupt(self) -> None:
        """Stop the work in hand, and give back what was waiting behind it."""
        self._give_back()
        if self._driver and self._job:
            self._interrupted = True
            if not self._driver.session.cancel():
                self._job.cancel()

    def cycle_mode(self) -> None:
        self._view.status.next_mode()
        if self._driver:
            self._driver.session.set_mode(self._view.status.mode)

    def open_rewind(self) -> None:
        self._queue.put_nowait(Message("", "/rewind"))

    def leave(self, exit_code: int = 0) -> None:
        if not self.exit_code.done():
            self.exit_code.set_result(exit_code)

    def in_background(self, work: Awaitable[object]) -> None:
        get_app().create_background_task(self._reporting_faults(work))

    async def serve(self, driver: "Driver") -> None:
        """Until it is cancelled, which ends the work in hand too."""
        self._driver = driver
        driver.begin()
        try:
            while True:
                driver.show_state()
                message = await self._queue.get()
                self._view.stop_waiting(message.text)
                self._job = asyncio.create_task(self._reporting_faults(self._carry_out(driver, message)))
                await asyncio.wait([self._job])
                self._job, self._interrupted = None, False
                self._view.call_for_attention()
        finally:
            if self._job:
                self.interrupt()
                await asyncio.wait([self._job])

    async def _carry_out(self, driver: "Driver", message: Message) -> None:
        """What was meant to follow a turn is given back if it failed, and is otherwise sent now."""
        result = await driver.carry_out(message)
        if result and result.is_error and not self._interrupted:
            self._give_back()
        for unsent in list(map(self._view.stop_waiting, driver.session.take_unsent())):
            self.submit(unsent)

    async def _reporting_faults(self, work: Awaitable[object]) -> None:
        """A fault in one command or turn must not take the conversation with it."""
        try:
            await work
        except (DeepError, OSError) as error:
            self._view.report(str(error))
        except Exception as error:
            self._view.report(f"A bug in deep: {error!r}. The conversation is kept.")
        finally:
            get_app().invalidate()

    def _give_back(self) -> None:
        texts = self._driver.session.take_unsent() if self._driver else []
        while not self._queue.empty():
            texts.append(self._queue.get_nowait().text)
        self._view.waiting.clear()
        if texts:
            self._view.draft.put_back("\n".join(texts))
