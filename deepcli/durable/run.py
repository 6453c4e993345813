"""`run_agent`, and the tools that it takes."""

import asyncio
import secrets
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from contextvars import copy_context
from dataclasses import replace
from functools import partial, wraps
from importlib import import_module
from typing import Any

from pydantic_ai import DeferredToolRequests, FunctionToolset, Tool
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.models import Model

from deepcli.agent import create_deep_agent
from deepcli.backends import BackendProtocol, StateBackend
from deepcli.deps import DeepAgentDeps, Slots
from deepcli.durable.records import Records, in_users_log
from deepcli.durable.replay import FINISHED, Replay, file_changes, has_begun
from deepcli.durable.virtual_files import VirtualFiles
from deepcli.errors import UsageError
from deepcli.features.cost import Cost
from deepcli.features.recorder import Recorder
from deepcli.features.subagents.child import Inherited, lacking
from deepcli.features.todos import stored_todos
from deepcli.history import load_history
from deepcli.ledger import Ledger


class _BadArguments(UsageError, ValueError):
    pass


def tool(function: Any = None, *, name: str | None = None, description: str | None = None) -> Any:
    """A tool, from a function or from a Flyte `@env.task`, whose calls are child actions with cache and retries."""
    if function is None:
        return partial(tool, name=name, description=description)
    if "flyte" in sys.modules and isinstance(function, import_module("flyte.extend").TaskTemplate):
        return import_module("flyteplugins.agents.core").tool(function, name=name, description=description)
    if name or description:
        return Tool(function, name=name, description=description)
    return function


async def run_agent(
    prompt: str,
    *,
    tools: Sequence[Any] = (),
    model: Model | str | None = None,
    instructions: str | None = None,
    subagents: Sequence[Mapping[str, Any]] = (),
    agent: AbstractAgent[Any, Any] | None = None,
    memory_key: str | None = None,
    run_id: str | None = None,
    backend: BackendProtocol | None = None,
    deps: DeepAgentDeps | None = None,
    **options: Any,
) -> Any:
    """The agent's answer to `prompt`. Another call with the same `run_id` does only what this one left undone.

    Inside a Flyte task, the task's retries need no `run_id`. Runs with one `memory_key` share their transcript and
    their virtual files. `options` go to `create_deep_agent`, unless you bring your own `agent`.
    """
    options |= {"tools": list(map(tool, tools))} if tools else {}
    options |= {"subagents": list(map(_subagent, subagents))} if subagents else {}
    if agent is None:
        options |= {"model": model} if model else {}
        agent = create_deep_agent(instructions=instructions, **options)
        model = instructions = None
    elif options:
        raise _BadArguments(f"`agent` excludes {', '.join(options)}. Give those where you build the agent.")
    if "" in (run_id, memory_key):
        raise _BadArguments("A run_id or memory_key cannot be empty. Leave it out to go without.")

    async with _records(prompt, run_id, memory_key and f"memory:{memory_key}") as records:
        records.begin(prompt)
        run, resumed = records.run, has_begun(records.run)
        deps = _deps_for(records, deps or DeepAgentDeps(), backend)
        virtual = deps.backend if isinstance(deps.backend, StateBackend) else None
        files = virtual and VirtualFiles(virtual, file_changes(run), resumed=resumed)
        features = [Replay(run, files, records.run_mirror), Recorder(), Cost()]
        deps.shared.put(Inherited(features[:1]))
        result = await agent.run(
            None if resumed else prompt,
            deps=deps,
            message_history=load_history(run),
            model=model,
            instructions=instructions,
            capabilities=lacking(agent, features),
        )
        if not isinstance(result.output, DeferredToolRequests):
            if files and (unsaved := await files.changes()):
                run.append(FINISHED, {"agent": None, "files": unsaved})
            await records.remember()
        return result.output


@wraps(run_agent, assigned=("__annotations__",))
def run_agent_sync(prompt: str, **options: Any) -> Any:
    """`run_agent` for code that is not async, also where an event loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(run_agent(prompt, **options))
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, asyncio.run, run_agent(prompt, **options)).result()


def _records(prompt: str, run_id: str | None, memory_id: str | None) -> AbstractAsyncContextManager[Records]:
    if (flyte := sys.modules.get("flyte")) and flyte.ctx():
        from deepcli.durable.on_flyte import in_flytes_storage

        return in_flytes_storage(prompt, run_id, memory_id)
    return in_users_log(run_id or secrets.token_hex(6), memory_id)


def _deps_for(records: Records, given: DeepAgentDeps, backend: BackendProtocol | None) -> DeepAgentDeps:
    """The caller's deps stay as they are, so that they can serve another run."""
    ledger = Ledger(records.run)
    ledger.prices, ledger.shared_budget = given.ledger.prices, given.ledger.shared_budget or given.ledger.budget
    return replace(
        given,
        backend=backend or given.backend,
        conversation=records.run,
        ledger=ledger,
        todos=stored_todos(records.run) or list(given.todos),
        listeners=list(given.listeners),
        shared=given.shared.copy(),
        own=Slots(),
    )


def _subagent(given: Mapping[str, Any]) -> Any:
    """`system_prompt` stands for `instructions`, and `tools` may hold functions beside names."""
    config = {"instructions" if key == "system_prompt" else key: value for key, value in given.items()}
    listed: Sequence[str | Callable[..., Any]] = config.get("tools", ())
    if own := [tool(each) for each in listed if not isinstance(each, str)]:
        config["toolsets"] = [*config.get("toolsets", ()), FunctionToolset[Any](own)]
        if not (names := [each for each in config.pop("tools") if isinstance(each, str)]):
            return config
        config["tools"] = names
    return config
