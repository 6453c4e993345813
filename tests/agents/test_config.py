"""Each field of `SubAgentConfig`, and what a subagent takes from its parent."""

import asyncio

import pytest
from pydantic_ai import Agent, FunctionToolset, WebSearchTool
from pydantic_ai.models.test import TestModel
from rig import MODEL

from deepcli.agent import create_deep_agent
from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.events import Retrying
from deepcli.features.files import create_console_toolset
from deepcli.features.hooks import Hook, HookEvent
from deepcli.features.subagents.catalog import get_subagent_system_prompt
from deepcli.features.subagents.config import SubAgentConfig
from deepcli.testing import Reply, call

HELPER = SubAgentConfig(name="helper", description="the-purpose", instructions="Be the-helper.")
ASK = call("task", description="Look", subagent_type="helper")


def lookup() -> str:
    return "the-record"


async def helper(cast, lines=(), parent=None, **fields):
    """The last request of a subagent with `fields`."""
    await cast.play({"Go": [ASK], "Look": lines}, subagents=[HELPER | fields], **parent or {})
    assert cast.seen["Look"], cast.lead.results
    return cast.seen["Look"][-1]


async def test_the_parent_gets_the_description_and_the_subagent_the_instructions(cast):
    seen = await helper(cast, extra={"owner": "the-extra"})
    assert "- helper: the-purpose" in cast.lead.text and "the-helper" not in cast.lead.text
    assert "the-helper" in seen.text and "the-extra" not in seen.text + cast.lead.text
    assert get_subagent_system_prompt([HELPER]) == "## Available Subagents\n- helper: the-purpose"


async def test_its_own_model_or_that_of_the_parents_run(project):
    second = call("task", description="Look", subagent_type="explore")
    with project.serving([ASK, Reply("ok"), second, Reply("ok"), Reply("Done")]) as server:
        agent = create_deep_agent(MODEL, subagents=[HELPER | {"model": "openai:gpt-4o-mini"}])
        await agent.run("Go", model="openai-chat:gpt-4o")
    assert [request.body["model"] for request in server.requests] == ["gpt-4o", "gpt-4o-mini", *["gpt-4o"] * 3]


@pytest.mark.parametrize(("fields", "has"), [({}, True), ({"can_ask_questions": False}, False)])
async def test_can_ask_questions(cast, fields, has):
    assert ("ask_parent" in (await helper(cast, **fields)).tools) == has and "ask_parent" not in cast.lead.tools


async def test_toolsets_are_its_own_and_pass_its_list(cast):
    seen = await helper(cast, [call("lookup")], toolsets=[FunctionToolset([lookup])], tools=["grep"])
    assert seen.results == ["the-record"] and "lookup" not in cast.lead.tools
    assert seen.tools - {"load_tools", "use_tool"} == {"lookup", "grep", "ask_parent"}


async def test_a_toolset_that_the_parent_has_too_does_not_clash(cast):
    shared = FunctionToolset([lookup])
    lines = [call("write_file", path="/a.txt", content="made")]
    await helper(cast, lines, {"toolsets": [shared]}, toolsets=[shared, create_console_toolset()])
    assert cast.deps.backend.read_bytes("/a.txt") == b"made"


@pytest.mark.parametrize("fields", [{"tools": ["read_*"]}, {"disallowed_tools": ["write_file"]}])
async def test_a_tool_that_is_left_out_cannot_be_called_or_delegated(cast, fields):
    seen = await helper(cast, [call("write_file", path="/a.txt", content="made")], **fields)
    assert "read_file" in seen.tools and not {"write_file", "task"} & seen.tools
    assert not cast.deps.backend.exists("/a.txt")


@pytest.mark.parametrize("kind", ["explore", "planner"])
async def test_the_read_only_ones_read_and_cannot_write(cast, project, kind):
    project.write("a.txt", "the-text")
    cast.deps.backend = LocalBackend(project.root)
    lines = [call("execute", command="touch made"), call("read_file", path="a.txt")]
    await cast.play({"Go": [call("task", description="Look", subagent_type=kind)], "Look": lines})
    seen = cast.seen["Look"][-1]
    assert "the-text" in seen.results[1] and not project.has("made") and not {"write_file", "task"} & seen.tools


