import asyncio
import re
import runpy
import subprocess
import sys
from pathlib import Path

import httpx2
from pydantic_ai import ModelResponse, RequestUsage, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from deepcli import Decision, DeepAgentDeps, Ledger, Stopped, create_deep_agent, timeline
from deepcli.testing import Reply, call

EXAMPLES = Path(__file__).parents[2] / "examples"


class Approver:
    def __init__(self, allow):
        self.allow, self.seen = allow, []

    async def approve(self, approval):
        self.seen.append(approval.args["content"])
        await asyncio.sleep(0)
        return Decision(self.allow)

    async def choose(self, question, options, *, free_text=False):
        return None


async def test_nothing_crosses_between_200_users_of_one_agent():
    async def model(messages, info):
        [name] = set(re.findall(r"user-\d+", repr(messages)))
        await asyncio.sleep(0)
        if len(messages) > 1:
            return ModelResponse([TextPart(name)], usage=RequestUsage(input_tokens=1))
        calls = {
            "write_todos": {"todos": [{"content": name, "status": "pending", "active_form": name}]},
            "remember": {"text": name},
            "write_file": {"path": "mine.txt", "content": name},
        }
        spendthrift = name.endswith("7")
        usage = RequestUsage(input_tokens=2_000_000 if spendthrift else 1)
        return ModelResponse([ToolCallPart(*each) for each in calls.items()], usage=usage)

    agent = create_deep_agent(
        FunctionModel(model, model_name="m"),
        include_memory=True,
        include_checkpoints=True,
        interrupt_on={"write_file": True},
        cost_budget_usd=1,
    )
    prices = {"m": {"input_per_mtok": 1, "output_per_mtok": 1}}
    users = {f"user-{n}": DeepAgentDeps(user=Approver(n % 2), ledger=Ledger(prices=prices)) for n in range(200)}
    results = await asyncio.gather(
        *(agent.run(name, deps=deps) for name, deps in users.items()), return_exceptions=True
    )
    for (name, deps), result in zip(users.items(), results, strict=True):
        assert isinstance(result, Stopped) if name.endswith("7") else result.output == name, result
        assert deps.ledger.total().microcents == (2_000_000 if name.endswith("7") else 2)
        assert [todo.content for todo in deps.todos] == deps.user.seen == [name]
        assert deps.backend.read("/.deep/memory/MEMORY.md") == f"- {name}\n"
        assert deps.backend.read("mine.txt") == name if deps.user.allow else not deps.backend.exists("mine.txt")
        assert set(re.findall(r"user-\d+", repr(timeline(deps).points()))) == {name}


async def test_the_web_service_keeps_users_apart(project):
    app = runpy.run_path(str(EXAMPLES / "service.py"))["app"]
    with project.serving(lambda request: Reply(" ".join(re.findall(r"wish-\w", request.prompt)))):
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://service") as client:
            await client.post("/chat/a", content="wish-a")
            assert (await client.post("/chat/b", content="wish-b")).json()["answer"] == "wish-b"
            assert "wish-a" in (await client.post("/chat/a", content="Again")).json()["answer"]


def test_the_reviewer_reports_and_changes_nothing(project):
    finding = {"path": "a.py", "line": 1, "defect": "Divides by zero"}
    with project.serving([call("execute", command="touch made"), call("final_result", response=[finding])]):
        done = subprocess.run([sys.executable, EXAMPLES / "reviewer.py"], input="+1/0", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "a.py:1: Divides by zero\n") and not project.has("made")
