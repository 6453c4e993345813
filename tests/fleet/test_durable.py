import asyncio
import os
import signal
from collections import Counter
from contextlib import closing
from html.parser import HTMLParser

import pytest
from fleet_rig import echo, playing
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests
from rig import PROTOCOLS

from deepcli import DeepAgentDeps, StateBackend, create_deep_agent
from deepcli.durable import DurableChatModel, MemoryConflict, run_agent, run_agent_sync, tool
from deepcli.durable.mirror import Folder, Mirror, Overtaken
from deepcli.errors import Stopped, UsageError
from deepcli.log import Conversation, Log
from deepcli.steps import steps_of
from deepcli.testing import Reply, ScriptedModel, call


@pytest.fixture
def crash_after(monkeypatch):
    """Makes the log take no entry after the one that `condition` picks, as if the process had died there."""
    append = Conversation.append

    async def attempt(condition, run):
        dead = False

        def dying(self, kind, data):
            nonlocal dead
            if dead:
                return None
            entry = append(self, kind, data)
            if dead := condition(entry):
                task.cancel()
            return entry

        with monkeypatch.context() as patch:
            patch.setattr(Conversation, "append", dying)
            task = asyncio.create_task(run)
            await asyncio.wait([task])
        assert dead and task.cancelled()

    return attempt


RESEARCH = playing(
    MAIN=[
        Reply(calls=[("look_up", {"word": "a"}), ("write_file", {"path": "/notes", "content": "one"})]),
        call("write_todos", todos=[{"content": "Ask", "status": "in_progress", "active_form": "Asking"}]),
        call("task", description="CHILD", subagent_type="critic"),
        call("read_file", path="/notes"),
        echo,
    ],
    CHILD=[
        call("read_file", path="/notes"),
        call("write_file", path="/notes", content="two"),
        call("task", description="NESTED", subagent_type="general-purpose"),
        call("look_up", word="b"),
        echo,
    ],
    NESTED=[call("look_up", word="c"), echo],
)
CRITIC = {"name": "critic", "description": "Criticises.", "system_prompt": "Be harsh."}


def research(server, run_id, ledger):
    async def look_up(word: str) -> str:
        with ledger.open("a") as file:
            file.write(word)
        return word.upper()

    return run_agent("MAIN", tools=[look_up], model=server.model(), subagents=[CRITIC], run_id=run_id)


def is_step(entry):
    return entry.kind == "finished" or (entry.kind.startswith("message") and entry.data["kind"] == "response")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_run_killed_after_any_step_sends_no_finished_request_again(tmp_path):
    def killed_after(steps, server, ledger):
        if pid := os.fork():
            return os.WIFSIGNALED(os.waitpid(pid, 0)[1])
        append, seen = Conversation.append, Counter()

        def dying(self, kind, data):
            entry = append(self, kind, data)
            seen["steps"] += is_step(entry)
            if seen["steps"] == steps:
                os.kill(os.getpid(), signal.SIGKILL)
            return entry

        Conversation.append = dying
        signal.alarm(30)  # The fork may have copied a lock that another thread held.
        try:
            asyncio.run(research(server, "killed", ledger))
        finally:
            os._exit(0)

    with ScriptedModel(RESEARCH) as server:
        expected = asyncio.run(research(server, "whole", tmp_path / "whole"))
        prompts = [request.prompt for request in server.requests]
        server.requests.clear()
        kills = 0
        while killed_after(1, server, tmp_path / "killed"):
            kills += 1
            assert kills < 50
        assert asyncio.run(research(server, "killed", tmp_path / "killed")) == expected
    assert expected.endswith("two") and "| C | B" in expected
    assert kills >= 22  # 12 replies and 10 calls
    assert len(server.requests) == len(prompts) == 12
    assert (tmp_path / "killed").read_text() == (tmp_path / "whole").read_text() == "acb"


@pytest.mark.parametrize("steps", [11, 14])
async def test_a_run_that_is_cancelled_loses_no_subagents_work(tmp_path, monkeypatch, steps):
    append, seen = Conversation.append, []

    def interrupting(self, kind, data):
        if is_step(entry := append(self, kind, data)) and (seen.append(entry) or len(seen) == steps):
            first.cancel()
        return entry

    monkeypatch.setattr(Conversation, "append", interrupting)
    with ScriptedModel(RESEARCH) as server:
        await asyncio.wait([first := asyncio.create_task(research(server, "r", tmp_path / "calls"))])
        answer = await research(server, "r", tmp_path / "calls")
    assert first.cancelled() and answer.endswith("| C | B | 1\ttwo")
    assert len(server.requests) <= 13  # One may have been under way.


