import asyncio
import logging
from contextlib import aclosing
from dataclasses import dataclass

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, ValidationError
from pydantic_ai import Agent, FunctionToolset, ModelHTTPError, RunContext
from pydantic_ai.models.function import FunctionModel
from rig import MODEL, PROTOCOLS

from deepcli.agent import create_deep_agent
from deepcli.deps import DeepAgentDeps
from deepcli.errors import Stopped, UsageError
from deepcli.metered import (
    DEFAULT_SYSTEM_PROMPT,
    AgentConfig,
    CostCalculator,
    DispatchSkippedError,
    FastroAgent,
    OpenTelemetryTracer,
    Pipeline,
    SimpleTracer,
    Tracer,
)
from deepcli.testing import Reply

USAGE = (1000, 600, 50)  # 1,500 microcents on gpt-4.1
HELLO = Reply("Hello there", usage=USAGE, delta_chars=4)
DELEGATE = Reply(calls=[("task", {"description": "Look", "subagent_type": "explore"})], usage=USAGE)


class Answer(BaseModel):
    value: int


async def never(messages, info):
    await asyncio.Event().wait()


@pytest.mark.parametrize(("model", "cost"), [*zip(PROTOCOLS, [1500, 1500, 2130], strict=True)])
async def test_a_response_has_its_tokens_and_exact_cost(project, model, cost):
    with project.serving([HELLO]):
        response = await FastroAgent(model=model).run("Hi")
    assert response.content == response.output == "Hello there"
    assert (response.input_tokens, response.cache_read_tokens, response.total_tokens) == (1000, 600, 1050)
    assert (response.cost_microcents, response.cost_dollars, response.trace_id) == (cost, cost / 1e6, None)


async def test_settings_reach_the_provider_and_a_run_overrides_them(project):
    agent = FastroAgent(config=AgentConfig(model=MODEL, system_prompt="Be the-advisor.", temperature=0.3, max_tokens=9))
    with project.serving([HELLO, HELLO]) as server:
        await agent.run("Hi")
        await agent.run("Hi", model_settings={"temperature": 1})
    assert [request.body["temperature"] for request in server.requests] == [0.3, 1]
    assert server.requests[1].body["max_completion_tokens"] == 9 and "the-advisor" in server.requests[0].prompt


async def test_defaults_and_bare_model_names(project):
    assert AgentConfig().get_effective_system_prompt() == DEFAULT_SYSTEM_PROMPT
    assert AgentConfig(model="claude-sonnet-4-6").get_model() == "anthropic:claude-sonnet-4-6"
    agents = [FastroAgent(), FastroAgent(model="gpt-4o")]  # No key is needed yet.
    with project.serving([HELLO, HELLO]) as server:
        for agent in agents:
            await agent.run("Hi")
    assert all(r.body["model"] == "gpt-4o" and DEFAULT_SYSTEM_PROMPT in r.prompt for r in server.requests)


def test_wrong_settings_are_refused():
    with pytest.raises(ValidationError, match="temprature"):
        FastroAgent(temprature=1)
    with pytest.raises(UsageError, match="provider:mystery"):
        FastroAgent(model="mystery")


async def test_only_the_history_that_is_passed_is_sent(project):
    agent = FastroAgent(model=MODEL)
    with project.serving([HELLO] * 3) as server:
        first = await agent.run("the-secret")
        await agent.run("Again")
        third = await agent.run("Again", message_history=first.messages)
    assert ["the-secret" in request.prompt for request in server.requests] == [True, False, True]
    assert third.cost_microcents == 1500


async def test_structured_output(project):
    with project.serving([Reply(calls=[("final_result", {"value": 4})])]):
        response = await FastroAgent(model=MODEL, output_type=Answer).run("2+2?")
    assert response.output == Answer(value=4) and response.content == '{"value":4}'
    assert response.tool_calls == []


