import asyncio
import random

import pytest
from pydantic_ai import FunctionToolset, ModelResponse, RequestUsage, RunContext, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from rig import MODEL

from deepcli.agent import create_deep_agent
from deepcli.metered import (
    AgentStepWrapper,
    BaseStep,
    CostBudgetExceededError,
    CostCalculator,
    DispatchSkippedError,
    FastroAgent,
    Pipeline,
    PipelineConfig,
    PipelineValidationError,
    StepConfig,
    StepExecutionError,
)
from deepcli.testing import Reply

PRICES = CostCalculator({"toy": {"input_per_mtok": 1, "output_per_mtok": 0}})
RETRY = PipelineConfig(retries=2, retry_delay=0)


def toy(answer=None, **options):
    """An agent whose requests cost 100 microcents. It echoes its prompt, or says what `answer` makes of it."""

    async def reply(messages, info):
        prompt = messages[-1].parts[-1].content
        said = await answer(prompt) if answer else prompt
        return ModelResponse([TextPart(said) if isinstance(said, str) else said], usage=RequestUsage(input_tokens=100))

    return FastroAgent(model=FunctionModel(reply, model_name="toy"), cost_calculator=PRICES, **options)


def in_turn(*outcomes):
    """Gives or raises each of `outcomes` in turn, and hangs at a `None`."""
    left = list(outcomes)

    async def answer(_):
        outcome = left.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome or await asyncio.Event().wait()

    return answer


class Do(BaseStep):
    def __init__(self, work, config=None):
        self.work, self.config = work, config

    async def execute(self, context):
        return await self.work(context)


class Hooks:
    def __init__(self, *refusals):
        self.seen, self.refusals = [], list(refusals)
        self.options = {"on_before_dispatch": self.before, "on_after_dispatch": self.after}

    async def before(self):
        self.seen.append("before")
        if self.refusals and (refusal := self.refusals.pop(0)):
            raise refusal

    async def after(self, error):
        self.seen.append(error)


async def test_inputs_and_outputs_flow_and_usage_is_summed():
    echo = toy()
    steps = {
        "last": echo.as_step(lambda ctx: f"{ctx.get_dependency('middle')} {ctx.get_dependency('first', str)}"),
        "middle": echo.as_step("fixed"),
        "first": echo.as_step(lambda ctx: ctx.get_input("doc") + ctx.get_input("end", "!")),
    }
    result = await Pipeline("p", steps, {"last": ["middle"], "middle": ["first"]}).execute({"doc": "text"}, None)
    assert result.output == "fixed text!" and result.step_outputs["first"] == "text!"
    assert (result.usage.total_cost_microcents, result.usage.total_input_tokens) == (300, 300)
    assert result.usage.steps["middle"].cost_microcents == 100
    assert isinstance(steps["last"], AgentStepWrapper) and steps["last"].agent is echo


async def test_the_output_is_the_named_step_or_all_last_ones():
    steps = {name: toy().as_step(name) for name in "ab"}
    assert (await Pipeline("p", steps).execute({})).output == {"a": "a", "b": "b"}
    assert (await Pipeline("p", steps, {"b": ["a"]}, output_step="a").execute({})).output == "a"


async def test_deps_reach_steps_and_tools():
    def whoami(ctx: RunContext[str]) -> str:
        return ctx.deps

    agent = FastroAgent(model="test", toolsets=[FunctionToolset([whoami])])
    result = await Pipeline("p", {"a": agent.as_step(lambda ctx: ctx.deps)}).execute({}, "the-user")
    assert "the-user" in result.output


async def test_a_step_does_not_wait_for_a_slow_stranger():
    met = asyncio.Barrier(2)
    steps = {"slow": Do(lambda _: met.wait()), "quick": toy().as_step("x"), "after": Do(lambda _: met.wait())}
    assert len((await Pipeline("p", steps, {"after": ["quick"]}).execute({})).step_outputs) == 3


@pytest.mark.parametrize("seed", range(5))
async def test_in_any_graph_each_step_runs_once_after_its_dependencies(seed):
    chance, order = random.Random(seed), []

    async def work(context):
        for _ in range(chance.randrange(4)):
            await asyncio.sleep(0)
        order.append(context.step_id)

    names = [f"s{n}" for n in range(40)]
    graph = {name: chance.sample(names[:n], min(n, chance.randrange(4))) for n, name in enumerate(names)}
    await Pipeline("p", {name: Do(work) for name in reversed(names)}, graph).execute({})
    assert sorted(order) == sorted(names)
    assert all(order.index(earlier) < order.index(name) for name in names for earlier in graph[name])


