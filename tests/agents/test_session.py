"""Subagents in the command: their files, and the permissions, undo and budget that they share."""

import asyncio
from itertools import pairwise
from signal import SIGINT, SIGKILL
from subprocess import DEVNULL, Popen

import pytest
from pydantic_ai import ModelMessagesTypeAdapter
from rig import DEEP, MODEL, PROTOCOLS, eventually

from deepcli.app.extensions.agent_files import load_agents, overview, read_agent
from deepcli.app.settings import load_config
from deepcli.events import Notice, ToolStarted
from deepcli.history import load_history
from deepcli.log import Log
from deepcli.testing import Reply, call

CRITIC = "---\nname: critic\ndescription: Use when: faults hide\ntools: Read, Grep\nmodel: haiku\n---\nBe the-critic.\n"
PRICED = (1000, 600, 50)


def task(kind="general-purpose", **more):
    return call("task", description="the-task", subagent_type=kind, **more)


def agent_file(**fields):
    return "\n".join(
        ["---", "description: Helps", *(f"{key}: {value}" for key, value in fields.items()), "---", "Help."]
    )


def test_the_command_lists_and_runs_them_and_names_a_broken_one(project):
    project.write(".claude/agents/critic.md", CRITIC)
    project.write(".deep/agents/torn.md", "---\ndescription: x\nmaxTurns: many\n---\n")
    listed = project.deep("agents", "list", "--json")
    assert [agent["name"] for agent in listed.json] == ["general-purpose", "explore", "planner", "critic"]
    assert "torn.md:3: max_turns must be a whole number" in listed.err
    ran = project.run([task("critic"), Reply("the-verdict"), Reply("Done.")])
    assert ran.out == "Done.\n" and ran.results == ["the-verdict"] and "torn.md:3" in ran.err
    assert set(ran.requests[1].tools) - {"load_tools", "use_tool"} == {"read_file", "grep", "ask_parent"}


@pytest.mark.parametrize(
    "saved",
    [
        CRITIC.encode("utf-8-sig"),
        CRITIC.encode("utf-16"),
        CRITIC.replace("\n", "\r\n"),
        CRITIC.rstrip(),
        f"\n\n{CRITIC}\n\n",
        f"# Critic\n\n{CRITIC}",
        CRITIC.replace("\n", "  \n"),
        CRITIC.replace("Read, Grep", '["Read", "Grep"]'),
        CRITIC.replace(" Read, Grep", "\n  - read_file\n  - GREP"),
        CRITIC.replace("tools:", "color: red\nTools:"),
    ],
    ids=range(10),
)
def test_a_file_reads_the_same_however_it_was_saved(project, saved):
    assert read_agent(project.write("any.md", saved)).config == {
        "name": "critic",
        "description": "Use when: faults hide",
        "instructions": "Be the-critic.",
        "tools": ["read_file", "grep"],
        "model": "haiku",
    }


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ({"tools": "[]"}, {"tools": []}),
        ({"tools": ""}, {}),
        ({"tools": "Bash(git log:*), Agent, mcp__git"}, {"tools": ["execute", "task", "mcp__git", "mcp__git__*"]}),
        ({"disallowedTools": "Write, Edit"}, {"disallowed_tools": ["write_file", "edit_file"]}),
        ({"permissionMode": "plan"}, {"read_only": True}),
        ({"permissionMode": "bypassPermissions"}, {}),
        ({"background": "true", "maxTurns": 3}, {"preferred_mode": "async", "max_turns": 3}),
        ({"can_ask_questions": "no"}, {"can_ask_questions": False}),
    ],
)
def test_fields(project, written, read):
    plain = {"name": "helper", "description": "Helps", "instructions": "Help."}
    assert read_agent(project.write("helper.md", agent_file(**written))).config == plain | read


def test_precedence_and_problems(project, home):
    (home / ".claude/agents").mkdir(parents=True)
    for name in ("mine", "both"):
        (home / f".claude/agents/{name}.md").write_text(agent_file(model="user"))
    project.write(".claude/agents/both.md", agent_file(model="claude"))
    project.write(".deep/agents/both.md", agent_file(model="deep"))
    project.write(".deep/agents/nested/twin.md", agent_file(name="both"))
    project.write(".deep/agents/explore.md", agent_file(model="deep"))
    project.write(".deep/agents/bare.md", "No front matter.")
    project.write(".deep/agents/slash.md", agent_file(name="a/b"))
    problems = []
    models = {
        row["name"]: row["model"] for row in overview(load_agents(load_config(project.root, {}), problems.append))
    }
    assert [models[name] for name in ("planner", "explore", "both", "mine")] == ["inherit", "deep", "deep", "user"]
    assert all(part in problem for part, problem in zip(["bare.md:1", "slash.md:3", "twin.md"], problems, strict=True))


