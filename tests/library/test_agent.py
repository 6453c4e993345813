"""`create_deep_agent`, as a program uses it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    CallToolsNode,
    DeferredToolRequests,
    FunctionToolset,
    ModelResponse,
    RunContext,
    TextPart,
    ToolCallPart,
    UnexpectedModelBehavior,
    UsageLimitExceeded,
    UsageLimits,
    WebSearchTool,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as EveryToolModel

import deepcli
from deepcli import DeepAgentDeps, LocalBackend, Todo, create_deep_agent
from deepcli.testing import Reply, ScriptedModel, call


class Estimate(BaseModel):
    hours: float


async def run(script=(), deps=None, model="openai-chat:gpt-4.1", **options):
    with ScriptedModel(script) as server:
        result = await create_deep_agent(server.model(model), **options).run("Go.", deps=deps or DeepAgentDeps())
    return result, server.requests


def test_importing_is_lazy_and_changes_nothing_global():
    code = """if True:
        import gc, logging, os, sys, warnings
        state = lambda: (dict(os.environ), gc.get_threshold(), gc.isenabled(), logging.root.handlers[:], sys.excepthook)
        before = state()
        import deepcli
        assert not {"pydantic", "pydantic_ai", "rich"} & sys.modules.keys()
        for name in deepcli.__all__: getattr(deepcli, name)
        deepcli.create_deep_agent()
        assert state() == before and not os.listdir(os.environ["HOME"])"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(not shutil.which("node"), reason="pyright needs Node.js")
def test_pyright_infers_the_output(tmp_path):
    (tmp_path / "user.py").write_text(
        "from deepcli import DeepAgentDeps, create_deep_agent\n"
        "reveal_type(create_deep_agent().run_sync('', deps=DeepAgentDeps()).output)\n"
        "agent = create_deep_agent(output_type=list[int], include_memory=True, retries=3, name='n')\n"
        "reveal_type(agent.run_sync('', deps=DeepAgentDeps()).output)\n"
        "create_deep_agent(include_memroy=True)\n"
    )
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "user.py"]
    report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout)
    text, numbers, typo = (each["message"] for each in report["generalDiagnostics"])
    assert text.endswith('"str"') and numbers.endswith('"list[int]"') and "include_memroy" in typo


@pytest.mark.parametrize("everything", [False, True])
async def test_it_runs_on_pydantic_ais_test_model(everything, tmp_path):
    switches = ("include_memory", "include_checkpoints", "include_teams", "patch_tool_calls", "image_support")
    agent = create_deep_agent(model=EveryToolModel(), **dict.fromkeys(switches, everything))
    result = await agent.run("Hello!", deps=DeepAgentDeps())
    assert isinstance(agent, Agent) and "read_file" in result.output and result.usage.requests >= 2


async def test_a_plain_run_takes_100_steps_and_the_users_own_limit_holds():
    def model(messages, info):
        step = len(messages) // 2
        return ModelResponse([ToolCallPart("glob", {"pattern": f"*.{step}"}) if step < 100 else TextPart("End.")])

    agent = create_deep_agent(FunctionModel(model))
    assert (await agent.run("Go.")).usage.requests == 101
    with pytest.raises(UsageLimitExceeded):
        await agent.run("Go.", usage_limits=UsageLimits(request_limit=3))


@pytest.mark.parametrize(
    ("option", "tool"),
    [("include_todo", "write_todos"), ("include_filesystem", "read_file"), ("include_subagents", "task")],
)
async def test_a_feature_can_be_turned_off(option, tool):
    assert tool in (await run())[1][0].tools and tool not in (await run(**{option: False}))[1][0].tools


async def test_execute_is_offered_only_with_a_shell(tmp_path):
    assert "execute" not in (await run())[1][0].tools
    _, requests = await run([call("execute", command="pwd")], DeepAgentDeps(LocalBackend(tmp_path)))
    assert str(tmp_path) in requests[1].tool_results[0]


async def test_instructions_come_first_then_uploads_and_todos_last():
    deps = DeepAgentDeps(todos=[Todo(content="Review code", status="pending", active_form="Reviewing code")])
    deps.upload_file("data.csv", b"a\nb\n")
    _, [request] = await run(deps=deps, instructions="You are the-expert.")
    order = ["the-expert", "/uploads/data.csv", "Available Subagents", "Go.", "- [ ] Review code"]
    assert sorted(order, key=request.prompt.index) == order and "You are deep" not in request.prompt
    assert deepcli.get_todo_system_prompt(deps) == "## Current Todos\n- [ ] Review code"