async def test_executions_at_once_stay_apart():
    pipeline = Pipeline("p", {"a": toy().as_step(lambda ctx: ctx.get_input("n"))})
    results = await asyncio.gather(*(pipeline.execute({"n": str(n)}) for n in range(10)))
    assert [(r.output, r.usage.cost_microcents) for r in results] == [(str(n), 100) for n in range(10)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dependencies": {"one": ["two"], "two": ["one"]}}, "cycle: one -> two -> one"),
        ({"dependencies": {"one": ["one"]}}, "cycle"),
        ({"dependencies": {"one": ["twoo"]}}, "no step 'twoo'. Did you mean two"),
        ({"dependencies": {"six": []}}, "no step 'six'"),
        ({"dependencies": {"one": "two"}}, "must be a list"),
        ({"output_step": "six"}, "no step 'six'"),
        ({"step_configs": {"six": StepConfig()}}, "no step 'six'"),
        ({"steps": {}}, "no steps"),
        ({"steps": {"one": toy()}}, "as_step"),
    ],
)
def test_a_wrong_pipeline_fails_when_it_is_built(options, message):
    with pytest.raises(PipelineValidationError, match=message):
        Pipeline("p", **{"steps": {"one": Do(None), "two": Do(None)}, **options})


@pytest.mark.parametrize(
    ("prompt", "message"),
    [(lambda ctx: ctx.get_input("dok"), "Did you mean doc"), (lambda ctx: ctx.get_dependency("a"), "does not depend")],
)
async def test_asking_for_what_a_step_does_not_have(prompt, message):
    with pytest.raises(StepExecutionError, match=message) as caught:
        await Pipeline("p", {"a": toy().as_step("x"), "b": toy().as_step(prompt)}).execute({"doc": ""})
    assert isinstance(caught.value.original_error, KeyError)


async def test_a_failure_cancels_the_rest_and_keeps_the_cost():
    paid, cancelled, problem = asyncio.Event(), [], ValueError("no good")

    async def pay_then_hang(context):
        await context.run(toy(), "x")
        paid.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(context.step_id)

    async def fail(context):
        await context.run(toy(), "x")
        await paid.wait()
        raise problem

    steps = {"done": toy().as_step("x"), "hangs": Do(pay_then_hang), "fails": Do(fail), "never": toy().as_step("x")}
    with pytest.raises(StepExecutionError, match="'fails' failed: no good") as caught:
        await Pipeline("p", steps, {"fails": ["done"], "never": ["fails"]}).execute({})
    error = caught.value
    assert (error.step_id, error.original_error, error.step_outputs) == ("fails", problem, {"done": "x"})
    assert error.usage.cost_microcents == 300 and cancelled == ["hangs"] and "never" not in error.usage.steps


async def test_hooks_fire_for_each_attempt():
    hooks, first, second = Hooks(), OSError("1"), OSError("2")
    step = toy(in_turn(first, second, "ok"), **hooks.options).as_step("x")
    assert (await Pipeline("p", {"a": step}, config=RETRY).execute({})).output == "ok"
    assert hooks.seen == ["before", first, "before", second, "before", None]


@pytest.mark.parametrize(("config", "attempts"), [(None, 1), (RETRY, 3)])
async def test_retries_run_out(config, attempts):
    hooks = Hooks()
    step = toy(in_turn(*(OSError(n) for n in range(9))), **hooks.options).as_step("x")
    with pytest.raises(StepExecutionError):
        await Pipeline("p", {"a": step}, config=config).execute({})
    assert hooks.seen.count("before") == attempts


async def test_a_skipped_dispatch_is_not_retried_or_reported():
    class BreakerOpenError(DispatchSkippedError):
        pass

    failure = OSError()
    hooks = Hooks(None, BreakerOpenError())
    with pytest.raises(BreakerOpenError) as caught:
        await Pipeline("p", {"a": toy(in_turn(failure), **hooks.options).as_step("x")}, config=RETRY).execute({})
    assert hooks.seen == ["before", failure, "before"] and caught.value.step_id == "a"