async def test_tools_get_the_deps_and_are_listed_and_paid_for(project):
    def search(ctx: RunContext[str], query: str) -> str:
        return f"{query} with {ctx.deps}"

    agent = FastroAgent(model=MODEL, toolsets=[FunctionToolset([search])])
    with project.serving([Reply(calls=[("search", {"query": "news"})], usage=USAGE), HELLO]) as server:
        response = await agent.run("Search", deps="the-key")
    assert server.requests[1].tool_results == ["news with the-key"]
    assert [(call["tool_name"], call["args"]) for call in response.tool_calls] == [("search", {"query": "news"})]
    assert (response.cost_microcents, response.request_count) == (3000, 2)


async def test_a_stream_ends_with_the_usage(project):
    with project.serving([HELLO]):
        *chunks, last = [chunk async for chunk in FastroAgent(model=MODEL).run_stream("Hi")]
    assert [chunk.content for chunk in chunks] == ["Hell", "o th", "ere"] and not any(c.is_final for c in chunks)
    assert last.is_final and (last.usage_data.content, last.usage_data.cost_microcents) == ("Hello there", 1500)


async def test_closing_a_stream_ends_its_run():
    async def endless(messages, info):
        yield "first"
        await asyncio.Event().wait()

    before = asyncio.all_tasks()
    async with aclosing(FastroAgent(model=FunctionModel(stream_function=endless)).run_stream("Hi")) as chunks:
        assert (await anext(chunks)).content == "first"
    assert asyncio.all_tasks() == before


async def test_a_stream_raises_what_went_wrong(project):
    with project.serving([Reply(status=400)]), pytest.raises(ModelHTTPError):
        await anext(FastroAgent(model=MODEL).run_stream("Hi"))


async def test_overrides_set_the_price_and_rounding_happens_once(project):
    calculator = CostCalculator(pricing_overrides={"gpt-4.1": {"input_per_mtok": 0.4, "output_per_mtok": 0}})
    toolset = FunctionToolset()
    toolset.add_function(lambda: "ok", name="ping")
    ping = Reply(calls=[("ping", {})], usage=(1, 0, 1))
    with project.serving([ping] * 4 + [Reply("ok", usage=(1, 0, 1))]):
        response = await FastroAgent(model=MODEL, cost_calculator=calculator, toolsets=[toolset]).run("Hi")
    assert response.cost_microcents == 2  # Five requests of 0.4 each.


async def test_an_unknown_price_is_none(project):
    with project.serving([HELLO]):
        response = await FastroAgent(model="openai-chat:mystery").run("Hi")
    assert response.cost_microcents is None and response.cost_dollars is None


def test_the_calculator():
    calculator = CostCalculator()
    assert calculator.calculate_cost("gpt-4.1", 1000, 50, cache_read_tokens=600) == 1500
    assert calculator.calculate_cost(MODEL, 1000, 50) == 2400
    assert calculator.calculate_cost("mystery", 1, 1) is None
    calculator.add_pricing_override("mystery", 1, 2)
    assert calculator.calculate_cost("mystery", 10, 10) == 30
    assert calculator.dollars_to_microcents(calculator.microcents_to_dollars(1234)) == 1234
    with pytest.raises(UsageError, match="Did you mean input_per_mtok"):
        CostCalculator({"m": {"input_per_tok": 1}})


async def test_a_timeout_has_its_name_and_reaches_the_hook():
    outcomes = []

    async def after(error):
        outcomes.append(error)

    agent = FastroAgent(model=FunctionModel(never), timeout=0.01, timeout_name="my.dispatch", on_after_dispatch=after)
    with pytest.raises(TimeoutError, match=r"my\.dispatch timed out after 0\.01 s") as caught:
        await agent.run("Hi")
    assert outcomes == [caught.value]


async def test_a_guard_holds_outside_a_pipeline_too():
    async def refuse():
        raise DispatchSkippedError("switched off")

    with pytest.raises(DispatchSkippedError):
        await FastroAgent(model=FunctionModel(never), on_before_dispatch=refuse).run("Hi")


async def test_a_failing_after_hook_does_not_lose_the_answer(caplog):
    async def after(error):
        raise OSError("the pager is down")

    assert (await FastroAgent(model="test", on_after_dispatch=after).run("Hi")).content
    assert "the pager is down" in caplog.text


