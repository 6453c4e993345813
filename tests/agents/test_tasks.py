"""Running subagents: modes, questions, control, limits, and what happens when a run ends."""

import asyncio
import random

import pytest
from pydantic_ai import Agent
from pydantic_ai.capabilities import Hooks

from deepcli.agent import create_deep_agent
from deepcli.deps import DeepAgentDeps
from deepcli.events import Notice, SubagentEnded, SubagentStarted
from deepcli.features.hooks import AgentMiddleware, Hook, HookEvent
from deepcli.features.subagents import task as limits
from deepcli.features.subagents.capability import Subagents
from deepcli.features.subagents.records import subagent_runs
from deepcli.features.subagents.task import MAX_PARALLEL
from deepcli.log import Log
from deepcli.testing import Reply, call

HELPER = {"name": "helper", "description": "Helps", "instructions": "Be the-helper."}
CONTROL = call("load_tools", name="tasks")


def task(description, kind="general-purpose", **more):
    return call("task", description=description, subagent_type=kind, **more)


def together(*replies):
    return Reply(calls=[each for reply in replies for each in reply.calls])


class Gate:
    """A line that is held until the gate opens."""

    def __init__(self, line="end"):
        self.line, self.reached, self.opened = line, asyncio.Event(), asyncio.Event()

    async def __call__(self, seen):
        self.reached.set()
        await self.opened.wait()
        return self.line

    def once_reached(self, line, *, opening=False):
        async def wait(seen):
            await self.reached.wait()
            if opening:
                self.opened.set()
            return line

        return wait


async def test_a_subagent_sees_only_its_task_and_returns_its_answer(cast):
    await cast.play({"Go": [task("Look")], "Look": ["the-answer"]}, instructions="the-parents-own")
    assert cast.lead.results == ["the-answer"] and "the-parents-own" not in cast.seen["Look"][0].text
    assert [(e.agent, e.description) for e in cast.of(SubagentStarted)] == [("general-purpose#1", "Look")]
    assert [e.ok for e in cast.of(SubagentEnded)] == [True]
    assert [charge.agent for charge in cast.deps.ledger.charges] == ["", "general-purpose#1", ""]


@pytest.mark.parametrize(
    ("hints", "mode", "background"),
    [
        ({}, "auto", False),
        ({}, "async", True),
        ({"preferred_mode": "async"}, "auto", True),
        ({"preferred_mode": "async"}, "sync", False),
        ({"typical_complexity": "complex"}, "auto", True),
        ({"typical_complexity": "simple"}, "auto", False),
        ({"typical_complexity": "complex", "preferred_mode": "sync"}, "auto", False),
        ({"typical_complexity": "complex", "typically_needs_context": True}, "auto", False),
    ],
)
async def test_the_mode_follows_the_call_then_the_hints(cast, hints, mode, background):
    await cast.play({"Go": [task("Look", "helper", mode=mode)], "Look": ["the-answer"]}, subagents=[HELPER | hints])
    assert ("background" in cast.lead.results[0]) == background and cast.lead.text.count("the-answer") == 1


async def test_a_run_waits_for_its_background_work(cast):
    gate = Gate("the-answer")
    lead = [task("Look", mode="async"), gate.once_reached("Too early", opening=True), "Final"]
    result = await cast.play({"Go": lead, "Look": [gate]})
    assert result.output == "Final" and "general-purpose#1 finished:\nthe-answer" in cast.lead.last


@pytest.mark.parametrize("mode", ["sync", "async"])
async def test_a_failure_is_the_parents_news_and_not_its_end(cast, mode):
    await cast.play({"Go": [task("Look", mode=mode)], "Look": [ValueError("the-trouble")]})
    assert "general-purpose#1 failed: the-trouble" in cast.lead.text and not cast.of(SubagentEnded)[0].ok


async def test_mistakes_get_a_way_out(cast):
    await cast.play({"Go": [together(task("Look", "explor"), task(" "), task("Look", "Explore"))]})
    unknown, empty, other_case = cast.lead.results
    assert "Did you mean explore?" in unknown and "empty" in empty and other_case == "end"


async def test_a_question_is_answered_and_the_limit_holds(cast):
    lead = [task("Look", "helper"), task("the-reply", "helper#1")]
    child = [call("ask_parent", question="the-question"), call("ask_parent", question="Another?"), "the-answer"]
    await cast.play({"Go": lead, "Look": child}, subagents=[HELPER | {"max_questions": 1}])
    asked, answered = cast.lead.results
    assert "helper#1 asks: the-question" in asked and "the-answer" in answered and "Another?" not in cast.lead.text
    reply, refused = cast.seen["Look"][-1].results
    assert reply == "the-reply" and "used all your questions (1)" in refused


