"""Giving context files to an agent without ever changing the start of its requests."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_ai import InstructionPart, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.agent import AgentInstructions
from pydantic_ai.capabilities import AbstractCapability

from deepcli.backends import BackendProtocol, LocalBackend
from deepcli.backends.protocol import AnyPath
from deepcli.deps import DeepAgentDeps
from deepcli.effects import effect_of
from deepcli.events import Notice
from deepcli.features.context_files.gathering import DISCOVERED, Gatherer, Source
from deepcli.features.context_files.loading import (
    SUBAGENT_CONTEXT_ALLOWLIST,
    ContextFile,
    format_context_prompt,
)
from deepcli.features.files.tree import is_ignored
from deepcli.features.permissions import Policy

Context = RunContext[DeepAgentDeps]


@dataclass
class _Loaded:
    """What one agent has been given. Files are read again at the start of each run."""

    gatherer: Gatherer
    prompt: str = ""
    subfolders: dict[Path, str] = field(default_factory=dict[Path, str])
    looked_in: set[Path] = field(default_factory=set[Path])


class _Reported(set[str]):
    """Refusals that the user has been told of."""


@dataclass
class ContextFiles(AbstractCapability[DeepAgentDeps]):
    """Puts context files in the instructions. An edited one, and those of a subfolder, go at the end of the history."""

    paths: Sequence[AnyPath] = ()
    discovery: bool = False
    """Look from `project_root` down to the backend's root, and in each subfolder that a file tool touches."""
    project_root: Path | None = None
    user_dirs: Sequence[Path] = ()
    """Folders on this machine that hold the user's own context files."""
    share_claude_md: bool = False
    """Give subagents `CLAUDE.md` too."""
    own_paths: Sequence[AnyPath] = ()
    """Files that were named for this very subagent, which it gets whatever they are called."""

    def __post_init__(self) -> None:
        self.id = self.id or "context_files"

    async def before_run(self, ctx: Context) -> None:
        deps = ctx.deps
        withheld = [name for name in DISCOVERED if not self._shares(deps, name)]
        loaded = _Loaded(Gatherer(withheld, deps.shared.find(Policy)))
        loaded.prompt = format_context_prompt(self._standing_files(deps, loaded.gatherer))
        for folder in _subfolders_worked_in(deps):
            self._enter(deps, loaded, folder)
        deps.own.put(loaded)
        _report(deps, loaded)

    def get_instructions(self) -> AgentInstructions[DeepAgentDeps]:
        async def project_context(ctx: Context) -> InstructionPart:
            loaded = ctx.deps.own.find(_Loaded)
            return InstructionPart(loaded.prompt if loaded else "", name="files", on_change="append")

        return project_context

    def get_state(self, ctx: Context) -> dict[str, str] | None:
        loaded = ctx.deps.own.find(_Loaded)
        return loaded and {f"subfolder_context_{n}": text for n, text in enumerate(loaded.subfolders.values())}

    async def after_tool_execute(
        self, ctx: Context, *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any], result: Any
    ) -> Any:
        deps, effect = ctx.deps, effect_of(tool_def, args)
        loaded = deps.own.find(_Loaded)
        if loaded and self.discovery and effect.kind in ("read", "write"):
            for folder in _subfolders_down_to(deps.backend, effect.subject):
                if self._enter(deps, loaded, folder) and deps.conversation and not deps.agent:
                    deps.conversation.append("context_folder", str(folder))
            _report(deps, loaded)
        return result

    def _standing_files(self, deps: DeepAgentDeps, gatherer: Gatherer) -> Iterator[ContextFile]:
        """From the most general to the most particular."""
        backend, top = deps.backend, self._top(deps)
        for folder in self.user_dirs:
            user = Source(LocalBackend(folder, confined=False), project=None, labels_from=None)
            yield from self._files_in(deps, gatherer, user, user.backend.root, DISCOVERED)
        for folder in reversed([backend.root, *backend.root.parents]) if self.discovery else ():
            if folder.is_relative_to(top):
                yield from self._files_in(deps, gatherer, self._project(deps), folder, _spellings(backend, folder))
        for path in *(path for path in self.paths if self._shares(deps, path)), *self.own_paths:
            with suppress(OSError):
                home = backend.resolve(Path(path).parent)
                boundary = top if home.is_relative_to(top) else home
                yield from gatherer.gather(Source(backend, boundary, labels_from=home), home / Path(path).name)

    def _enter(self, deps: DeepAgentDeps, loaded: _Loaded, folder: Path) -> bool:
        """Take up a subfolder's files, and say whether there are new ones. Vendored code has no say."""
        if folder in loaded.looked_in:
            return False
        loaded.looked_in.add(folder)
        if not any(deps.backend.exists(folder / name) for name in DISCOVERED) or is_ignored(deps.backend, folder):
            return False
        if text := format_context_prompt(
            self._files_in(deps, loaded.gatherer, self._project(deps), folder, DISCOVERED)
        ):
            loaded.subfolders[folder] = text
        return bool(text)

    def _files_in(
        self, deps: DeepAgentDeps, gatherer: Gatherer, source: Source, folder: Path, names: Sequence[str]
    ) -> Iterator[ContextFile]:
        for name in names:
            if self._shares(deps, name):
                yield from gatherer.gather(source, folder / name)

    def _project(self, deps: DeepAgentDeps) -> Source:
        return Source(deps.backend, self._top(deps), labels_from=deps.backend.root)

    def _top(self, deps: DeepAgentDeps) -> Path:
        return deps.backend.resolve(self.project_root or ".")

    def _shares(self, deps: DeepAgentDeps, path: AnyPath) -> bool:
        shared = [*SUBAGENT_CONTEXT_ALLOWLIST, *(["CLAUDE.md"] if self.share_claude_md else [])]
        return not deps.agent or Path(path).name.lower() in map(str.lower, shared)


def _spellings(backend: BackendProtocol, folder: Path) -> list[str]:
    """The names to look for, in whatever case they have here. Not for subfolders: `docs/agents.md` is a manual."""
    with suppress(OSError):
        present = {entry.name.lower(): entry.name for entry in reversed(backend.list_dir(folder))}
        return [present.get(name.lower(), name) for name in DISCOVERED]
    return []


def _subfolders_worked_in(deps: DeepAgentDeps) -> list[Path]:
    if earlier := deps.own.find(_Loaded):
        return list(earlier.subfolders)
    entries = deps.conversation.path("context_folder") if deps.conversation and not deps.agent else []
    return [Path(entry.data) for entry in entries]


def _subfolders_down_to(backend: BackendProtocol, path: str) -> list[Path]:
    with suppress(OSError):
        target = backend.resolve(path)
        if target.is_relative_to(backend.root):
            return [target, *target.parents][: len(target.parts) - len(backend.root.parts)][::-1]
    return []


def _report(deps: DeepAgentDeps, loaded: _Loaded) -> None:
    reported = deps.shared.get(_Reported)
    for refusal in loaded.gatherer.refusals:
        if refusal not in reported:
            reported.add(refusal)
            deps.emit(Notice(refusal, "warning"))
