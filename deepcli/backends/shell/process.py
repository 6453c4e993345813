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
from threading import Thread

from deepcli.backends import lifeline

KILLED = 137
PIPE_BYTES = 1 << 20
MAX_IDLE = 4
BARE_PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
WARDEN = Path(__file__).resolve().with_name("warden.py")


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: str
    env: dict[str, str]
    placeholders: list[str] = field(default_factory=list[str])
    """Paths at which something has to exist for as long as the command's processes do."""
    within: tuple[str, ...] = ()
    """The command line that the warden itself runs under."""
    version: object = None
    """A warden serves only launches with the `within` and the `version` that it was started for."""


class Warden:
    """A running `warden`."""

    def __init__(self, launch: Launch) -> None:
        self._serves = launch.within, launch.version
        self.line, theirs = socket.socketpair()
        self.line.setblocking(False)
        env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        argv = [*launch.within, *BARE_PYTHON, str(WARDEN)]
        with theirs:
            self._program = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=lifeline.HELD_END,
                stderr=subprocess.PIPE,
                cwd="/",
                env=env,
                start_new_session=True,
            )

    def serves(self, launch: Launch) -> bool:
        return self._serves == (launch.within, launch.version) and self._program.poll() is None

    def last_words(self) -> str:
        """Why it is gone. Call this only once its line has closed."""
        assert self._program.stderr
        os.set_blocking(self._program.stderr.fileno(), False)
        return (self._program.stderr.read() or b"").decode(errors="replace")

    def dismiss(self) -> None:
        self.line.close()
        Thread(target=self._program.communicate, daemon=True).start()


class Wardens:
    """Starting one takes as long as twenty commands, so a few are kept."""

    def __init__(self) -> None:
        self._idle: list[Warden] = []

    def take(self, launch: Launch) -> Warden:
        if warden := next((warden for warden in self._idle if warden.serves(launch)), None):
            self._idle.remove(warden)
        return warden or Warden(launch)

    def put_back(self, warden: Warden) -> None:
        self._idle.append(warden)
        if len(self._idle) > MAX_IDLE:
            self._idle.pop(0).dismiss()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().dismiss()


class Process:
    def __init__(self, launch: Launch, wardens: Wardens, on_output: Callable[[str], None]) -> None:
        self._launch, self._wardens, self._on_output = launch, wardens, on_output
        self._warden = wardens.take(launch)
        self._line, self._hung_up = self._warden.line, False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._loop = asyncio.get_running_loop()
        self._output, their_output = os.pipe()
        with suppress(ConnectionError):
            socket.send_fds(self._line, [b"."], [their_output])
        os.close(their_output)
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._output, self._read)
        self.released: asyncio.Future[None] = self._loop.create_future()

    async def run(self) -> tuple[int, bool]:
        """The exit code of the command itself, and whether it left processes running."""
        order = {name: getattr(self._launch, name) for name in ("argv", "cwd", "env", "placeholders")}
        with suppress(ConnectionError):
            await self._loop.sock_sendall(self._line, json.dumps(order).encode() + b"\n")
            if report := await self._loop.sock_recv(self._line, 64):
                self._read()
                exit_code, left_running = json.loads(report)
                return exit_code, left_running
        self.hang_up()
        self._on_output(self._warden.last_words())
        return KILLED, False

    def keep(self) -> asyncio.Task[None]:
        """A task that lasts as long as the processes that were left running, and ends them if it is cancelled."""

        async def keep() -> None:
            try:
                await self._all_ended()
            finally:
                await self.end()

        self._keeping = asyncio.create_task(keep())
        self._keeping.add_done_callback(lambda _: (self.hang_up(), self.release()))  # if cancelled before it began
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
        self._hung_up = True
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    def release(self) -> None:
        if self.released.done():
            return
        self.released.set_result(None)
        self._read()
        self._loop.remove_reader(self._output)
        os.close(self._output)
        if self._hung_up:
            self._warden.dismiss()
        else:
            self._wardens.put_back(self._warden)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._output, PIPE_BYTES)
            if not data:
                self._loop.remove_reader(self._output)
            if text := self._decoder.decode(data, final=not data):
                self._on_output(text)
