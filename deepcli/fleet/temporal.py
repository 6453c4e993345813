"""A batch on Temporal. Each task is a workflow of one activity, and Temporal does all the scheduling.

The history holds two names for each task. Prompts, steps, patches and errors go through the store.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import Worker

from deepcli.durable.mirror import Folder, Mirror
from deepcli.errors import DeepError, UsageError
from deepcli.events import Notice, Result
from deepcli.fleet.batch import Engine
from deepcli.fleet.store import Batch, Plan
from deepcli.fleet.tasks import Task
from deepcli.log import Log

if TYPE_CHECKING:
    from deepcli.fleet.workshop import Workshop

SILENCE = timedelta(seconds=15)
"""A worker that sends no heartbeat for this long counts as dead."""
ATTEMPTS = 10
_ACTIVITY = "deep-task"


@dataclass
class Ticket:
    batch: str
    task: str


@workflow.defn(name="deep-task", sandboxed=False)
class TaskWorkflow:
    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        await workflow.execute_activity(
            _ACTIVITY,
            ticket,
            start_to_close_timeout=timedelta(days=7),
            heartbeat_timeout=SILENCE,
            retry_policy=RetryPolicy(maximum_attempts=ATTEMPTS, maximum_interval=timedelta(seconds=30)),
        )


async def connect(address: str | None) -> Client:
    """Temporal's own variables and profiles give the namespace, TLS and its API key."""
    settings: Any = ClientConfig.load_client_connect_config()
    settings["target_host"] = address or settings.get("target_host") or "localhost:7233"
    try:
        return await Client.connect(**settings)
    except (RuntimeError, ValueError) as error:
        raise DeepError(
            f"Cannot reach Temporal at {settings['target_host']}. Name the server with --address, "
            f"or start one with `temporal server start-dev`. It said: {error}"
        ) from error


@asynccontextmanager
async def on_temporal(batch: Batch, plan: Plan, address: str | None, queue: str) -> AsyncGenerator[Engine]:
    """A workflow's id is its task's, so a second `deep batch` waits for a running task and starts no other."""
    client = await connect(address)

    async def do(task: Task) -> None:
        id = plan.conversation_id(task)
        batch.add_task(task)
        try:
            await client.execute_workflow(
                TaskWorkflow.run,
                Ticket(batch.folder.name, task.name),
                id=f"deep-{id}",
                task_queue=queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
        except WorkflowFailureError as error:
            reason = f"Temporal gave the task up: {getattr(error.cause, 'cause', None) or error.cause}"
            batch.set_result(task, {"commit": plan.commit, **Result(id, reason, is_error=True, exit_code=1).to_json()})
        except RPCError as error:
            raise DeepError(f"Temporal refused a call: {error}. Started tasks go on; run this again.") from error
        except asyncio.CancelledError:
            with suppress(RPCError):
                await client.get_workflow_handle(f"deep-{id}").cancel(rpc_timeout=timedelta(seconds=5))
            raise
        if earlier := log.find(id):
            log.delete(earlier)
        await Mirror(log.start(batch.folder, id), Folder(batch.folder / "steps" / id)).pull()

    with closing(Log.of_user()) as log:
        yield do


async def serve(workshop: "Workshop", store: Path, client: Client, queue: str, jobs: int) -> None:
    """Take tasks until cancelled. Those that are cut off go to another worker."""

    @activity.defn(name=_ACTIVITY)
    async def take(ticket: Ticket) -> None:
        beating = asyncio.create_task(_beat())
        try:
            await _work(workshop, Batch(store / ticket.batch), ticket.task)
        except Exception as error:
            workshop.on_event(Task(ticket.task, ""), Notice(f"{ticket.task}: {error}", "warning"))
            raise ApplicationError(f"{type(error).__name__}, which the worker's output explains") from None
        finally:
            beating.cancel()

    activity.logger.base_logger.setLevel(logging.ERROR)  # It warns with a traceback of each task that is cut off.
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[TaskWorkflow],
        activities=[take],
        max_concurrent_activities=jobs,
        max_cached_workflows=0,  # Or a dead worker would hold up the workflows that it has cached.
        max_heartbeat_throttle_interval=timedelta(seconds=2),  # A cancellation comes with a heartbeat's answer.
    )
    async with worker:
        await asyncio.Future()


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(1)


async def _work(workshop: "Workshop", batch: Batch, name: str) -> None:
    from deepcli.fleet.workshop import Job

    if not (plan := batch.plan()):
        raise UsageError(f"There is no batch in {batch.folder}. Give the --store that `deep batch` was given.")
    if batch.finished(task := batch.task(name), plan):
        return
    with closing(Log()) as log:
        conversation = log.start(batch.folder, plan.conversation_id(task))
        mirror = Mirror(conversation, Folder(batch.folder / "steps" / conversation.id))
        await mirror.pull()
        await workshop.do(Job(batch, plan, task, conversation, mirror))
