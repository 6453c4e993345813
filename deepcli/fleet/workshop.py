"""Does tasks: a worktree, a `Session` that goes on from its log, a patch and a result."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic_ai.models import Model

from deepcli.app.commands import is_command
from deepcli.app.commands.registry import Send
from deepcli.app.config import Config
from deepcli.app.models import model_name, resolve_model
from deepcli.app.session import Session
from deepcli.backends.shell import LocalShell
from deepcli.durable.mirror import Mirror
from deepcli.durable.replay import FINISHED, Replay, file_changes
from deepcli.errors import DeepError, UsageError
from deepcli.events import Denied, Event, Result
from deepcli.features.subagents.child import Inherited
from deepcli.fleet.moving import follow
from deepcli.fleet.pace import Pace
from deepcli.fleet.store import Batch, Plan
from deepcli.fleet.tasks import Task
from deepcli.fleet.worktrees import Worktree, free_yard
from deepcli.ledger import Ledger
from deepcli.log import Conversation
from deepcli.text import shorten


@dataclass
class Job:
    """One attempt at one task."""

    batch: Batch
    plan: Plan
    task: Task
    conversation: Conversation
    mirror: Mirror | None = None


@dataclass
class Workshop:
    """What the tasks of one process share. Use it in `async with`."""

    configure: Callable[[Plan, Worktree], Config]
    on_event: Callable[[Task, Event], None]
    repository: str | None = None
    """Where this process finds the repository, if not where the plan says."""
    _models: dict[str, Model] = field(default_factory=dict[str, Model], init=False)
    _paces: dict[str, Pace] = field(default_factory=dict[str, Pace], init=False)
    _closing: AsyncExitStack = field(default_factory=AsyncExitStack, init=False)

    async def __aenter__(self) -> Self:
        self._yard = self._closing.enter_context(free_yard())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    async def model(self, config: Config) -> Model:
        """One pool of connections, or one local server, for all tasks."""
        if (name := model_name(config)) not in self._models:
            self._models[name] = resolve_model(name, config)
            await self._closing.enter_async_context(self._models[name])
        return self._models[name]

    async def do(self, job: Job) -> None:
        """However the task ends, it has a result. Only a fault of the store, or a cancellation, is raised."""
        pace = self._paces.setdefault(job.plan.token, Pace(job.batch, job.plan))
        begun = job.conversation.last("worktree")
        commit, patch = begun.data["commit"] if begun else job.plan.commit, b""
        try:
            if pace.halt:
                raise pace.halt
            result, patch = await self._attempt(job, commit, pace)
        except DeepError as error:
            result = Result(job.conversation.id, str(error), is_error=True, exit_code=error.exit_code)
        if job.mirror:
            await job.mirror.push()
        job.batch.set_result(job.task, {"commit": commit, **_of_all_attempts(result, job.conversation)}, patch)

    async def _attempt(self, job: Job, commit: str, pace: Pace) -> tuple[Result, bytes]:
        plan, conversation = job.plan, job.conversation
        async with AsyncExitStack() as stack:
            worktree = self._yard.worktree(self.repository or plan.repository, commit, conversation.id, plan.subfolder)
            tree = await stack.enter_async_context(worktree)
            config = self.configure(plan, tree)
            model = await self.model(config)
            if plan.setup:
                await _set_up(tree, plan.setup, stack)
            await tree.restore(file_changes(conversation))
            follow(conversation, tree)

            def hear(event: Event) -> None:
                if isinstance(event, Denied):
                    conversation.append("denied", vars(event))
                self.on_event(job.task, event)

            features = [Replay(conversation, tree, job.mirror), pace]
            options: dict[str, Any] = {"output_schema": plan.schema, "capabilities": features}
            session = Session(config, hear, resume=conversation, model=model, undo=False, **options)
            conversation.append("worktree", {"commit": commit, "path": str(tree.path)})
            session.deps.shared.put(Inherited(features))
            session.policy.add_readable(job.batch.folder / "files")
            pace.join(session.deps)
            async with session:
                files = [job.batch.folder / name for name in plan.files]
                result = await session.send(await _expanded(session, job.task.prompt), files)
            if result.is_error:
                return result, b""
            conversation.append(FINISHED, {"agent": None, "files": await tree.changes()})
            counts = await tree.line_counts()
            result.files_changed = list(counts)
            result.lines_added, result.lines_removed = (sum(pair[n] for pair in counts.values()) for n in (0, 1))
            return result, await tree.patch() if counts else b""


async def _set_up(tree: Worktree, command: str, stack: AsyncExitStack) -> None:
    """The user typed it, so it runs as the user. What it leaves running lasts as long as the task."""
    shell = LocalShell(tree.cwd, whole_environment=True)
    stack.push_async_callback(shell.close)
    done = await shell.run(command, timeout=None, confinement="none")
    if done.exit_code:
        raise DeepError(f"--setup failed with exit code {done.exit_code}: {shorten(done.output.strip(), 2_000, 0.2)}")
    await tree.start_here()


async def _expanded(session: Session, prompt: str) -> str:
    match await session.command(prompt) if is_command(prompt) else Send(prompt):
        case Send(text):
            return text
        case _:
            raise UsageError(f"{prompt.split()[0]} sends no prompt, so it is no task for a batch.")


def _of_all_attempts(result: Result, conversation: Conversation) -> dict[str, Any]:
    ledger = Ledger(conversation)
    total = ledger.total()
    result.usage = {name: getattr(total, name) for name in ("input_tokens", "cache_read_tokens", "output_tokens")}
    result.cost_microcents = total.microcents
    result.total_cost_usd = None if total.microcents is None else total.microcents / 1e6
    result.num_turns = sum(not (each.agent or each.estimated) and each.purpose == "work" for each in ledger.charges)
    result.permission_denials = [Denied(**entry.data) for entry in conversation.entries("denied")]
    if not result.is_error and any(denial.flag for denial in result.permission_denials):
        result.exit_code = 4
    return result.to_json()
