"""A task that fails on its first attempt. Flyte tries it again, and no turn or tool call is repeated."""

import itertools
import os

import flyte

from deepcli.durable import run_agent, tool

MODEL = os.environ.get("DEEP_MODEL", "anthropic:claude-sonnet-4-6")

env = flyte.TaskEnvironment("crash-resume")
attempts = itertools.count(1)  # Local retries share the process. On a cluster, use flyte.ctx().attempt_number.


@tool
@env.task
async def reserve(version: str) -> str:
    """Reserve a version number. Each can be reserved only once."""
    print(f"Reserving {version}")
    return f"{version} is yours."


@env.task(report=True, retries=1)
async def release() -> str:
    print(f"Attempt {(attempt := next(attempts))}")
    announcement = await run_agent("Reserve version 2.0, and announce it in a line.", tools=[reserve], model=MODEL)
    if attempt == 1:
        raise RuntimeError("The machine went away.")
    return announcement


if __name__ == "__main__":
    flyte.init()
    print(flyte.run(release).outputs()[0])
