"""An agent that you build yourself, here with a typed answer, and that `run_agent` only drives."""

import os

import flyte
from pydantic import BaseModel

from deepcli import create_deep_agent
from deepcli.durable import DurableChatModel, run_agent, tool

MODEL = os.environ.get("DEEP_MODEL", "anthropic:claude-sonnet-4-6")

env = flyte.TaskEnvironment("capacity")


class Estimate(BaseModel):
    machines: int


@tool
@env.task(retries=3)
async def requests_per_second(cores: float) -> float:
    """What a machine with this many cores can serve."""
    return 180 * cores


@env.task(report=True, retries=3)
async def estimate(question: str) -> int:
    agent = create_deep_agent(
        DurableChatModel(inner=MODEL),
        tools=[requests_per_second],
        system_prompt="You plan capacity.",
        output_type=Estimate,
    )
    answer = await run_agent(question, agent=agent)
    return answer.machines


if __name__ == "__main__":
    flyte.init()
    print(flyte.run(estimate, "How many machines with 4 cores serve 5,000 requests a second?").outputs()[0])
