"""Brings events to the transcript, from any thread."""

import asyncio
import logging
import threading
from collections.abc import Callable

from deepcli.events import Event, Listener, Notice, Steered
from deepcli.ui.repl.transcript import Transcript
from deepcli.ui.repl.view import View


class Relay:
    """The session's listener. It takes libraries' warnings too, which would otherwise land in the middle of a frame."""

    def __init__(self, view: View, transcript: Transcript, draw_soon: Callable[[], None]) -> None:
        self._view, self._transcript, self._draw_soon = view, transcript, draw_soon
        self._loop = asyncio.get_running_loop()
        logging.basicConfig(handlers=[_Notices(self)], format="%(message)s")
        logging.captureWarnings(True)

    def __call__(self, event: Event) -> None:
        if threading.current_thread() is threading.main_thread():
            if isinstance(event, Steered):
                self._transcript.echo(self._view.stop_waiting(event.text).typed)
            self._transcript.handle(event)
            self._draw_soon()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self, event)


class _Notices(logging.Handler):
    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        self._listener(Notice(record.getMessage().strip() + cause, "warning"))