async def test_a_ready_agent_is_used_as_it_is(project):
    with project.serving([HELLO]) as server:
        own = Agent(MODEL, instructions="the-own-prompt")
        agent = FastroAgent(agent=own, system_prompt="unused")
        assert (await agent.run("Hi")).cost_microcents == 1500
    assert agent.agent is own and "the-own-prompt" in server.requests[0].prompt
    assert "unused" not in server.requests[0].prompt


async def test_a_deep_agent_is_counted_once_with_its_subagents(project):
    calculator = CostCalculator({"gpt-4.1": {"input_per_mtok": 1, "output_per_mtok": 0}})
    with project.serving([DELEGATE, HELLO, HELLO] * 2):
        deep, deps = create_deep_agent(model=MODEL), DeepAgentDeps()
        assert (await FastroAgent(agent=deep).run("Hi")).cost_microcents == 4500
        assert (await FastroAgent(agent=deep, cost_calculator=calculator).run("Hi", deps)).cost_microcents == 3000
    assert deps.ledger.total().microcents == 3000


async def test_a_deep_agent_streams(project):
    with project.serving([DELEGATE, Reply("the-child", usage=USAGE), HELLO]):
        chunks = [chunk async for chunk in FastroAgent(agent=create_deep_agent(model=MODEL)).run_stream("Hi")]
    assert "".join(chunk.content for chunk in chunks) == "Hello there"
    assert chunks[-1].usage_data.cost_microcents == 4500


async def test_calls_that_share_deps_get_their_own_cost_and_one_budget(project):
    with project.serving(lambda request: HELLO):
        agent, deps = FastroAgent(agent=create_deep_agent(model=MODEL, cost_budget_usd=0.02)), DeepAgentDeps()
        responses = await asyncio.gather(*(agent.run("Hi", deps) for _ in range(3)))
        assert [response.cost_microcents for response in responses] == [1500] * 3
        with pytest.raises(Stopped):
            for _ in range(20):
                await agent.run("Hi", deps)


async def test_what_a_tool_sets_on_deep_deps_is_kept():
    @dataclass
    class Deps(DeepAgentDeps):
        count: int = 0

    async def bump(ctx: RunContext[Deps]) -> None:
        ctx.deps.count += 1

    deps = Deps()
    await FastroAgent(model="test", toolsets=[FunctionToolset([bump])]).run("Hi", deps)
    assert deps.count == 1 and type(deps.ledger).__name__ == "Ledger"


async def test_the_simple_tracer_logs_cost_and_errors_under_one_id(project, caplog):
    caplog.set_level(logging.INFO, "deepcli.trace")
    agent, tracer = FastroAgent(model=MODEL), SimpleTracer()
    with project.serving([HELLO, Reply(status=400)]):
        response = await agent.run("Hi", tracer=tracer)
        with pytest.raises(ModelHTTPError):
            await agent.run("Hi", tracer=tracer)
    assert isinstance(tracer, Tracer) and f"[{response.trace_id}] cost_microcents=1500" in caplog.messages
    (error,) = [record.message for record in caplog.records if record.levelname == "ERROR"]
    assert "scripted failure" in error and response.trace_id not in error


async def test_opentelemetry_spans_nest_and_carry_the_cost(project):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    pipeline = Pipeline("p", {"greet": FastroAgent(model=MODEL).as_step("Hi")})
    with project.serving([HELLO]):
        result = await pipeline.execute({}, None, OpenTelemetryTracer(provider))
    run, step, whole = spans = exporter.get_finished_spans()
    assert [span.name for span in spans] == ["agent.run", "pipeline.p.greet", "pipeline.p"]
    assert (run.parent.span_id, step.parent.span_id) == (step.context.span_id, whole.context.span_id)
    assert all(span.attributes["cost_microcents"] == 1500 for span in spans)
    assert int(result.trace_id, 16) == whole.context.trace_id


@pytest.mark.parametrize(("config", "cost"), [({"model": "openai:gpt-4.1"}, 2400), ({"timeout": 60}, None)])
async def test_the_config_prices_a_ready_agent_whose_model_has_no_price(project, config, cost):
    with project.serving([Reply("ok", usage=(1000, 0, 50))]):
        assert (await FastroAgent(agent=Agent("openai-chat:house-alias"), **config).run("x")).cost_microcents == cost