async def test_a_write_that_was_cut_off_is_done_again(tmp_path, crash_after):
    versions = []
    with ScriptedModel(RESEARCH) as server:
        await crash_after(
            lambda entry: entry.kind == "file_seen@critic#1" and (versions.append(entry) or len(versions) == 2),
            research(server, "r", tmp_path / "calls"),
        )
        assert (await research(server, "r", tmp_path / "calls")).endswith("two")


async def test_of_two_processes_at_one_run_the_slower_stops(tmp_path):
    one, two, three = (Mirror(Log().start("p", "r"), Folder(tmp_path)) for _ in range(3))
    stored = one.conversation.append("note", "one")
    two.conversation.append("note", "two")
    await one.push()
    with pytest.raises(Overtaken):
        await two.push()
    await three.pull()
    assert [(entry.data, entry.time) for entry in three.conversation.path("note")] == [("one", stored.time)]


async def test_a_run_that_its_budget_stops_in_a_subagent_goes_on_with_a_higher_one():
    expensive = Reply(calls=[("ls", {})], usage=(1_000, 0, 100_000))
    script = playing(
        MAIN=[call("task", description="CHILD", subagent_type="explore"), echo], CHILD=[expensive, Reply("Seen.")]
    )
    with ScriptedModel(script) as server:
        with pytest.raises(Stopped):
            await run_agent("MAIN", model=server.model(), run_id="r", cost_budget_usd=0.5)
        assert await run_agent("MAIN", model=server.model(), run_id="r", cost_budget_usd=5) == "Seen."
    assert len(server.requests) == 4


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_a_finished_run_gives_its_typed_answer_again_for_nothing(name):
    class Verdict(BaseModel):
        good: bool

    def script(request):
        return call("final_result", good=True) if "final_result" in request.tools else Reply('{"good": true}')

    with ScriptedModel(script) as server:
        answers = [await run_agent("Judge.", model=server.model(name), output_type=Verdict, run_id="r") for _ in "ab"]
    assert answers == [Verdict(good=True)] * 2 and len(server.requests) == 1


async def test_of_parallel_calls_only_the_unfinished_one_runs_again(crash_after):
    ran, gate = Counter(), asyncio.Event()

    async def work(name: str) -> str:
        ran[name] += 1
        if name == "bad":
            raise ValueError("no good")
        if name == "slow":
            await gate.wait()
        return name

    script = playing(GO=[Reply(calls=[("work", {"name": name}) for name in ("slow", "quick", "bad")]), echo])
    with ScriptedModel(script) as server:
        options, done = {"tools": [work], "model": server.model(), "run_id": "r"}, []
        await crash_after(
            lambda e: e.kind == "finished" and (done.append(e) or len(done) == 2), run_agent("GO", **options)
        )
        gate.set()
        answer = await run_agent("GO", **options)
    assert answer.startswith("slow | quick | ") and answer.count("ValueError: no good") == 1
    assert ran == {"slow": 2, "quick": 1, "bad": 1} and len(server.requests) == 2


async def test_a_background_subagent_goes_on_from_its_own_last_step(crash_after):
    ran, gate = Counter(), asyncio.Event()

    async def work(name: str) -> str:
        ran[name] += 1
        if name == "second":
            await gate.wait()
        return name

    def wait_or_answer(request):
        return Reply("All: " + ("heard" if "first | second" in request.prompt else "waiting"))

    script = playing(
        MAIN=[call("task", description="CHILD", subagent_type="general-purpose", mode="async"), wait_or_answer],
        CHILD=[call("work", name="first"), call("work", name="second"), echo],
    )
    with ScriptedModel(script) as server:
        options, steps = {"tools": [work], "model": server.model(), "run_id": "r"}, []
        await crash_after(lambda e: is_step(e) and (steps.append(e) or len(steps) == 6), run_agent("MAIN", **options))
        gate.set()
        assert await run_agent("MAIN", **options) == "All: heard"
    assert ran["first"] == 1 and len(server.requests) == 6