@pytest.mark.parametrize(
    ("main", "asked", "used"),
    [(PROTOCOLS[2], "haiku", "haiku"), (PROTOCOLS[0], "Opus", "gpt-4.1"), (PROTOCOLS[0], "unheard-of", "gpt-4.1")],
)
async def test_a_model_alias_maps_to_one_that_the_user_has(project, main, asked, used):
    project.write(".claude/agents/helper.md", agent_file(model=asked))
    ran = await project.turn([task("helper"), Reply("the-answer")], model=main)
    assert used in ran.requests[1].body["model"] and ran.results == ["the-answer"]
    assert any("unheard-of" in notice.text for notice in ran.of(Notice)) == (asked == "unheard-of")


@pytest.mark.parametrize(("shared", "other_file", "notices"), [(False, False, 1), (True, False, 0), (False, True, 0)])
async def test_claude_md_is_kept_from_subagents_and_that_is_said_once(project, shared, other_file, notices):
    project.write("CLAUDE.md", "the-rule")
    if other_file:
        project.write("AGENTS.md", "Another rule")
    ran = await project.turn([task(), Reply("ok"), task("explore"), Reply("ok")], share_claude_md=shared)
    assert "the-rule" in ran.requests[0].prompt and ("the-rule" in ran.requests[1].prompt) == shared
    assert sum("share_claude_md" in notice.text for notice in ran.of(Notice)) == notices


async def test_the_parents_rules_and_mode_hold(project):
    project.write("secrets/key", "the-secret")
    lines = [task(), call("read_file", path="secrets/key"), call("write_file", path="made", content="x")]
    ran = await project.turn(lines, deny=["read_file(secrets/**)"], permission_mode="plan")
    assert "the-secret" not in ran.sent and not project.has("made") and "exit_plan_mode" not in ran.requests[1].tools
    assert len(ran.requests[3].tool_results) == 2


async def test_a_rewind_takes_back_a_subagents_edit(project):
    ran = await project.turn([task(), call("write_file", path="made", content="x")])
    assert project.has("made") and ran.events[-1].files_changed == ["made"]
    project.deep("rewind", "--yes")
    assert not project.has("made")


async def test_a_subagent_cannot_spend_past_the_budget(project):
    def script(request):
        if "the-task" not in request.prompt:
            return Reply(calls=task().calls, usage=PRICED)
        return Reply(calls=[("ls", {"path": str(len(request.history))})], usage=PRICED)

    ran = await project.turn(script, max_budget_usd=0.02)
    assert ran.code == 3 and 3000 < ran.events[-1].cost_microcents <= 20_000


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_background_news_extends_the_prefix_and_is_stored(project, model):
    def script(request):
        if "You are a subagent" in request.prompt:
            return Reply("the-answer")
        return Reply("Noted.") if request.tool_results else task(mode="async")

    async with project.session(script, model=model) as (session, ran):
        await session.send("Go.")
        main = [request.prompt for request in ran.requests if "You are a subagent" not in request.prompt]
        assert "the-answer" in main[-1] and all(later.startswith(earlier) for earlier, later in pairwise(main))
        assert ModelMessagesTypeAdapter.dump_json(load_history(session.conversation)).count(b"the-answer") == 1
        shown = await session.command("/agents")
    assert shown.screen == "agents" and "`general-purpose#1` done" in shown.markdown and "planner" in shown.markdown


async def test_the_teams_switch(project):
    assert "teams" not in (await project.turn([])).sent
    assert "spawn_team" in (await project.turn([call("load_tools", name="teams")], teams=True)).requests[1].prompt


async def test_an_untrusted_file_cannot_load_a_model(project):
    project.write(".claude/agents/helper.md", agent_file(model="local:model.gguf"))
    ran = await project.turn([task("helper"), Reply("the-answer")])
    assert ran.results == ["the-answer"] and any("not trusted" in notice.text for notice in ran.of(Notice))


async def test_loading_on_demand_does_not_widen_a_tool_list(project):
    project.write(".claude/agents/critic.md", CRITIC)
    lines = [
        task("critic"),
        call("load_tools", name="jobs"),
        call("use_tool", name="stop_job", arguments='{"job":1}'),
    ]
    ran = await project.turn(lines)
    assert "stop_job" not in [event.tool for event in ran.of(ToolStarted)] and len(ran.requests) == 5