async def test_the_switches_choose_the_built_in_ones(cast):
    await cast.play({}, include_plan=False, include_general_purpose_subagent=False)
    assert "- explore" in cast.lead.text and "planner" not in cast.lead.text and "general-" not in cast.lead.text
    await cast.play({}, include_subagents=False)
    assert "task" not in cast.lead.tools


async def test_agent_kwargs(project):
    kwargs = {"builtin_tools": [WebSearchTool()], "model_settings": {"temperature": 0.25}}
    with project.serving([ASK, Reply("ok"), Reply("Done")]) as server:
        await create_deep_agent("openai:gpt-4.1", subagents=[HELPER | {"agent_kwargs": kwargs}]).run("Go")
    parent, child, _ = (request.body for request in server.requests)
    assert [any(tool["type"] == "web_search" for tool in body["tools"]) for body in (parent, child)] == [False, True]
    assert child["temperature"] == 0.25


async def test_it_sees_its_own_context_files_and_only_two_of_the_parents(cast):
    names = ["DEEP.md", "AGENTS.md", "CLAUDE.md", "SOUL.md", "GUIDE.md"]
    for name in names:
        cast.deps.backend.write(f"/{name}", f"rule-of-{name}")
    seen = await helper(cast, parent={"context_discovery": True}, context_files=["/GUIDE.md"])
    assert [name for name in names if f"rule-of-{name}" in seen.text] == ["DEEP.md", "AGENTS.md", "GUIDE.md"]
    assert "rule-of-GUIDE" not in cast.lead.text


async def test_max_turns(cast):
    await helper(cast, [call("ls", path=f"/{n}") for n in range(9)], max_turns=2)
    assert len(cast.seen["Look"]) == 2 and "helper#1 failed" in cast.lead.results[0]


async def waits(project, monkeypatch, faults, **fields):
    """The delays before a subagent's retries, and its result."""
    events, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(0))
    replies = iter([*faults, Reply("the-answer")])

    def script(request):
        return next(replies) if "the-helper" in request.prompt else Reply("Done") if request.tool_results else ASK

    with project.serving(script) as server:
        agent = create_deep_agent(MODEL, subagents=[HELPER | fields])
        await agent.run("Go", deps=DeepAgentDeps(listeners=[events.append]))
    return [event.seconds for event in events if isinstance(event, Retrying)], server.requests[-1].tool_results[0]


async def test_by_default_there_are_three_retries_with_jitter(project, monkeypatch):
    delays, result = await waits(project, monkeypatch, [Reply(status=503)] * 4)
    assert all(full / 2 <= delay < full for delay, full in zip(delays, [1, 2, 4], strict=True)) and "failed" in result


async def test_the_retry_fields(project, monkeypatch):
    fields = {"retry_initial_delay": 2, "retry_backoff_multiplier": 3, "retry_max_delay": 10, "retry_jitter": False}
    outcome = await waits(project, monkeypatch, [Reply(status=503)] * 4, max_retries=4, **fields)
    assert outcome == ([2, 6, 10, 10], "the-answer")


@pytest.mark.parametrize(
    ("status", "fields", "retries"),
    [(503, {"max_retries": 0}, 0), (400, {}, 0), (400, {"retry_on": lambda error: error.status_code == 400}, 1)],
)
async def test_what_is_retried(project, monkeypatch, status, fields, retries):
    delays, result = await waits(project, monkeypatch, [Reply(status=status)], **fields)
    assert len(delays) == retries and (result == "the-answer") == bool(retries)


