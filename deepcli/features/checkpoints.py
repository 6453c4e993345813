"""Records what each tool call changes, so that it can be undone."""

import asyncio
import os
import re
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import anyio
from pydantic_ai import AgentRunResult, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, ValidatedToolArgs, WrapToolExecuteHandler

from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps, Slots
from deepcli.effects import Effect, clearance, effect_of
from deepcli.errors import UsageError
from deepcli.events import FilesChanged, Notice
from deepcli.features.permissions import Policy
from deepcli.features.todos import stored_todos
from deepcli.log import Log
from deepcli.undo import CheckpointStore, InMemoryCheckpointStore, Timeline, pruning
from deepcli.undo.diffs import line_counts
from deepcli.undo.journal import Journal
from deepcli.undo.nodes import is_within, net
from deepcli.undo.points import KINDS, CallRecord, Frequency
from deepcli.undo.scanner import Steps
from deepcli.undo.stores import added_folders

_PUBLISHES = re.compile(r"\b(?:git|docker)(?: +-[cC] +\S+| +--\S+)* +push\b|\b(?:p?npm|yarn|cargo|uv) publish\b")
_SECONDS_ON_THE_LOOP = 0.01
_SECONDS_BEFORE_NOTICE = 2


@dataclass
class Checkpoints(AbstractCapability[DeepAgentDeps]):
    """Records what each tool call changes, so that `timeline(deps)` can undo it.

    Every change is recorded. `frequency` and `max_checkpoints` say which moments a rewind can go back to.
    """

    store: CheckpointStore | None = None
    """With none, each conversation has one in memory."""
    frequency: Frequency = "every_tool"
    max_checkpoints: int | None = 20
    root: Path | None = field(default=None, kw_only=True)
    """The folder to record, where that is more than the backend's root."""

    def __post_init__(self) -> None:
        if self.frequency not in KINDS:
            raise UsageError(f"The checkpoint frequency is {self.frequency!r}. Use one of: {', '.join(KINDS)}.")
        if self.max_checkpoints is not None and self.max_checkpoints < 1:
            raise UsageError(f"max_checkpoints is {self.max_checkpoints}. Use 1 or more, or None for no limit.")

    async def for_run(self, ctx: RunContext[DeepAgentDeps]) -> Self:
        """This comes before any hook, so the run is on record from its first message."""
        if not ctx.deps.agent or not ctx.deps.shared.find(Checkpoints):
            ctx.deps.shared.put(self)
        if ctx.deps.conversation is None:
            ctx.deps.conversation = Log().start(ctx.deps.backend.root)
        if self.root and not ctx.deps.agent:
            ctx.deps.conversation.project = str(self.root)  # resumed in another folder, it now belongs to this one
        return self

    async def after_run(self, ctx: RunContext[DeepAgentDeps], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        if self.max_checkpoints and not ctx.deps.agent:
            timeline(ctx.deps).forget_old_calls()
        return result

    async def wrap_tool_execute(
        self,
        ctx: RunContext[DeepAgentDeps],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        effect = effect_of(tool_def, args)
        async with recorded(ctx.deps, call.tool_name, effect, call.tool_call_id, args.get("background") is True):
            return await handler(args)

    def journal(self, deps: DeepAgentDeps) -> Journal:
        store = self.store or deps.shared.get(InMemoryCheckpointStore)
        return store.journal(self.root if self.root and isinstance(deps.backend, LocalBackend) else deps.backend)

    def close(self) -> None:
        if self.store:
            self.store.close()


def timeline(deps: DeepAgentDeps) -> Timeline:
    """The checkpoints of the conversation that `deps` belongs to, and the way back to them."""
    checkpoints, conversation = deps.shared.find(Checkpoints), deps.conversation
    if checkpoints is None or conversation is None:
        raise UsageError("There are no checkpoints yet. Run an agent with `include_checkpoints=True` on these deps.")

    def reload() -> None:
        deps.own, deps.todos[:] = Slots(), stored_todos(conversation)

    return Timeline(conversation, checkpoints.journal(deps), checkpoints.frequency, checkpoints.max_checkpoints, reload)


@asynccontextmanager
async def recorded(
    deps: DeepAgentDeps, tool: str, effect: Effect, call_id: str = "", background: bool = False
) -> AsyncGenerator[None]:
    """What changes inside this block belongs to the turn. With no `call_id`, as for a hook, it is no rewind point."""
    checkpoints, conversation = deps.shared.find(Checkpoints), deps.conversation
    if checkpoints is None or conversation is None:
        yield
        return
    record = CallRecord(call_id=call_id, tool=tool, label=effect.label, agent=deps.agent, journal=None, lasting=None)
    path = call = journal = None
    added: list[str] = []
    if _may_change_files(effect):
        journal = checkpoints.journal(deps)
        if policy := deps.shared.find(Policy):
            added = added_folders(journal.tree.root, policy.places.folders)
        path = _path_within(journal, added, deps, effect.subject) if effect.kind == "write" else None
        record["lasting"] = _lasting(effect, path, all(map(journal.can_snapshot, ["", *added])), background)
        if path or (effect.kind != "write" and journal.can_snapshot()):
            await _complete(journal.look(path, added), deps)
            call = journal.begin(conversation.id, "write" if path else "command", path or effect.subject, added)
    try:
        if call or record["lasting"] or not deps.agent:
            conversation.append("call", record | {"journal": call})
        yield
    finally:
        if journal and call:
            changed = FilesChanged(call_id, [])
            with anyio.CancelScope(shield=True):
                await _complete(_conclude(journal, call, journal.look(path, added), changed), deps)
            if changed.paths:
                deps.emit(changed)


def _may_change_files(effect: Effect) -> bool:
    if effect.kind == "command":
        return clearance.get().confinement != "read_only"
    return effect.kind in ("write", "external", "unknown")


def _path_within(journal: Journal, added: list[str], deps: DeepAgentDeps, subject: str) -> str | None:
    try:
        path = os.path.relpath(deps.backend.resolve(subject), journal.tree.root)
    except (OSError, ValueError):
        return None
    return path if path != "." and is_within(path, added) else None


def _lasting(effect: Effect, path: str | None, sees_all: bool, background: bool) -> str | None:
    """Why a rewind cannot take all of this call back, if it cannot."""
    if effect.kind == "write":
        return None if path else "a write outside the project"
    if effect.kind != "command":
        return "an MCP call" if effect.kind == "external" else "anything but changes to the project's files"
    if _PUBLISHES.search(effect.subject):
        return "a push"
    if not sees_all:
        return "a command in the home folder, /tmp or a remote backend"
    if background:
        return "what ran on in the background"
    return "anything done outside the project" if clearance.get().confinement == "none" else None


def _conclude(journal: Journal, call: str, last_look: Steps, changed: FilesChanged) -> Steps:
    try:
        yield from last_look
    except BaseException:  # a full disk, or a cancel that drops this generator
        journal.abandon(call)
        raise
    journal.end(call)
    for change in net(journal.changes([call])):
        if not change.is_of_folder:
            yield
            added, removed = line_counts(journal.db, change)
            changed.paths.append(change.path)
            changed.added += added
            changed.removed += removed
    if pruning.has_grown(journal.db):
        yield
        pruning.prune(journal.db)


async def _complete(steps: Steps, deps: DeepAgentDeps) -> None:
    """Most of the time this takes less than a hop to a thread would. What takes longer moves to one."""
    deadline = time.monotonic() + _SECONDS_ON_THE_LOOP
    if not any(time.monotonic() > deadline for _ in steps):
        return
    notice = Notice("Saving the project's files, so that this can be undone.")
    slow = asyncio.get_running_loop().call_later(_SECONDS_BEFORE_NOTICE, deps.emit, notice)
    try:
        await asyncio.to_thread(deque, steps, 0)
    finally:
        slow.cancel()
