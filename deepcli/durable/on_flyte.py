"""A run inside a Flyte task. A retry may land on another machine, so the log is mirrored to Flyte's storage."""

import html
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing
from urllib.parse import urlsplit

import flyte
import flyte.report
import flyte.storage
from flyte.ai.agents.memory import MemoryStore
from obstore.exceptions import AlreadyExistsError
from obstore.store import from_url

from deepcli.durable.mirror import Folder, Mirror, Shelf
from deepcli.durable.records import Records, conversation, digest, taking_turns
from deepcli.log import Log
from deepcli.paths import data_dir
from deepcli.report import render_report


class Bucket:
    """obstore, which Flyte uses too, can write a file on condition that there is none."""

    def __init__(self, url: str) -> None:
        self._store = from_url(url, **flyte.storage.get_configured_fsspec_kwargs(urlsplit(url).scheme))

    async def get(self, name: str) -> bytes:
        return bytes(await (await self._store.get_async(name)).bytes_async())

    async def add(self, name: str, data: bytes) -> None:
        try:
            await self._store.put_async(name, data, mode="create")
        except AlreadyExistsError as error:
            raise FileExistsError(name) from error


@asynccontextmanager
async def in_flytes_storage(prompt: str, run_id: str | None, memory_id: str | None) -> AsyncGenerator[Records]:
    run_id = run_id or _id_of_call(prompt)
    async with taking_turns(run_id, memory_id):
        with closing(Log()) as log:
            memory = await _pulled(log, memory_id) if memory_id else None
            run = await _pulled(log, run_id)
            records = Records(run.conversation, memory and memory.conversation, run, memory)
            _graft(records)
            try:
                yield records
            finally:
                await run.push()
                page = html.escape(render_report(records.run))
                frame = f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 85vh; border: 0"></iframe>'
                flyte.report.get_tab("Agent").log(frame)
                await flyte.report.flush.aio()


def _id_of_call(prompt: str) -> str:
    """The same for each attempt at a task, and another for each call in it."""
    context = flyte.ctx()
    action = context.task_action or context.action
    calls = context.data.setdefault("deepcli.calls", Counter[str]())
    calls[prompt] += 1
    return digest(f"{action.run_name}/{action.name}/{calls[prompt]}/{prompt}")


async def _pulled(log: Log, id: str) -> Mirror:
    mirror = Mirror(conversation(log, id), _shelf(id))
    await mirror.pull()
    return mirror


def _shelf(id: str) -> Shelf:
    """Beside Flyte's own agent memories. Local mode has those in /tmp, which is no place for a transcript."""
    context, name = flyte.ctx(), f"deep-{digest(id)}"
    if not flyte.storage.is_remote(context.raw_data_path.path):
        return Folder(data_dir("flyte") / name)
    scope = {part: getattr(context.action, part) or "local" for part in ("org", "project", "domain")}
    return Bucket(MemoryStore.remote_path_for_key(key=name, **scope))


def _graft(records: Records) -> None:
    """Set the run on the memory again, at the place where it branched off."""
    if records.memory and (first := records.run.entries("run")) and (after := first[0].data["after"]):
        for branch in records.memory.path("remembered")[after - 1 : after]:
            with records.run.log.transaction() as db:
                db.execute("UPDATE entries SET parent = ? WHERE id = ?", [branch.id, first[0].id])