async def test_a_compacted_run_goes_on_without_another_summary(crash_after):
    async def page(number: int) -> str:
        return str(number)

    turns = iter(range(9))

    def script(request):
        if not request.tools:
            return Reply("Summary.")
        number = next(turns, None)
        return Reply("End.") if number is None else Reply("word " * 900, [("page", {"number": number})])

    with ScriptedModel(script) as server:
        options, kinds = (
            {"tools": [page], "model": server.model(), "run_id": "r", "context_manager_max_tokens": 9000},
            [],
        )
        await crash_after(
            lambda e: kinds.append(e.kind) or ("history" in kinds and is_step(e)), run_agent("Go", **options)
        )
        assert await run_agent("Go", **options) == "End."
    prompts = [request.prompt for request in server.requests]
    assert len(set(prompts)) == len(prompts) and sum(bool(request.tools) for request in server.requests) == 10


async def test_an_id_is_for_one_run():
    with ScriptedModel() as server:
        await run_agent("One.", model=server.model(), run_id="r")
        for other in ({"prompt": "Two."}, {"prompt": "One.", "memory_key": "k"}):
            with pytest.raises(UsageError, match="taken"):
                await run_agent(**other, model=server.model(), run_id="r")
        await asyncio.gather(*(run_agent("One.", model=server.model(), run_id="twice at once") for _ in "ab"))
        await asyncio.gather(*(run_agent("One.", model=server.model()) for _ in "ab"))
    assert len(server.requests) == 4


async def test_memory_carries_the_transcript_and_the_files_of_its_key_alone():
    deps = DeepAgentDeps(StateBackend())
    deps.backend.write("/seed.bin", b"\xff\0")
    script = [
        call("write_file", path="/notes", content="teal"),
        Reply("Noted."),
        call("read_file", path="/notes"),
        Reply("Teal."),
    ]
    with ScriptedModel(script) as server:
        await run_agent("I like teal.", model=server.model(), memory_key="ann", deps=deps)
        assert (
            await run_agent("Which?", model=server.model(), memory_key="ann", backend=(later := StateBackend()))
            == "Teal."
        )
        await run_agent("Which?", model=server.model(), memory_key="bob", backend=(other := StateBackend()))
    assert "I like teal." in server.requests[2].prompt and "teal" in server.requests[3].tool_results[-1]
    assert later.read_bytes("/seed.bin") == b"\xff\0"
    assert "teal" not in server.requests[4].prompt and not other.files


async def test_runs_on_one_key_take_turns():
    with ScriptedModel() as server:
        await asyncio.gather(*(run_agent(f"Fact {n}.", model=server.model(), memory_key="k") for n in range(3)))
        await run_agent("All?", model=server.model(), memory_key="k")
    assert [server.requests[-1].prompt.count(f"Fact {n}.") for n in range(3)] == [1, 1, 1]


async def test_a_retry_never_overwrites_what_was_remembered_meanwhile(crash_after):
    with ScriptedModel() as server:
        options = {"model": server.model(), "memory_key": "k"}
        await run_agent("Early.", run_id="early", **options)
        await crash_after(lambda entry: entry.kind == "message", run_agent("Late.", run_id="late", **options))
        await run_agent("Between.", **options)
        with pytest.raises(MemoryConflict, match="new run_id"):
            await run_agent("Late.", run_id="late", **options)
        assert await run_agent("Early.", run_id="early", **options) == "done"
        await run_agent("All?", **options)
    assert [server.requests[-1].prompt.count(word) for word in ("Early.", "Between.", "Late.")] == [1, 1, 0]


@pytest.mark.parametrize("build", [create_deep_agent, Agent])
async def test_your_own_agent_is_replayed(build, crash_after):
    ran = []

    @tool
    def note(word: str) -> str:
        ran.append(word)
        return word

    first = (
        call("note", word="a") if build is Agent else call("task", description="CHILD", subagent_type="general-purpose")
    )
    script = playing(MAIN=[first, call("note", word="b"), echo], CHILD=[call("note", word="a"), echo])
    with ScriptedModel(script) as server:
        agent = build(DurableChatModel(inner=server.model()), tools=[note])
        await crash_after(lambda entry: entry.kind == "finished", run_agent("MAIN", agent=agent, run_id="r"))
        assert await run_agent("MAIN", agent=agent, run_id="r") == "a | b"
        with pytest.raises(ValueError, match="excludes tools"):
            await run_agent("MAIN", agent=agent, tools=[note])
    assert ran == ["a", "b"] and len(server.requests) == (3 if build is Agent else 5)


