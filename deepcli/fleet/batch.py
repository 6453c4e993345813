"""From what the user asked for to a batch that is ready to run, and running it in this process."""

import asyncio
import json
import shutil
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from deepcli.app.config import Config
from deepcli.app.safety import build_policy
from deepcli.errors import DeepError, UsageError
from deepcli.events import Event
from deepcli.fleet.git import Checkout
from deepcli.fleet.store import Batch, Line, Plan
from deepcli.fleet.tasks import Task
from deepcli.log import Log

Engine = Callable[[Task], Awaitable[None]]
"""Returns when the task has a result in the batch's folder."""

_CARRIED = ("model", "fallback_model", "effort", "style", "permission_mode", "max_turns", "context_window", "verify")


def batch_in(store: Path, checkout: Checkout, title: str, identity: Iterable[object]) -> Batch:
    """The same command in the same repository finds the same folder."""
    digest = sha256(json.dumps([checkout.top, *identity], default=str).encode()).hexdigest()[:8]
    return Batch(store / f"{Task(title, '').name}-{digest}")


@contextmanager
def planned(
    batch: Batch,
    checkout: Checkout,
    config: Config,
    *,
    setup: str | None,
    schema: dict[str, Any] | None,
    files: Sequence[Path],
    fresh: bool,
    redo_if_refused: Sequence[Task],
) -> Generator[Plan]:
    """Store the plan, and keep a second `deep batch` out of the folder."""
    for file in files:
        if not (file.is_file() and build_policy(config).may_attach(file)):
            raise UsageError(f"--file: {file} is a folder, a secret or under a rule, and cannot go to each task.")
    batch.folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(batch.folder / "lock").acquire(blocking=False)
    except Timeout:
        raise DeepError(f"This batch is running already, in {batch.folder}. Wait for it, or stop it.") from None
    with held:
        if fresh:
            for name in ("patches", "results", "tasks", "steps", "spent"):
                shutil.rmtree(batch.folder / name, ignore_errors=True)
        attached = {f"files/{number}/{file.name}": file for number, file in enumerate(files)}
        for name, file in attached.items():
            batch.write(name, file.read_bytes())
        settings = {name: getattr(config, name) for name in _CARRIED} | asdict(config.permissions)
        settings |= {"no_sandbox": not config.sandbox.enabled, "prices": config.prices}
        subfolder = str(config.cwd.relative_to(checkout.top))
        plan = Plan(
            str(checkout.top), checkout.commit, subfolder, setup, config.max_budget_usd, schema, [*attached], settings
        )
        if not fresh and (earlier := batch.plan()):
            lines = (batch.finished(task, earlier) for task in redo_if_refused)
            refused = Counter(line["id"] for line in lines if line and line["exit_code"] == 4)
            plan = replace(plan, series=earlier.series, restarts=dict(Counter(earlier.restarts) + refused))
        batch.set_plan(plan)
        yield plan


async def run_all(
    batch: Batch, tasks: Sequence[Task], engine: Engine, jobs: int, on_result: Callable[[Line], None]
) -> None:
    waiting = iter(tasks)

    async def take_tasks() -> None:
        for task in waiting:
            await engine(task)
            if line := batch.result(task):
                on_result(line)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(jobs, len(tasks))):
                group.create_task(take_tasks())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


@asynccontextmanager
async def in_this_process(
    batch: Batch, plan: Plan, config: Config, on_event: Callable[[Task, Event], None]
) -> AsyncGenerator[Engine]:
    """The tasks' conversations go in the user's log, like any other."""
    from deepcli.app.startup import settling

    with settling():
        from deepcli.fleet.moving import moved
        from deepcli.fleet.workshop import Job, Workshop

    with closing(Log.of_user()) as log:
        async with Workshop(lambda plan, tree: moved(config, Path(plan.repository), tree), on_event) as workshop:
            await workshop.model(config)  # A missing key is one error, and not one for each task.

            async def do(task: Task) -> None:
                id = plan.conversation_id(task)
                await workshop.do(Job(batch, plan, task, log.find(id) or log.start(batch.folder, id)))

            yield do