async def test_own_tools_and_toolsets_reach_the_backend():
    async def save(ctx: RunContext[DeepAgentDeps], content: str) -> str:
        return ctx.deps.backend.write("/reports/latest.md", content).path

    def load(ctx: RunContext[DeepAgentDeps]) -> str:
        return ctx.deps.backend.read("/reports/latest.md")

    _, requests = await run([call("save", content="x"), call("load")], tools=[save], toolsets=[FunctionToolset([load])])
    assert requests[-1].tool_results == ["/reports/latest.md", "x"]


async def test_output_is_typed_and_result_retries_bounds_the_attempts():
    script = [*[call("final_result", hours="many")] * 2, call("final_result", hours=2)]
    assert (await run(script, output_type=Estimate, result_retries=2))[0].output == Estimate(hours=2)
    with pytest.raises(UnexpectedModelBehavior):
        await run(script, output_type=Estimate, retries=3, result_retries=1)


async def test_retries_bounds_wrong_calls():
    with pytest.raises(UnexpectedModelBehavior):
        await run([call("read_file", n=n) for n in range(3)], retries=1)


async def test_other_keywords_reach_the_agent_and_a_wrong_one_is_named():
    agent = create_deep_agent(name="my-agent", end_strategy="early", defer_model_check=True)
    assert (agent.name, agent.end_strategy) == ("my-agent", "early")
    with pytest.raises(TypeError, match="include_memroy"):
        create_deep_agent(include_memroy=True)
    _, [request] = await run(model="openai:gpt-4.1", builtin_tools=[WebSearchTool()], model_settings={"temperature": 0})
    assert "web_search" in json.dumps(request.body["tools"]) and request.body["temperature"] == 0


async def test_history_processors_shape_each_request():
    with ScriptedModel() as server:
        agent = create_deep_agent(server.model(), history_processors=[lambda messages: messages[-1:]])
        first = await agent.run("first-wish")
        await agent.run("second-wish", message_history=first.all_messages())
    assert "first-wish" not in server.requests[1].prompt


async def test_iter_and_run_stream():
    with ScriptedModel([call("ls"), Reply("One."), call("ls"), Reply("Two words.", delta_chars=4)]) as server:
        agent = create_deep_agent(server.model())
        async with agent.iter("Go.", deps=DeepAgentDeps()) as steps:
            replies = [node.model_response async for node in steps if isinstance(node, CallToolsNode)]
        async with agent.run_stream("Go.", deps=DeepAgentDeps()) as stream:
            pieces = [text async for text in stream.stream_text(delta=True, debounce_by=None)]
    assert replies[0].parts[0].tool_name == "ls" and steps.result.output == "One." and pieces == ["Two ", "word", "s."]


async def test_interrupt_on_defers_and_the_run_goes_on_with_the_answer():
    with ScriptedModel([call("write_file", path="a", content="a")]) as server:
        agent, deps = create_deep_agent(server.model(), interrupt_on={"write_file": True}), DeepAgentDeps()
        paused = await agent.run("Go.", deps=deps)
        assert isinstance(paused.output, DeferredToolRequests) and not deps.backend.exists("a")
        answers = paused.output.build_results(approve_all=True)
        await agent.run(deps=deps, message_history=paused.all_messages(), deferred_tool_results=answers)
    assert deps.backend.read("a") == "a"


async def test_patch_tool_calls_accepts_a_cut_history():
    cut = (await run([call("ls")]))[0].all_messages()[:2]
    with ScriptedModel() as server:
        await create_deep_agent(server.model(), patch_tool_calls=True).run("Go on.", message_history=cut)
    assert "unknown" in server.requests[0].tool_results[0]


@pytest.mark.parametrize(
    "name",
    [
        "Checkpoints",
        "Commands",
        "ContextFiles",
        "ContextManager",
        "Cost",
        "Faults",
        "Files",
        "Hooks",
        "LoopGuard",
        "Memory",
        "Permissions",
        "PlanMode",
        "Recorder",
        "Reporting",
        "Skills",
        "Spill",
        "Subagents",
        "Todos",
        "Uploads",
        "Verify",
        "Web",
    ],
)
async def test_each_feature_works_alone_on_a_plain_agent(name, tmp_path):
    def own() -> str:
        return "own-result"

    with ScriptedModel([call("own"), Reply("Alone.")]) as server:
        agent = Agent(server.model(), deps_type=DeepAgentDeps, tools=[own], capabilities=[getattr(deepcli, name)()])
        result = await agent.run("Go.", deps=DeepAgentDeps(LocalBackend(tmp_path)))
    assert result.output == "Alone." and server.requests[1].tool_results == ["own-result"]


def test_it_ships_its_types():
    assert Path(deepcli.__file__).with_name("py.typed").exists()
