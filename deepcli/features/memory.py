"""Notes that outlive a conversation, in a `MEMORY.md` for the project and one for the user."""

import hashlib
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed

from deepcli.backends import BackendProtocol, LocalBackend
from deepcli.deps import DeepAgentDeps
from deepcli.effects import Effect, declares
from deepcli.errors import DeepError
from deepcli.events import Notice
from deepcli.features.checkpoints import recorded
from deepcli.features.files.encoding import Encoding, detect, legible
from deepcli.features.permissions import Policy
from deepcli.paths import data_dir
from deepcli.text import shorten

Scope = Literal["project", "user"]
FILE_NAME = "MEMORY.md"
MAX_CHARS = 8_000
_MAX_BYTES = 1 << 20


@dataclass
class MemoryFile:
    """Plain Markdown that people edit too. A change keeps the other lines, the encoding and the line ends."""

    backend: BackendProtocol
    path: Path

    def read(self) -> str:
        data = self._bytes()
        return legible((detect(data) or Encoding()).decode(data)).replace("\r\n", "\n").strip()

    def add(self, text: str) -> None:
        if not (words := " ".join(text.split()).removeprefix("- ")):
            raise DeepError("There is nothing to remember: the text is empty.")

        def with_entry(lines: list[str]) -> list[str]:
            if (entry := f"- {words}") in lines:
                return lines
            if len("\n".join([*lines, entry])) > MAX_CHARS:
                raise DeepError(
                    f"Not remembered: {self.path} may hold {MAX_CHARS:,} characters, and this would exceed that. "
                    "Say it more briefly, or first remove or merge older entries in that file."
                )
            return [*lines, entry]

        self._change(with_entry)

    def forget(self, line: str) -> None:
        self._change(lambda lines: [kept for kept in lines if kept.strip() != line.strip()])

    def _change(self, change: Callable[[list[str]], list[str]]) -> None:
        with self._reporting_faults(), self._locked():
            data = self._bytes()
            encoding = detect(data) or Encoding()
            text = encoding.decode(data)
            lines = change(text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [])
            newline = "\r\n" if "\r\n" in text else "\n"
            self.backend.write(self.path, encoding.encode("".join(line + newline for line in lines)))

    def _bytes(self) -> bytes:
        if not self.backend.exists(self.path):
            return b""
        with self._reporting_faults():
            if self.backend.stat(self.path).size > _MAX_BYTES:
                raise DeepError(f"{self.path} is over 1 MiB, so it is not used. Keep it to {MAX_CHARS:,} characters.")
            return self.backend.read_bytes(self.path)

    @contextmanager
    def _locked(self) -> Generator[None]:
        """Against other processes. The lock is kept with the user, so that the project gains only the one file."""
        if not isinstance(self.backend, LocalBackend):
            yield
            return
        from filelock import FileLock

        with FileLock(data_dir("locks") / hashlib.sha256(bytes(self.path)).hexdigest()[:16], timeout=30):
            yield

    @contextmanager
    def _reporting_faults(self) -> Generator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise DeepError(f"The encoding of {self.path} cannot hold this text. Save the file as UTF-8.") from error
        except (OSError, UnicodeError) as error:
            raise DeepError(f"Cannot use the memory {self.path}: {error}") from error


@dataclass
class _Recalled:
    by_key: dict[str, str] = field(default_factory=dict[str, str])


@dataclass
class Memory(AbstractCapability[DeepAgentDeps]):
    """Notes that outlive a conversation: `MEMORY.md`, and the `remember` tool that adds to it.

    It is read as each run starts and sent as state, at the end of the history, so a change costs no cache.
    """

    directory: str = "/.deep/memory"
    """The project's, in the backend."""
    user_directory: Path | str | None = None
    """The user's, on this machine."""

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return ("user", "project") if self.user_directory else ("project",)

    def file(self, deps: DeepAgentDeps, scope: Scope) -> MemoryFile:
        if scope == "user" and self.user_directory:
            home = LocalBackend(self.user_directory, confined=False)
            return MemoryFile(home, home.resolve(FILE_NAME))
        named = f"{self.directory}/{FILE_NAME}"
        try:
            path = deps.backend.resolve(named)
        except OSError as error:
            raise DeepError(f"Cannot use the memory {named}: {error}") from error
        policy = deps.shared.find(Policy)
        if path.name != FILE_NAME or (policy and not policy.may_read(path)):
            raise DeepError(f"{named} is not used: it leads to {path}, which is not this project's to read.")
        return MemoryFile(deps.backend, path)

    def get_toolset(self) -> FunctionToolset[DeepAgentDeps]:
        async def remember(ctx: RunContext[DeepAgentDeps], text: str, scope: Scope = "project") -> str:
            """Save a lasting fact or preference for future conversations, in one line."""
            if (policy := ctx.deps.shared.find(Policy)) and policy.mode == "plan":
                raise ToolFailed("Plan mode changes no file. Remember it once the plan is approved.")
            try:
                file = self.file(ctx.deps, scope)
                async with recorded(ctx.deps, "remember", Effect("write", str(file.path), text)):
                    file.add(text)
            except DeepError as error:
                raise ToolFailed(str(error)) from error
            return "Remembered."

        return FunctionToolset([Tool(remember, metadata=declares("none", label="text"))])

    async def before_run(self, ctx: RunContext[DeepAgentDeps]) -> None:
        recalled = _Recalled()
        for scope in self.scopes:
            try:
                file = self.file(ctx.deps, scope)
                text = file.read()
            except DeepError as error:
                ctx.deps.emit(Notice(str(error), "warning"))
                continue
            if len(text) > MAX_CHARS:
                too_long = f"{file.path} is over {MAX_CHARS:,} characters, so its middle is left out. Shorten it."
                ctx.deps.emit(Notice(too_long, "warning"))
            if text:
                recalled.by_key[f"{scope}_memory"] = shorten(text, MAX_CHARS, 0.5)
        ctx.deps.own.put(recalled)

    def get_state(self, ctx: RunContext[DeepAgentDeps]) -> dict[str, str]:
        return ctx.deps.own.get(_Recalled).by_key
