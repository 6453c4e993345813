"""Two separate runs with one `memory_key`. The second has the first one's transcript and files."""

import os

import flyte

from deepcli.durable import run_agent

MODEL = os.environ.get("DEEP_MODEL", "anthropic:claude-sonnet-4-6")

env = flyte.TaskEnvironment("on-call")


@env.task(report=True, retries=3)
async def chat(team: str, message: str) -> str:
    return await run_agent(message, model=MODEL, instructions="Keep your notes in /notes.md.", memory_key=team)


if __name__ == "__main__":
    flyte.init()
    for message in ("Note that the staging database is on port 6543.", "What do your notes say about staging?"):
        print(flyte.run(chat, "payments", message).outputs()[0])
