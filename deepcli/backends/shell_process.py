"""One running command, as `deep` sees it: its output, and the line to the warden that answers for its processes."""

import asyncio
import codecs
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

KILLED = 137
PIPE_BYTES = 1 << 20


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: str
    env: dict[str, str]
    placeholders: list[str] = field(default_factory=list[str])
    """Paths at which something has to exist for as long as the command's processes do."""


class Keeper:
    """The `shell_keeper` program: one for all shells, started on first use and again if it was killed."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def hand_over(self, line: int, output: int) -> None:
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                ours, theirs = socket.socketpair()
                argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("shell_keeper.py"))]
                quiet = subprocess.DEVNULL
                with theirs:
                    program = subprocess.Popen(
                        argv, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
                    )
                self._running = program, ours
            socket.send_fds(self._running[1], [b"."], [line, output])


_keeper = Keeper()


class Process:
    def __init__(self, on_output: Callable[[str], None]) -> None:
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._loop = asyncio.get_running_loop()
        self._line, their_line = socket.socketpair()
        self._output, their_output = os.pipe()
        with their_line, open(their_output, "wb"):
            _keeper.hand_over(their_line.fileno(), their_output)
        self._line.setblocking(False)
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._output, self._read)
        self.released: asyncio.Future[None] = self._loop.create_future()

    async def run(self, launch: Launch) -> tuple[int, bool]:
        """The exit code of the command itself, and whether it left processes running."""
        with suppress(ConnectionError):
            await self._loop.sock_sendall(self._line, json.dumps(vars(launch)).encode() + b"\n")
            if report := await self._loop.sock_recv(self._line, 64):
                self._read()
                exit_code, left_running = json.loads(report)
                return exit_code, left_running
        return KILLED, False

    def keep(self) -> asyncio.Task[None]:
        """A task that lasts as long as the processes that were left running, and ends them if it is cancelled."""

        async def keep() -> None:
            try:
                await self._all_ended()
            finally:
                await self.end()

        self._keeping = asyncio.create_task(keep())
        self._keeping.add_done_callback(lambda _: self.release())  # It may be cancelled before its first step.
        return self._keeping

    async def _all_ended(self) -> None:
        with suppress(ConnectionError):
            while await self._loop.sock_recv(self._line, 64):
                pass

    async def end(self) -> None:
        """End every process that is left, and wait until they are gone."""
        try:
            self.hang_up()
            await self._all_ended()
        finally:
            self.release()

    def hang_up(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    def release(self) -> None:
        if self.released.done():
            return
        self.released.set_result(None)
        self._read()
        self._loop.remove_reader(self._output)
        os.close(self._output)
        self._line.close()

    def _read(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._output, PIPE_BYTES)
            if not data:
                self._loop.remove_reader(self._output)
            if text := self._decoder.decode(data, final=not data):
                self._on_output(text)
