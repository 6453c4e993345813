"""A planner, reviewers side by side and an editor. Each is a whole agent, in a Flyte action of its own."""

import asyncio
import os

import flyte

from deepcli.durable import run_agent

MODEL = os.environ.get("DEEP_MODEL", "anthropic:claude-sonnet-4-6")

env = flyte.TaskEnvironment("design-review")


@env.task(retries=3)
async def plan(design: str) -> list[str]:
    return await run_agent(f"Name three risks to review in: {design}", model=MODEL, output_type=list[str])


@env.task(report=True, retries=3)
async def review(design: str, risk: str) -> str:
    return await run_agent(f"Review for {risk} alone: {design}", model=MODEL)


@env.task(report=True, retries=3)
async def edit(reviews: list[str]) -> str:
    return await run_agent("Merge these reviews into one page:\n\n" + "\n\n".join(reviews), model=MODEL)


@env.task(retries=3)
async def pipeline(design: str) -> str:
    risks = await plan(design)
    with flyte.group("reviews"):
        reviews = await asyncio.gather(*(review(design, risk) for risk in risks))
    return await edit(list(reviews))


if __name__ == "__main__":
    flyte.init()
    print(flyte.run(pipeline, "a job queue kept in one SQLite file").outputs()[0])