async def test_ready_made_agents_are_listed_counted_and_held_to_the_parents_rules(cast):
    ran = []

    def deploy() -> None:
        ran.append("deploy")

    own_model = TestModel(call_tools=[], custom_output_text="the-poem")
    cast.deps.subagents = {"helper": Agent(tools=[deploy], description="the-purpose"), "poet": Agent(own_model)}
    lead = [ASK, call("task", description="Rhyme", subagent_type="poet")]
    options = {"interrupt_on": {"deploy": True}, "permission_handler": lambda *_: False}
    await cast.play({"Go": lead, "Look": [call("deploy")]}, **options)
    assert "- helper: the-purpose" in cast.lead.text and cast.lead.results == ["end", "the-poem"] and not ran
    assert [charge.agent for charge in cast.deps.ledger.charges if charge.agent] == ["helper#1", "helper#1", "poet#2"]


async def test_a_ready_made_deep_agent_is_counted_once(cast):
    cast.deps.subagents = {"helper": create_deep_agent(cast.model)}
    await cast.play({"Go": [ASK]})
    assert len(cast.deps.ledger.charges) == 3


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"name": "a"}, "needs description and instructions"),
        (HELPER | {"max_question": 1}, "Did you mean max_questions"),
        (HELPER | {"preferred_mode": "later"}, "one of sync, async, auto"),
        (HELPER | {"name": "a/b"}, "cannot name a subagent"),
        (HELPER | {"tools": "grep"}, "must be a list"),
    ],
)
def test_a_wrong_config_is_refused_at_once(config, message):
    with pytest.raises(UsageError, match=message):
        create_deep_agent(subagents=[config])


async def test_hundreds_are_searched_instead_of_listed(cast):
    many = [HELPER | {"name": f"expert-{n}", "description": f"Knows all about topic{n} of many"} for n in range(500)]
    many.append(HELPER | {"description": "Tunes PostgreSQL queries, one of many"})
    await cast.play({"Go": [call("find_subagents", query="many slow postgres query"), ASK]}, subagents=many)
    first = cast.seen["Go"][0].text
    assert "501 specialists" in first and "expert-" not in first and "- explore" in first
    assert cast.lead.results[0].startswith("- helper: Tunes") and "the-helper" in cast.seen["Look"][0].text


async def test_a_ready_made_deep_agent_is_held_to_the_parents_approvals(cast):
    cast.deps.subagents = {"helper": create_deep_agent(cast.model)}
    options = {"interrupt_on": {"write_file": True}, "permission_handler": lambda *_: False}
    await cast.play({"Go": [ASK], "Look": [call("write_file", path="a", content="x")]}, **options)
    assert "refused" in cast.seen["Look"][-1].results[0] and not cast.deps.backend.exists("a")


async def test_a_ready_made_agent_cannot_delegate_to_itself_for_ever(cast):
    cast.deps.subagents = {"helper": create_deep_agent(cast.model)}
    await cast.play({"Go": [ASK], "Look": [ASK] * 3})
    assert {charge.agent for charge in cast.deps.ledger.charges} == {"", "helper#1", "helper#1/helper#1"}


async def test_a_structured_answer_reaches_the_parent_as_json(cast):
    helper = HELPER | {"agent_kwargs": {"output_type": list[str]}}
    await cast.play({"Go": [ASK], "Look": [call("final_result", response=["a"])]}, subagents=[helper])
    assert cast.lead.results == ['["a"]']


@pytest.mark.parametrize("ready_made", [False, True])
async def test_a_subagents_own_hooks_run_beside_its_parents(cast, ready_made):
    fired = []

    def noting(word):
        return [Hook(HookEvent.PRE_TOOL_USE, handler=lambda hook: fired.append((word, hook.tool_name)))]

    cast.deps.subagents = {"helper": create_deep_agent(cast.model, hooks=noting("own"))} if ready_made else {}
    helper = HELPER | {"agent_kwargs": {"hooks": noting("own")}}
    await cast.play({"Go": [ASK], "Look": [call("ls")]}, subagents=[helper], hooks=noting("parent"))
    assert fired == [("parent", "task"), ("parent", "ls"), ("own", "ls")]
