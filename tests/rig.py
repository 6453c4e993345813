"""A scratch project, and the three ways to run the agent in it against a scripted model over real HTTP."""

import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from deepcli.app.safety import sandbox_status
from deepcli.testing import ScriptedModel

DEEP = str(Path(sys.executable).with_name("deep"))
MODEL = "openai-chat:gpt-4.1"
PROTOCOLS = ["openai-chat:gpt-4.1", "openai:gpt-4.1", "anthropic:claude-sonnet-4-6"]


@cache
def has_sandbox():
    return sandbox_status()[0]


def eventually(condition, seconds=60):
    """Wait until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@dataclass
class Ran:
    code: int = 0
    out: str = ""
    err: str = ""
    requests: list = field(default_factory=list)
    events: list = field(default_factory=list)

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def results(self):
        """The tool results that the last request carried."""
        return self.requests[-1].tool_results

    @property
    def sent(self):
        return "".join(request.prompt for request in self.requests)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


class Project:
    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        root.mkdir()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_bytes()

    def has(self, name):
        return os.path.lexists(self.root / name)

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True)

    def commit(self):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    @contextmanager
    def serving(self, script=(), window=None):
        """A scripted model that the environment points to."""
        if not has_sandbox():  # so that `auto` runs commands on a machine without bubblewrap too
            self.monkeypatch.setenv("DEEP_SANDBOX_ENABLED", "false")
        with ScriptedModel(script, window) as server:
            for name, value in server.env().items():
                self.monkeypatch.setenv(name, value)
            yield server
        assert all(request.refused != "unpaired" for request in server.requests)

    def deep(self, *args, code=0, input="", cwd=None):
        """The installed command. `code=None` takes any exit code."""
        done = subprocess.run(
            [DEEP, *args], cwd=cwd or self.root, input=input, capture_output=True, text=True, timeout=180
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
        return Ran(done.returncode, done.stdout, done.stderr)

    def run(self, script, *args, prompt="Go.", model=MODEL, window=None, **options):
        """`deep run`, in a process of its own. It costs two seconds of CPU, where `turn` costs a tenth."""
        with self.serving(script, window) as server:
            ran = self.deep("run", *(["--model", model] if model else []), *args, prompt, **options)
        ran.requests = server.requests
        return ran

    @asynccontextmanager
    async def session(self, script=(), *, user=None, resume=None, window=None, trust=False, options=None, **flags):
        """An open `Session` in this process, and a `Ran` that fills as it works. `flags` are config keys."""
        from deepcli.app.session import Session
        from deepcli.app.settings import load_config

        with self.serving(script, window) as server:
            ran = Ran(requests=server.requests)
            config = load_config(self.root, {"model": MODEL, **flags}, trust=trust)
            async with Session(config, ran.events.append, user=user, resume=resume, **options or {}) as session:
                yield session, ran

    async def turn(self, script, prompt="Go.", **options):
        """One turn of a new `session`."""
        async with self.session(script, **options) as (session, ran):
            result = await session.send(prompt)
        ran.code, ran.out = result.exit_code, result.result
        return ran