@pytest.mark.parametrize("mode", ["sync", "async"])
async def test_a_question_that_is_ignored_does_not_hang(cast, mode):
    await cast.play({"Go": [task("Look", mode=mode)], "Look": [call("ask_parent", question="Which?"), "the-answer"]})
    assert "Which?" in cast.lead.text and "the-answer" in cast.lead.last
    assert "no answer" in cast.seen["Look"][-1].results[0]


async def test_a_finished_subagent_goes_on_with_its_memory(cast):
    await cast.play({"Go": [task("Look"), task("More", "general-purpose#1")], "Look": ["the-first", "the-second"]})
    assert "the-first" in cast.seen["Look"][1].text and "the-second" in cast.lead.results[1]


async def test_check_steer_and_wait(cast):
    gate = Gate("Almost")
    lead = [
        together(task("Look", mode="async"), CONTROL),
        gate.once_reached(call("check_tasks")),
        call("message_task", name="general-purpose#1", message="the-correction"),
        call("wait_tasks", timeout=0),
        gate.once_reached(call("wait_tasks"), opening=True),
    ]
    await cast.play({"Go": lead, "Look": [call("ls", path="/"), gate, "the-answer"]})
    assert "check_tasks" not in cast.seen["Go"][0].tools
    *_, checked, _, timed_out, waited = cast.lead.results
    assert checked == timed_out == "general-purpose#1: working (last call: ls /)"
    assert "the-correction" in cast.seen["Look"][-1].last
    assert "the-answer" in waited and cast.lead.text.count("the-answer") == 1


async def test_cancelling_ends_the_subagent_and_its_own(cast):
    gate = Gate()
    cancels = together(call("cancel_task", name="general-purpose#1"), call("cancel_task", name="nobody"))
    lead = [together(task("Look", mode="async"), CONTROL), gate.once_reached(cancels)]
    await cast.play({"Go": lead, "Look": [task("Deeper", "explore")], "Deeper": [gate]})
    assert "was cancelled" in cast.lead.results[-2] and "Yours: general-purpose#1" in cast.lead.results[-1]
    assert [e.agent for e in cast.of(SubagentEnded)] == ["general-purpose#1/explore#1", "general-purpose#1"]


@pytest.mark.parametrize("ending", ["cancel", "error"])
async def test_nothing_outlives_a_run_and_the_next_is_told(cast, ending):
    gate, hold, before = Gate(), Gate(), asyncio.all_tasks()
    last = hold if ending == "cancel" else gate.once_reached(ValueError())
    run = asyncio.create_task(cast.play({"Go": [task("Look", mode="async"), last], "Look": [gate]}))
    if ending == "cancel":
        await asyncio.gather(gate.reached.wait(), hold.reached.wait())
        run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    assert asyncio.all_tasks() == before and "general-purpose#1 (cancelled)" in cast.of(Notice)[0].text
    await cast.agent.run("Go", deps=cast.deps)
    assert "general-purpose#1 was cancelled" in cast.lead.text


async def test_a_result_that_run_stream_cannot_deliver_is_kept(cast):
    gate = Gate("the-answer")
    cast.scripts = {"Go": [task("Look", mode="async"), gate.once_reached("Bye", opening=True)], "Look": [gate]}
    agent = create_deep_agent(cast.model)
    async with agent.run_stream("Go", deps=cast.deps) as stream:
        assert await stream.get_output() == "Bye"
    await agent.run("Go", deps=cast.deps)
    assert "the-answer" in cast.lead.text


async def test_after_a_crash_the_lost_work_is_named_once(cast):
    gate, conversation = Gate(), Log().start("p")
    cast.deps.conversation = conversation
    run = asyncio.create_task(cast.play({"Go": [task("Look", mode="async")], "Look": [gate]}))
    await gate.reached.wait()
    assert [run.status for run in subagent_runs(cast.deps)] == ["running"]
    as_it_was = conversation.fork()
    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    for told in (True, False):
        cast.scripts["Go"] = [task("Anew", "explore")] if told else []
        await cast.agent.run("Go", deps=(deps := DeepAgentDeps(conversation=as_it_was)))
        assert ("general-purpose#1 was interrupted" in cast.lead.text) == told
    assert [(r.agent, r.status) for r in subagent_runs(deps)] == [
        ("general-purpose#1", "interrupted"),
        ("explore#2", "done"),
    ]


async def test_names_follow_the_order_of_the_calls_and_not_of_their_start(cast):
    class FirstIsLast(AgentMiddleware):
        async def before_tool_call(self, tool, args, deps, ctx):
            while args["description"] == "A" and len(cast.of(SubagentStarted)) < 2:
                await asyncio.sleep(0)

    await cast.play({"Go": [together(*(task(name, "explore") for name in "ABC"))]}, middleware=[FirstIsLast()])
    started = [(event.description, event.agent) for event in cast.of(SubagentStarted)]
    assert started[-1] == ("A", "explore#1") and sorted(started)[1:] == [("B", "explore#2"), ("C", "explore#3")]