async def test_another_error_of_the_guard_is_retried_and_not_reported():
    hooks = Hooks(OSError())
    await Pipeline("p", {"a": toy(**hooks.options).as_step("x")}, config=RETRY).execute({})
    assert hooks.seen == ["before", "before", None]


async def test_the_delay_doubles(monkeypatch):
    delays, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: (delays.append(seconds), sleep(0))[1])
    step = Do(in_turn(OSError(), OSError(), OSError(), "ok"), StepConfig(retries=3, retry_delay=20))
    assert (await Pipeline("p", {"a": step}).execute({})).output == "ok"
    assert delays == [20, 40, 60]


async def test_a_timeout_is_for_each_attempt():
    hooks = Hooks()
    step = toy(in_turn(None, None, None), **hooks.options).as_step("x")
    with pytest.raises(StepExecutionError, match="timed out"):
        await Pipeline("p", {"a": step}, config=RETRY, step_configs={"a": StepConfig(timeout=0.01)}).execute({})
    assert [type(seen) for seen in hooks.seen[1::2]] == [TimeoutError] * 3


async def test_a_steps_own_code_has_the_timeout_too():
    with pytest.raises(StepExecutionError, match="Step 'a' timed out"):
        await Pipeline("p", {"a": Do(in_turn(None))}, config=PipelineConfig(timeout=0.01)).execute({})


async def test_a_call_overrides_its_steps_retries():
    step = Do(lambda ctx: ctx.run(toy(in_turn(OSError(), "ok")), "x", retries=1), StepConfig(retry_delay=0))
    assert (await Pipeline("p", {"a": step}).execute({})).output.content == "ok"


async def test_a_spent_budget_refuses_before_the_hooks():
    hooks = Hooks()

    async def go_on(context):
        while True:
            await context.run(toy(**hooks.options), "x")

    with pytest.raises(CostBudgetExceededError, match="step 'a'") as caught:
        await Pipeline("p", {"a": Do(go_on, StepConfig(cost_budget=200))}, config=RETRY).execute({})
    assert hooks.seen == ["before", None] * 2
    assert (caught.value.budget_microcents, caught.value.actual_microcents) == (200, 200)


async def test_a_request_that_would_pass_the_budget_is_not_sent_and_is_no_outcome():
    hooks = Hooks()
    steps = {"a": toy(**hooks.options).as_step("word " * 1000)}
    with pytest.raises(CostBudgetExceededError) as caught:
        await Pipeline("p", steps, config=PipelineConfig(cost_budget=500, retries=1)).execute({})
    assert caught.value.usage.request_count == 0 and hooks.seen == ["before"]


async def test_a_budget_stops_a_run_between_its_requests():
    async def call_again(_):
        return ToolCallPart("ping", {})

    toolset = FunctionToolset()
    toolset.add_function(lambda: "pong", name="ping")
    steps = {"a": toy(call_again, toolsets=[toolset]).as_step("x")}
    with pytest.raises(CostBudgetExceededError) as caught:
        await Pipeline("p", steps, config=PipelineConfig(cost_budget=380)).execute({})
    assert caught.value.usage.cost_microcents == 300


async def test_steps_at_once_cannot_slip_past_the_pipelines_budget(project):
    steps = {f"s{n}": FastroAgent(model=MODEL).as_step("x") for n in range(6)}
    with project.serving(lambda _: Reply("ok", usage=(1000, 600, 50))) as server:
        with pytest.raises(CostBudgetExceededError, match="pipeline 'p'") as caught:
            await Pipeline("p", steps, config=PipelineConfig(cost_budget=2000)).execute({})
        assert caught.value.usage.cost_microcents == 1500 and len(server.requests) == 1


async def test_the_budget_holds_for_a_deep_agents_subagents(project):
    delegate = Reply(calls=[("task", {"description": "Look", "subagent_type": "explore"})], usage=(1000, 0, 900))
    with project.serving([delegate]) as server, pytest.raises(CostBudgetExceededError):
        step = FastroAgent(agent=create_deep_agent(model=MODEL)).as_step("x")
        await Pipeline("p", {"a": step}, config=PipelineConfig(cost_budget=10_000)).execute({})
    assert len(server.requests) == 1
