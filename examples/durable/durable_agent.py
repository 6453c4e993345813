"""One durable agent. Its tool is a Flyte task, with that task's cache and retries, and its timeline is the report.

Run it on this machine: python durable_agent.py
"""

import os

import flyte

from deepcli.durable import run_agent, tool

MODEL = os.environ.get("DEEP_MODEL", "anthropic:claude-sonnet-4-6")
LICENCES = {"httpx": "BSD-3-Clause", "rich": "MIT", "paramiko": "LGPL-2.1"}

env = flyte.TaskEnvironment("licence-check")


@tool
@env.task(cache="auto", retries=3)
async def licence_of(package: str) -> str:
    """The licence of a Python package."""
    print(f"Looking up {package}")
    return LICENCES.get(package, "unknown")


@env.task(report=True, retries=3)
async def check(question: str) -> str:
    return await run_agent(
        question,
        tools=[licence_of],
        model=MODEL,
        instructions="You check the licences of dependencies. Have the sceptic confirm your answer.",
        subagents=[
            {
                "name": "sceptic",
                "description": "Checks a claim about licences.",
                "system_prompt": "Look each licence up yourself, and say what is wrong with the claim.",
            }
        ],
    )


if __name__ == "__main__":
    flyte.init()
    print(flyte.run(check, "Which of httpx, rich and paramiko is copyleft?").outputs()[0])