async def test_a_durable_model_replays_inside_a_tool(crash_after):
    ideas = iter("xyz")
    script = playing(MAIN=[call("brainstorm"), echo], IDEA=[lambda request: Reply(next(ideas))])
    with ScriptedModel(script) as server:
        helper = Agent(DurableChatModel(server.model()))

        async def brainstorm() -> str:
            return "".join([(await helper.run("IDEA")).output for _ in range(3)])

        options = {"tools": [brainstorm], "model": server.model(), "run_id": "r"}
        await crash_after(lambda entry: entry.kind.endswith(":2"), run_agent("MAIN", **options))
        assert await run_agent("MAIN", **options) == "xyz"


async def test_a_durable_model_replays_on_its_own_streamed_or_not():
    with ScriptedModel([Reply("one"), Reply("two"), Reply("three")]) as server:

        async def streamed(prompt, run_id):
            async with Agent(DurableChatModel(server.model(), run_id=run_id)).run_stream(prompt) as result:
                return await result.get_output()

        assert [await streamed(*asked) for asked in ("Ar", "Ar", "Br", "As")] == ["one", "one", "two", "three"]
        assert (await Agent(DurableChatModel(server.model(), run_id="r")).run("B")).output == "two"


async def test_options_pass_through_and_a_subagent_has_tools_of_its_own():
    @tool(name="shout", description="Louder.")
    def upper(text: str) -> str:
        return text.upper()

    script = playing(
        MAIN=[call("task", description="CHILD", subagent_type="critic"), echo], CHILD=[call("shout", text="a"), echo]
    )
    with ScriptedModel(script) as server:
        options = {"instructions": "Be kind.", "subagents": [CRITIC | {"tools": [upper]}], "include_todo": False}
        assert run_agent_sync("MAIN", model=server.model(), **options) == "A"
    main, child = server.requests[:2]
    assert "Be kind." in main.prompt and not {"write_todos", "shout"} & main.tools.keys()
    assert "Be harsh." in child.prompt and {"shout", "read_file"} <= child.tools.keys()


async def test_a_run_that_waits_for_approval_goes_on_once_it_is_given():
    with ScriptedModel(playing(GO=[call("write_file", path="/a", content="a"), Reply("Written.")])) as server:
        options = {"model": server.model(), "run_id": "r", "interrupt_on": {"write_file": True}}
        assert isinstance(await run_agent("GO", **options), DeferredToolRequests)
        backend = StateBackend()
        assert await run_agent("GO", **options, backend=backend, permission_handler=lambda *_: True) == "Written."
    assert backend.read("/a") == "a" and len(server.requests) == 2


async def test_the_report_shows_subagents_replays_and_cost_and_escapes_everything(crash_after, tmp_path, project):
    odd = '</pre><script>alert("x")</script><img src=x>\x1b[2J'

    async def look_up(word: str) -> str:
        return odd

    script = playing(
        MAIN=[Reply(odd, [(odd, odd)]), call("task", description=f"CHILD {odd}", subagent_type="<i>"), echo],
        CHILD=[call("look_up", word=odd), echo],
    )
    with ScriptedModel(script) as server:
        options = {
            "tools": [look_up],
            "model": server.model(),
            "run_id": "<u>",
            "subagents": [CRITIC | {"name": "<i>"}],
        }
        await crash_after(lambda entry: entry.kind == "finished", run_agent(f"MAIN {odd}", **options))
        await run_agent(f"MAIN {odd}", **options)
    with closing(Log.of_user()) as log:
        steps = steps_of(log.open("<u>"))
    assert [(step.name, step.replayed) for step in steps if step.agent and step.kind != "subagent"] == [
        ("Model", True),
        ("look_up", True),
        ("Model", False),
    ]
    assert sum(bool(step.charge) for step in steps) == len(server.requests) == 5

    page, tags = project.deep("sessions", "export", "<u>", "--format", "html").out, set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(page)
    assert not tags & {"script", "img", "i", "u", "link"} and "\x1b" not in page
    assert "&lt;script&gt;" in page and "Resumed" in page and "$0.0" in page