@pytest.mark.parametrize(("signal", "told"), [(SIGINT, "was cancelled"), (SIGKILL, "was interrupted")])
def test_background_work_that_dies_with_the_command_is_named_on_resume(project, signal, told):
    def script(request):
        if "You are a subagent" in request.prompt:
            return Reply("slow " * 999, delta_chars=1, delta_pause=0.1)
        return Reply("Waiting.") if request.tool_results else task(mode="async")

    with project.serving(script) as server, Popen([DEEP, "run", "-m", MODEL, "Go."], stdin=DEVNULL) as command:
        eventually(lambda: len(server.requests) == 3)
        command.send_signal(signal)
    ran = asyncio.run(project.turn([], resume=Log.of_user().conversations()[0].id))
    assert f"general-purpose#1 {told}" in ran.requests[0].prompt


async def test_an_untrusted_file_cannot_choose_another_provider(project):
    project.write(".claude/agents/helper.md", agent_file(model="groq:some-model"))
    ran = await project.turn([task("helper"), Reply("the-answer")])
    assert ran.results == ["the-answer"] and any("not trusted" in notice.text for notice in ran.of(Notice))


@pytest.mark.parametrize("change", ["model", "agents", "output-styles"])
def test_trust_lapses_when_a_file_comes_to_load_a_model_or_lead_outside(project, home, change):
    project.write(".deep/config.toml", "verify = 'true'")
    project.deep("trust", "--yes")
    project.write(".claude/agents/helper.md", agent_file(model="haiku"))
    assert load_config(project.root, {}).trusted
    if change == "model":
        project.write(".claude/agents/helper.md", agent_file(model="local:owner/repo"))
    else:
        (project.root / ".claude" / change).mkdir(exist_ok=True)
        (project.root / ".claude" / change / "far.md").symlink_to(home / "diary")
    assert not load_config(project.root, {}).trusted


async def test_a_problem_in_a_file_is_told_once(project):
    project.write(".claude/agents/torn.md", "No front matter.")
    project.write(".claude/agents/guarded.md", agent_file(hooks="{PreToolUse: []}"))
    async with project.session() as (session, ran):
        await session.reconfigure(style="formal")
    assert [sum(word in notice.text for notice in ran.of(Notice)) for word in ("torn.md", "own hooks")] == [1, 1]


async def test_a_subagent_starts_with_its_skills(project):
    project.write(".claude/skills/api/SKILL.md", "---\ndescription: x\n---\nthe-way, in ${CLAUDE_SKILL_DIR}")
    project.write(".claude/skills/mine/SKILL.md", "---\ndisable-model-invocation: true\n---\nthe-hidden")
    project.write(".claude/agents/helper.md", agent_file(skills="[API, mine]"))
    async with project.session([task("helper")]) as (session, ran):
        await session.reconfigure(style="formal")
        await session.send("Go.")
    assert ran.requests[1].prompt.count(f"the-way, in {project.root}/.claude/skills/api") == 1
    assert "the-way" not in ran.requests[0].prompt and "the-hidden" not in ran.sent
    assert "the skill mine" in ran.of(Notice)[0].text


async def test_a_subagent_loads_task_control_as_its_parent_does(project):
    ran = await project.turn(
        [task(), call("load_tools", name="tasks"), call("use_tool", name="check_tasks", arguments="{}")]
    )
    before, after = ran.requests[1], ran.requests[3]
    assert "started no subagent" in after.tool_results[1] and after.prompt.startswith(before.prompt)
    assert "load_capability" not in before.tools


async def test_steering_wakes_an_agent_that_waits_for_a_subagent(project):
    def script(request):
        if "You are a subagent" in request.prompt:
            return Reply("slow " * 9999, delta_chars=1, delta_pause=0.1)
        if "Drop it." in request.prompt and len(request.tool_results) == 1:
            return call("cancel_task", name="general-purpose#1")
        return Reply("Waiting.") if request.tool_results else task(mode="async")

    async with project.session(script) as (session, ran):
        sending = asyncio.create_task(session.send("Go."))
        await asyncio.to_thread(eventually, lambda: len(ran.requests) == 3)
        session.steer("Drop it.")
        result = await asyncio.wait_for(sending, 60)
    assert not result.is_error and "was cancelled" in ran.results[1] and len(ran.requests) == 5
