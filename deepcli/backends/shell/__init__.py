"""Running commands: no stdin, bounded memory, and no process that outlives its timeout, its caller or `deep`."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from deepcli.backends.shell.process import Launch, Process, Wardens
from deepcli.backends.shell.sandbox import Sandbox
from deepcli.effects import Confinement

OnOutput = Callable[[str], None]
SECONDS_BEFORE_WARM_UP = 0.4
"""By then the request is out, and a run that is already over has paid nothing."""

_MODEL_KEY = re.compile(
    r"(ALIBABA|ANTHROPIC|AZURE_OPENAI|CEREBRAS|CO|CRUSOE|DASHSCOPE|DEEPSEEK|FIREWORKS|GEMINI|GITHUB|GITHUB_COPILOT"
    r"|GOOGLE|GROQ|META|MISTRAL|MOONSHOTAI|NEBIUS|OLLAMA|OPENAI|OPENROUTER|OVHCLOUD|PAIG|PYDANTIC_AI_GATEWAY"
    r"|SAMBANOVA|TOGETHER|VERCEL_AI_GATEWAY|VLLM|XAI|ZAI)_API_KEY"
    r"|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|AWS_BEARER_TOKEN_BEDROCK|OPENAI_ADMIN_KEY"
)
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


@dataclass(frozen=True)
class Completed:
    output: str
    """Standard output and error as they came. Of a flood, the start and the end."""
    exit_code: int | None
    """`None` after a timeout."""
    timed_out: bool = False
    sandboxed: bool = False
    left_running: asyncio.Task[None] | None = None
    """Lasts as long as what the command started with `&`. Cancel it to end that."""


class Shell(Protocol):
    async def run(
        self,
        command: str,
        *,
        timeout: float | None,
        confinement: Confinement = "project",
        on_output: OnOutput | None = None,
    ) -> Completed:
        """Cancelling this ends the command. A background job is this, in a task and with no timeout."""
        ...

    async def close(self) -> None: ...


class Excerpt:
    """The start and the end of a text that arrives in pieces, and may be far too long to keep."""

    def __init__(self, head: int = 10_000, tail: int = 20_000) -> None:
        self._head_size, self._tail_size = head, tail
        self._head = self._tail = ""
        self._total = 0

    def add(self, text: str) -> None:
        self._total += len(text)
        room = self._head_size - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._tail_size :]

    def __str__(self) -> str:
        missing = self._total - len(self._head) - len(self._tail)
        return self._head + (f"\n\n... [{missing} chars truncated] ...\n\n" if missing else "") + self._tail


class LocalShell:
    """Bash on this machine. Without a `sandbox` that works, every confinement runs as the user.

    Commands get the environment less the model keys: those of the known providers, and `key_variables`.
    `whole_environment` is for commands that the user typed.
    """

    def __init__(
        self,
        cwd: Path | str,
        *,
        sandbox: Sandbox | None = None,
        key_variables: Collection[str] = (),
        whole_environment: bool = False,
    ) -> None:
        self.cwd = Path(cwd).absolute()
        self.sandbox = sandbox
        self._key_variables = key_variables
        self._whole_environment = whole_environment
        self._bash = shutil.which("bash") or "/bin/sh"
        self._wardens = Wardens()
        self._processes: set[Process] = set()
        self._warming: asyncio.Task[None] | None = None

    def warm_up(self) -> None:
        """Start the sandbox while the model thinks, so that the first command need not wait for it."""

        async def later() -> None:
            await asyncio.sleep(SECONDS_BEFORE_WARM_UP)
            with suppress(OSError):  # The first real command will meet it again, and report it.
                await self.run(":", timeout=None, confinement="read_only")

        if self.sandbox and not self._warming:
            self._warming = asyncio.create_task(later())

    async def run(
        self,
        command: str,
        *,
        timeout: float | None,
        confinement: Confinement = "project",
        on_output: OnOutput | None = None,
    ) -> Completed:
        launch = Launch([self._bash, "-c", command], str(self.cwd), self._environment(confinement))
        sandbox = self.sandbox if self.sandbox and confinement != "none" and not self.sandbox.problem else None
        if sandbox:
            launch = await sandbox.confine(launch, writable=confinement == "project")
        output = Excerpt()

        def collect(text: str) -> None:
            output.add(text)
            if on_output:
                on_output(text)

        process = Process(launch, self._wardens, collect)
        self._processes.add(process)
        process.released.add_done_callback(lambda _: self._processes.discard(process))
        try:
            async with asyncio.timeout(timeout):
                exit_code, left_running = await process.run()
        except BaseException as error:
            await process.end()
            if not isinstance(error, TimeoutError):
                raise
            return Completed(str(output), None, timed_out=True, sandboxed=sandbox is not None)
        rest = process.keep() if left_running else process.release()
        return Completed(str(output), exit_code, sandboxed=sandbox is not None, left_running=rest)

    async def close(self) -> None:
        """End whatever still runs. The shell can be used again."""
        if self._warming and self._warming.cancel():
            await asyncio.wait([self._warming])
        for process in self._processes:
            process.hang_up()
        if self._processes:
            await asyncio.wait([process.released for process in self._processes])
        self._wardens.close()
        if self.sandbox:
            self.sandbox.close()

    def _environment(self, confinement: Confinement) -> dict[str, str]:
        env = {**os.environ, **_UNATTENDED, "PWD": str(self.cwd)}
        if confinement == "read_only":
            env["GIT_OPTIONAL_LOCKS"] = "0"
        return env if self._whole_environment else without_model_keys(env, self._key_variables)


def without_model_keys(env: Mapping[str, str], key_variables: Collection[str] = ()) -> dict[str, str]:
    """`env` less the variables that hold a model's key, and less any copy of one under another name."""
    names = {name for name in env if name in key_variables or _MODEL_KEY.fullmatch(name)}
    keys = [env[name] for name in names if len(env[name]) >= 16]
    return {name: value for name, value in env.items() if name not in names and not any(key in value for key in keys)}
