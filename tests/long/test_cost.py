import asyncio
import json
from dataclasses import dataclass, field
from itertools import count

import pytest
from rig import MODEL, PROTOCOLS

from deepcli import DeepAgentDeps, create_deep_agent
from deepcli.errors import Stopped
from deepcli.events import Result, Spent, TextDelta
from deepcli.ledger import Budget
from deepcli.testing import Reply, call

TWO_CENTS = (10_000, 0, 0)


def endless():
    numbers = count()
    return lambda _: Reply(calls=[("glob", {"pattern": f"*.{next(numbers)}"})], usage=TWO_CENTS)


@dataclass
class Answers:
    answers: list
    questions: list = field(default_factory=list)

    async def choose(self, question, options, *, free_text=False):
        self.questions.append(question)
        answer = self.answers.pop(0)
        return options[answer] if isinstance(answer, int) else answer


async def test_a_budget_stops_before_the_request_that_would_pass_it_and_the_next_run_goes_on(project):
    ran = await project.turn(endless(), max_budget_usd=0.05)
    (result,) = ran.of(Result)
    assert (ran.code, len(ran.requests), result.cost_microcents) == (3, 2, 40_000)
    assert "--continue" in ran.out and "$0.05" in ran.out

    again = await project.turn([Reply("Done.")], max_budget_usd=0.05, resume=result.session_id)
    assert (again.code, len(again.results)) == (0, 2)


async def test_the_turn_limit_counts_only_the_main_agent(project):
    script = [
        call("task", description="Look.", subagent_type="explore"),
        call("ls"),
        call("glob", pattern="*"),
        Reply("Seen."),
    ]
    assert (await project.turn(script, max_turns=2)).code == 0
    ran = await project.turn(endless(), max_turns=3)
    assert (ran.code, len(ran.requests)) == (3, 3)


async def test_parallel_subagents_cannot_all_start_just_under_the_limit(project):
    tasks = [("task", {"description": f"Part {n}.", "subagent_type": "explore"}) for n in range(5)]
    script = [Reply(calls=tasks, usage=TWO_CENTS), *[Reply("Seen.", usage=TWO_CENTS, delta_pause=0.02)] * 6]
    ran = await project.turn(script, max_budget_usd=0.05)
    assert ran.code == 3 and len(ran.requests) <= 3


async def test_the_user_may_raise_the_conversations_budget(project):
    user = Answers([0, "$0.15", 1, None])
    async with project.session(endless(), user=user, max_budget_usd=0.05) as (session, ran):
        assert (await session.send("Go.")).exit_code == 3
        assert [question.split()[3] for question in user.questions] == ["$0.05", "$0.13", "$0.15"]
        assert (await session.send("More.")).exit_code == 3
    assert len(ran.requests) == 7 and not user.answers


async def test_one_budget_covers_many_conversations(project):
    budget = Budget.of(0.09, name="total budget")
    with project.serving(endless()) as server:
        agent, many = create_deep_agent(MODEL), [DeepAgentDeps() for _ in range(2)]
        for deps in many:
            deps.ledger.shared_budget = budget
        ends = await asyncio.gather(*(agent.run("Go.", deps=deps) for deps in many), return_exceptions=True)
    assert all(isinstance(end, Stopped) and "total budget" in str(end) for end in ends)
    assert len(server.requests) == 4


async def test_an_unknown_price_is_null_and_cannot_have_a_budget(project):
    ran = await project.turn([], model="openai-chat:nameless")
    assert ran.of(Result)[0].cost_microcents is None
    ran = await project.turn([], model="openai-chat:nameless", max_budget_usd=1)
    assert (ran.code, ran.requests) == (2, []) and "input_per_mtok" in ran.out


async def test_the_config_sets_prices_and_local_models_are_free(project, home):
    with project.serving([Reply("Hi.", usage=TWO_CENTS)]) as local:
        (config := home / ".config/deep/config.toml").parent.mkdir(parents=True)
        config.write_text(
            f'[providers.lab]\nbase_url = "{local.env()["OPENAI_BASE_URL"]}"\n'
            '[prices."openai:gpt-4.1"]\ninput_per_mtok = 0.1\noutput_per_mtok = 1\n'
        )
        free = await project.turn([], model="lab:gpt-4.1", max_budget_usd=1)
    priced = await project.turn([Reply("Hi.", usage=(1000, 0, 10))])
    assert [ran.of(Result)[0].cost_microcents for ran in (free, priced)] == [0, 110]


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_cut_stream_costs_and_a_refused_request_does_not(project, model):
    script = [Reply(status=429, headers={"retry-after": "0"}), Reply("word " * 200, cut_after=6), Reply("Done.")]
    async with project.session(script, model=model) as (session, _):
        assert (await session.send("Go.")).result == "Done."
        cut, whole = session.deps.ledger.charges
    assert cut.estimated and not whole.estimated
    assert 0.7 < cut.input_tokens / whole.input_tokens < 1.5 and cut.output_tokens > 10


async def test_a_cancelled_stream_costs(project):
    async with project.session([Reply("word " * 5000, delta_pause=0.05)], max_budget_usd=1) as (session, ran):
        session.deps.listeners.append(lambda event: isinstance(event, TextDelta) and session.cancel())
        result = await session.send("Go.")
        assert session.deps.ledger.budget.reserved == 0
    assert result.exit_code == 130 and result.cost_microcents == ran.of(Spent)[-1].total_microcents > 0


async def test_the_library_reports_each_request(project):
    seen = []
    with project.serving(endless()), pytest.raises(Stopped):
        agent = create_deep_agent(MODEL, cost_budget_usd=0.05, on_cost_update=seen.append)
        await agent.run("Go.", deps=DeepAgentDeps())
    assert [info.cumulative_cost_usd for info in seen] == [0.02, 0.04]


async def test_cache_marks_reach_anthropic_and_the_saving_is_shown(project):
    script = [Reply(calls=[("ls", {})], usage=(100_000, 0, 0)), Reply("Done.", usage=(100_000, 100_000, 0))]
    async with project.session(script, model="anthropic:claude-sonnet-4-6") as (session, ran):
        await session.send("Go.")
        shown = (await session.command("/cost")).markdown
    for request in ran.requests:
        assert "cache_control" in request.body or "cache_control" in json.dumps(request.history[-1])
    assert all(text in shown for text in ("**$0.33**", "50%", "saved $0.27", "anthropic:claude-sonnet-4-6"))


async def test_deep_cost_splits_what_was_spent(project):
    assert "$0.00" in project.deep("cost").out
    task = ("task", {"description": "Look.", "subagent_type": "explore"})
    await project.turn([Reply(calls=[task], usage=TWO_CENTS), *[Reply("Seen.", usage=TWO_CENTS)] * 2])
    await project.turn([Reply("Hi.", usage=TWO_CENTS)], model="anthropic:claude-sonnet-4-6")
    report = project.deep("cost", "--json", "--here", "--days", "2").json
    assert report["cost_microcents"] == report["by_project"][str(project.root)]["cost_microcents"] == 90_000
    assert {name: part["cost_microcents"] for name, part in report["by_agent"].items()} == {
        "main": 70_000,
        "explore": 20_000,
    }
    assert all(text in project.deep("cost").out for text in ("Total: $0.09", "openai:gpt-4.1", "explore", "Day"))