async def test_a_call_that_is_replayed_from_the_log_keeps_its_name(cast):
    cast.deps.conversation = Log().start("p")
    result = await cast.play({"Go": [task("Look")]})
    cast.deps = DeepAgentDeps(conversation=cast.deps.conversation, listeners=[cast.events.append])
    await cast.agent.run(message_history=result.all_messages()[:2], deps=cast.deps)
    assert [event.agent for event in cast.of(SubagentStarted)] == ["general-purpose#1"] * 2


async def test_twenty_work_at_once_and_the_rest_take_turns(cast):
    full, at_work, most = asyncio.Event(), set(), 0

    async def work(seen):
        nonlocal most
        at_work.add(seen.last)
        most = max(most, len(at_work))
        if most == MAX_PARALLEL:
            full.set()
        await full.wait()
        at_work.remove(seen.last)
        return "ok"

    jobs = [f"job {n}" for n in range(MAX_PARALLEL + 3)]
    await cast.play({"Go": [together(*map(task, jobs))], **{job: [work] for job in jobs}})
    assert most == MAX_PARALLEL == 20 and cast.lead.results == ["ok"] * len(jobs)


async def test_one_that_asks_leaves_its_place_and_too_many_are_refused(cast, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARALLEL", 1)
    monkeypatch.setattr(limits, "MAX_UNFINISHED", 2)
    await cast.play({"Go": [together(*map(task, "ABC"))], "A": [call("ask_parent", question="Which?")], "B": ["b"]})
    asked, second, refused = cast.lead.results
    assert "Which?" in asked and second == "b" and "which is the limit" in refused


async def test_depth_is_bounded(cast):
    await cast.play({"Go": [task("One")], "One": [task("Two")]})
    assert "task" in cast.seen["One"][0].tools and "task" not in cast.seen["Two"][0].tools


async def test_runs_that_share_deps_leave_each_others_subagents_alone(cast):
    gate = Gate("the-answer")
    first = asyncio.create_task(cast.play({"Go": [task("Look", mode="async")], "Look": [gate]}))
    await gate.reached.wait()
    await cast.agent.run("Other", deps=cast.deps)
    gate.opened.set()
    await first
    assert "the-answer" in cast.lead.text


async def test_it_works_alone_on_a_plain_agent(cast):
    cast.scripts = {"Go": [task("Look", "helper")], "Look": ["the-answer"]}
    await Agent(cast.model, deps_type=DeepAgentDeps, capabilities=[Subagents([HELPER])]).run("Go", deps=cast.deps)
    assert cast.lead.results == ["the-answer"] and "the-helper" in cast.seen["Look"][0].text


async def test_a_call_that_times_out_takes_its_subagent_with_it(cast):
    async def impatient(ctx, *, call, tool_def, args, handler):
        async with asyncio.timeout(0.05):
            return await handler(args)

    await cast.play({"Go": [task("Look")], "Look": [Gate()]}, capabilities=[Hooks(tool_execute=impatient)])
    assert [event.ok for event in cast.of(SubagentEnded)] == [False]


async def test_the_stop_hook_waits_for_the_real_end(cast):
    stops, gate = [], Gate()
    hook = Hook(HookEvent.STOP, handler=lambda payload: stops.append(len(cast.seen["Go"])))
    lead = [task("Look", mode="async"), gate.once_reached("Too early", opening=True)]
    await cast.play({"Go": lead, "Look": [gate]}, hooks=[hook])
    assert stops == [3]


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_the_agents_do_the_run_ends_and_all_is_heard(cast, seed):
    chance, before = random.Random(seed), asyncio.all_tasks()
    cast.deps.conversation = Log().start("p")

    def any_call(tools):
        name = chance.choice([*(e.agent.rpartition("/")[2] for e in cast.of(SubagentStarted)), "nobody#1"])
        calls = [
            task("Work", mode=chance.choice(["sync", "async"])),
            task("Work", name),
            CONTROL,
            call("ask_parent", question="Which?"),
            call("wait_tasks"),
            call("message_task", name=name, message="Work"),
            call("cancel_task", name=name),
        ]
        return chance.choice([each for each in calls if each.calls[0][0] in tools])

    async def improvise(seen):
        for _ in range(chance.randrange(200)):
            await asyncio.sleep(0)
        if chance.random() < 0.25:
            return chance.choice(["end", ValueError()]) if "ask_parent" in seen.tools else "end"
        return together(*(any_call(seen.tools) for _ in range(chance.randint(1, 3))))

    await cast.play({"Go": [task("Work", mode="async"), *[improvise] * 8], "Work": [improvise] * 12})
    assert asyncio.all_tasks() == before and len(cast.of(SubagentStarted)) == len(cast.of(SubagentEnded))
    assert all(run.heard for run in subagent_runs(cast.deps) if run.background and run.depth == 1)
