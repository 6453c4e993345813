"""The installed command in a pseudo-terminal, with pyte as the screen."""

import os
import subprocess
import termios
import threading
from contextlib import ExitStack, suppress

import pyte
import pytest
from rig import DEEP, MODEL, eventually


class Terminal:
    def __init__(self, command, model, columns, rows, env):
        self.model, self.raw = model, b""
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self._lock = threading.Lock()
        self._fd, self._tty = os.openpty()
        termios.tcsetwinsize(self._tty, (rows, columns))
        self._modes = termios.tcgetattr(self._tty)
        self.process = subprocess.Popen(
            command,
            env={**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8", "NO_COLOR": "", **env},
            preexec_fn=lambda: os.login_tty(self._tty),
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        stream = pyte.ByteStream(self.screen)
        with suppress(OSError):
            while data := os.read(self._fd, 1 << 16):
                with self._lock:
                    self.raw += data
                    stream.feed(data)

    @property
    def lines(self):
        """The scrollback and the screen."""
        with self._lock:
            rows = [*self.screen.history.top, *(self.screen.buffer[y] for y in range(self.screen.lines))]
            return ["".join(row[x].data for x in range(max(row, default=-1) + 1)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def draft(self):
        return [line for line in self.lines if line.startswith("❯")][-1][2:]

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._tty)[3] & termios.ICANON

    def until(self, condition):
        try:
            return eventually(condition)
        except AssertionError:
            raise AssertionError(f"it never happened. The screen:\n{self.text}") from None

    def shows(self, *texts):
        self.until(lambda: all(text in self.text for text in texts))

    def press(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        while data:
            data = data[os.write(self._fd, data) :]

    def paste(self, text):
        self.press(f"\x1b[200~{text}\x1b[201~")

    def send(self, line):
        self.until(lambda: self.is_raw)
        self.press(f"{line}\r")

    def turn(self, line=""):
        """Send a prompt, and wait for its turn to end."""
        done = self.text.count("✓ Done")
        self.send(line)
        self.until(lambda: self.text.count("✓ Done") > done)

    def resize(self, columns):
        with self._lock:
            self.screen.resize(columns=columns)
        termios.tcsetwinsize(self._tty, (self.screen.lines, columns))

    def hang_up(self):
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, self._fd)
        os.close(null)
        with suppress(OSError):
            os.write(self._tty, b" ")  # the reader holds the other end open until its read returns
        self._reader.join()

    def ends(self, code=0):
        """The process exits with `code`, and leaves the terminal as it found it."""
        self.until(lambda: self.process.poll() is not None)
        os.write(self._tty, b"<ended>")
        self.until(lambda: b"<ended>" in self.raw)
        assert (self.process.returncode, "Traceback" in self.text) == (code, False), self.text
        assert termios.tcgetattr(self._tty) == self._modes
        for on, off in [(b"?2004h", b"?2004l"), (b"?25l", b"?25h"), (b">4;1m", b">4;0m"), (b"?1049h", b"?1049l")]:
            assert self.raw.rfind(on) <= self.raw.rfind(off)

    def close(self):
        self.hang_up()
        self.process.kill()
        self.process.wait()
        os.close(self._tty)
        os.close(self._fd)


@pytest.fixture
def terminal(project):
    with ExitStack() as stack:

        def start(script=(), *args, columns=100, rows=30, command=None, **env):
            model = stack.enter_context(project.serving(script))
            started = Terminal(command or [DEEP, "--model", MODEL, "--trust", *args], model, columns, rows, env)
            stack.callback(started.close)
            return started

        yield start
