"""Giving context files to an agent without ever changing the start of its requests."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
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
from deepcli.features.context_files.loading import SUBAGENT_CONTEXT_ALLOWLIST, ContextFile, format_context_prompt
from deepcli.features.context_files.places import folders_of, repository_of
from deepcli.features.files.tree import is_ignored
from deepcli.features.files.waiting import in_thread_if_remote
from deepcli.features.permissions import Policy

Context = RunContext[DeepAgentDeps]


@dataclass
class ContextFiles(AbstractCapability[DeepAgentDeps]):
    """Puts context files in the instructions. An edited one, and those of a subfolder, go at the end of the history."""

    paths: Sequence[AnyPath] = ()
    discovery: bool = False
    """Look from the top of `project_root`'s repository down to the backend's root, and wherever a tool works."""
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
        briefing, worked_in = _Briefing(self, deps), _subfolders_worked_in(deps)
        await in_thread_if_remote(deps.backend, lambda: briefing.load(worked_in))
        deps.own.put(briefing)
        briefing.report_refusals()

    def get_instructions(self) -> AgentInstructions[DeepAgentDeps]:
        async def project_context(ctx: Context) -> InstructionPart:
            briefing = ctx.deps.own.find(_Briefing)
            return InstructionPart(briefing.standing if briefing else "", name="files", on_change="append")

        return project_context

    def get_state(self, ctx: Context) -> dict[str, str] | None:
        briefing = ctx.deps.own.find(_Briefing)
        return briefing and {f"subfolder_context_{n}": text for n, text in enumerate(briefing.subfolders.values())}

    async def after_tool_execute(
        self, ctx: Context, *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any], result: Any
    ) -> Any:
        deps, effect = ctx.deps, effect_of(tool_def, args)
        briefing = deps.own.find(_Briefing)
        if briefing and self.discovery:
            folders = folders_of(effect, deps.backend, briefing.top)
            for folder in await in_thread_if_remote(deps.backend, lambda: briefing.enter(folders)):
                if deps.conversation and not deps.agent:
                    deps.conversation.append("context_folder", str(folder))
            briefing.report_refusals()
        return result


class _Briefing:
    """What one agent is given in one run. The files are read again for the next."""

    def __init__(self, wanted: ContextFiles, deps: DeepAgentDeps) -> None:
        self.standing = ""
        self.subfolders: dict[Path, str] = {}
        self._wanted, self._deps, self._backend = wanted, deps, deps.backend
        self._looked_in: set[Path] = set()
        withheld = [name for name in DISCOVERED if not self._is_shared(name)]
        self._gatherer = Gatherer(withheld, deps.shared.find(Policy))

    @cached_property
    def top(self) -> Path:
        root = self._wanted.project_root
        return repository_of(self._backend.resolve(root)) if root else self._backend.root

    def load(self, worked_in: Iterable[Path]) -> None:
        self.standing = format_context_prompt(self._standing_files())
        self.enter(worked_in)

    def enter(self, folders: Iterable[Path]) -> list[Path]:
        """Take up these subfolders' files, and return the folders that had new ones. Vendored code has no say."""
        entered: list[Path] = []
        for folder in folders:
            if folder in self._looked_in:
                continue
            self._looked_in.add(folder)
            names = [name for name in DISCOVERED if self._backend.exists(folder / name)]
            if not names or is_ignored(self._backend, folder, self.top):
                continue
            if text := format_context_prompt(self._files_in(self._project, folder, names)):
                self.subfolders[folder] = text
                entered.append(folder)
        return entered

    def report_refusals(self) -> None:
        reported = self._deps.shared.get(_Reported)
        for refusal in self._gatherer.refusals:
            if refusal not in reported:
                reported.add(refusal)
                self._deps.emit(Notice(refusal, "warning"))

    @property
    def _project(self) -> Source:
        return Source(self._backend, self.top, labels_from=self._backend.root)

    def _standing_files(self) -> Iterator[ContextFile]:
        """From the most general to the most particular."""
        wanted, backend = self._wanted, self._backend
        for folder in wanted.user_dirs:
            user = Source(LocalBackend(folder, confined=False), project=None, labels_from=None)
            yield from self._files_in(user, user.backend.root, DISCOVERED)
        for folder in reversed([backend.root, *backend.root.parents]) if wanted.discovery else ():
            if folder.is_relative_to(self.top):
                yield from self._files_in(self._project, folder, _spellings(backend, folder))
        for path in *filter(self._is_shared, wanted.paths), *wanted.own_paths:
            with suppress(OSError):
                home = backend.resolve(Path(path).parent)
                boundary = self.top if home.is_relative_to(self.top) else home
                yield from self._gatherer.gather(Source(backend, boundary, labels_from=home), home / Path(path).name)

    def _files_in(self, source: Source, folder: Path, names: Iterable[str]) -> Iterator[ContextFile]:
        for name in filter(self._is_shared, names):
            yield from self._gatherer.gather(source, folder / name)

    def _is_shared(self, path: AnyPath) -> bool:
        shared = [*SUBAGENT_CONTEXT_ALLOWLIST, *(["CLAUDE.md"] if self._wanted.share_claude_md else [])]
        return not self._deps.agent or Path(path).name.lower() in map(str.lower, shared)


class _Reported(set[str]):
    """Refusals that the user has been told of."""


def _spellings(backend: BackendProtocol, folder: Path) -> list[str]:
    """The names to look for, in whatever case they have here. Not for subfolders: `docs/agents.md` is a manual."""
    with suppress(OSError):
        present = {entry.name.lower(): entry.name for entry in reversed(backend.list_dir(folder))}
        return [present.get(name.lower(), name) for name in DISCOVERED]
    return []


def _subfolders_worked_in(deps: DeepAgentDeps) -> list[Path]:
    if earlier := deps.own.find(_Briefing):
        return list(earlier.subfolders)
    entries = deps.conversation.path("context_folder") if deps.conversation and not deps.agent else []
    return [Path(entry.data) for entry in entries]
