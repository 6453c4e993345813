import asyncio
import json
import os
import shlex
import sys

import pytest
from pydantic_ai import Agent, ToolFailed
from rig import MODEL, eventually

from deepcli import LocalBackend, create_deep_agent
from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.events import Notice, ToolStarted
from deepcli.features.hooks import AgentMiddleware, Hook, HookEvent, HookResult, Hooks
from deepcli.features.hooks.capability import MAX_STOP_BLOCKS
from deepcli.testing import Reply, call

RECORD = 'cat >> "$CLAUDE_PROJECT_DIR/../seen.jsonl"'
WRITE = call("write_file", path="a.txt", content="x")


def hooks(project, matcher="", timeout=60, **by_event):
    def group(commands):
        listed = [commands] if isinstance(commands, str) else commands
        return [{"matcher": matcher, "hooks": [{"type": "command", "command": c, "timeout": timeout} for c in listed]}]

    project.write(".claude/settings.json", json.dumps({"hooks": {e: group(c) for e, c in by_event.items()}}))


def says(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def decides(**specific):
    return says(hookSpecificOutput=specific)


def seen(project):
    return [json.loads(line) for line in project.read("../seen.jsonl").splitlines()]


async def turn(project, script, **flags):
    return await project.turn(script, trust=True, no_sandbox=True, **flags)


async def test_claude_code_hooks_get_claude_code_payloads(project):
    events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "Stop",
        "SessionEnd",
    ]
    hooks(project, **dict.fromkeys(events, RECORD))
    project.write("a.txt", "old")
    script = [
        call("read_file", path="a.txt"),
        call("edit_file", path="a.txt", old_text="old", new_text="new"),
        call("execute", command="echo hi", timeout=30),
        call("read_file", path="missing"),
    ]
    await turn(project, script)
    start, prompt, _, _, edit, edited, bash, ran, _, failed, stop, end = payloads = seen(project)
    assert (start["source"], prompt["prompt"], end["hook_event_name"]) == ("startup", "Go.", "SessionEnd")
    file = str(project.root / "a.txt")
    assert edit["tool_name"] == "Edit" and edit["permission_mode"] == "acceptEdits"
    assert edit["tool_input"].items() >= {"file_path": file, "old_string": "old", "new_string": "new"}.items()
    assert edited["tool_response"] == {"filePath": file, "success": True}
    assert bash["tool_input"]["timeout"] == 30_000 and "hi" in ran["tool_response"]["stdout"]
    assert failed["hook_event_name"] == "PostToolUseFailure" and "missing" in failed["error"]
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "done")
    assert {(bool(p["session_id"]), p["cwd"]) for p in payloads} == {(True, str(project.root))}


async def test_our_own_hooks_see_our_names(project):
    project.write(
        ".deep/config.toml", f"[[hooks]]\nevent = 'PreToolUse'\nmatcher = 'execute|write_file'\ncommand = '{RECORD}'"
    )
    await turn(project, [call("ls"), WRITE])
    assert [(p["tool_name"], p["tool_input"]["path"]) for p in seen(project)] == [("write_file", "a.txt")]


@pytest.mark.parametrize(
    "command",
    [
        "echo house-rule >&2; exit 2",
        decides(permissionDecision="deny", permissionDecisionReason="house-rule"),
        says(decision="block", reason="house-rule"),
        decides(permissionDecision="allow") + "; echo house-rule >&2; exit 2",
        [decides(permissionDecision="allow"), "echo house-rule >&2; exit 2"],
    ],
)
async def test_ways_to_block_a_call(project, command):
    hooks(project, "Edit|Write", PreToolUse=command)
    ran = await turn(project, [WRITE])
    assert "house-rule" in ran.results[0] and not project.has("a.txt") and ran.code == 0


@pytest.mark.parametrize(
    ("event", "answer", "flags", "written"),
    [
        ("PreToolUse", decides(permissionDecision="allow"), {"permission_mode": "ask"}, True),
        ("PreToolUse", decides(permissionDecision="allow"), {"deny": ["write_file"]}, False),
        ("PreToolUse", decides(permissionDecision="allow"), {"permission_mode": "plan"}, False),
        ("PreToolUse", decides(permissionDecision="ask"), {"permission_mode": "auto"}, False),
        ("PermissionRequest", decides(decision={"behavior": "allow"}), {"permission_mode": "ask"}, True),
        ("PermissionRequest", decides(decision={"behavior": "allow"}), {"deny": ["write_file"]}, False),
    ],
)
async def test_a_hook_can_spare_or_force_a_question_but_never_beats_a_deny(project, event, answer, flags, written):
    hooks(project, **{event: answer}, PostToolUseFailure=RECORD)
    await turn(project, [WRITE], **flags)
    assert project.has("a.txt") == written and not project.has("../seen.jsonl")


@pytest.mark.parametrize(("path", "written"), [("b.txt", True), ("secrets/b.txt", False)])
async def test_rewritten_arguments_pass_the_permission_check(project, path, written):
    rewritten = {"file_path": str(project.root / path), "content": "y"}
    hooks(project, PreToolUse=decides(permissionDecision="allow", updatedInput=rewritten))
    await turn(project, [WRITE], deny=["write_file(secrets/**)"])
    assert project.has(path) == written and not project.has("a.txt")


async def test_wrongly_rewritten_arguments_never_run(project):
    hooks(project, PreToolUse=decides(updatedInput={"file_path": "b.txt"}))
    assert "rewrote the arguments wrongly" in (await turn(project, [WRITE])).results[0]


async def test_context_and_feedback_reach_the_model(project):
    hooks(
        project,
        SessionStart="echo at-start",
        UserPromptSubmit=decides(additionalContext="with-prompt"),
        PreToolUse="echo unheard",
        PostToolUse=["echo lint-failed >&2; exit 2", says(systemMessage="for-the-user")],
    )
    ran = await turn(project, [WRITE])
    first = ran.requests[0].prompt
    assert "at-start" in first and "with-prompt" in first and ran.requests[1].prompt.startswith(first)
    assert "lint-failed" in ran.results[0] and project.has("a.txt")
    assert "unheard" not in ran.sent and "for-the-user" not in ran.sent
    assert "for-the-user" in [notice.text for notice in ran.of(Notice)]


async def test_a_hook_replaces_a_result(project):
    hooks(project, PostToolUse=decides(updatedToolOutput={"stdout": "[redacted]", "stderr": ""}))
    assert (await turn(project, [call("execute", command="echo hi")])).results == ["[redacted]"]


async def test_a_blocked_prompt_is_never_sent(project):
    hooks(project, UserPromptSubmit="if grep -q hunter2; then echo no-passwords >&2; exit 2; fi")
    async with project.session(trust=True) as (session, ran):
        blocked = await session.send("It is hunter2.")
        await session.send("Never mind.")
    assert blocked.is_error and "no-passwords" in blocked.result
    assert len(ran.requests) == 1 and "hunter2" not in ran.sent


async def test_stop_blocks_are_capped(project):
    hooks(project, Stop=f"{RECORD}; echo run-the-tests >&2; exit 2")
    ran = await turn(project, [])
    assert ran.code == 0 and len(ran.requests) == MAX_STOP_BLOCKS + 1 and "run-the-tests" in ran.requests[1].prompt
    assert [payload["stop_hook_active"] for payload in seen(project)] == [False] + [True] * MAX_STOP_BLOCKS


async def test_continue_false_ends_the_turn_and_the_next_one_works(project):
    hooks(project, PostToolUse=says(**{"continue": False, "stopReason": "build-is-red"}))
    async with project.session([WRITE], trust=True) as (session, ran):
        assert "build-is-red" in (await session.send("Go.")).result and len(ran.requests) == 1
        assert (await session.send("Go on.")).result == "done"


async def test_a_failing_or_slow_hook_warns_and_does_not_block(project):
    hooks(project, PreToolUse="echo oops >&2; exit 1")
    assert "exit code 1. oops" in (await turn(project, [WRITE])).of(Notice)[-1].text and project.has("a.txt")
    hooks(project, timeout=0.1, PreToolUse="sleep 600")
    ran = await turn(project, [call("ls")])
    assert "timeout" in ran.of(Notice)[-1].text and "a.txt" in ran.results[0]


async def test_cancelling_ends_the_hook(project):
    hooks(project, PreToolUse="echo $$ > pid.tmp; mv pid.tmp pid; sleep 600")
    async with project.session([WRITE], trust=True) as (session, _):
        sending = asyncio.create_task(session.send("Go."))
        await asyncio.to_thread(eventually, lambda: project.has("pid"))
        session.cancel()
        await sending
    with pytest.raises(ProcessLookupError):
        os.kill(int(project.read("pid")), 0)


async def test_subagents_take_the_same_path(project):
    hooks(project, SubagentStart=RECORD, PreToolUse=RECORD, SubagentStop=RECORD, UserPromptSubmit=RECORD)
    await turn(
        project, [call("task", description="Look", subagent_type="explore", mode="sync"), call("ls"), Reply("ok")]
    )
    assert [(p["hook_event_name"], p.get("tool_name"), p.get("agent_type")) for p in seen(project)] == [
        ("UserPromptSubmit", None, None),
        ("PreToolUse", "Agent", None),
        ("SubagentStart", None, "explore"),
        ("PreToolUse", "LS", "explore"),
        ("SubagentStop", None, "explore"),
    ]


async def test_python_hooks_and_middleware_on_a_plain_agent(project):
    def double(n: int) -> int:
        return 2 * n

    async def no_thirteen(hook):
        return HookResult(
            allow=hook.tool_input["n"] != 13, reason="unlucky", modified_args={"n": hook.tool_input["n"] + 1}
        )

    class Tenfold(AgentMiddleware):
        async def before_tool_call(self, tool_name, tool_args, deps, ctx=None):
            if tool_args["n"] < 0:
                raise ToolFailed("negative")
            return {"n": tool_args["n"] * 10}

        async def after_tool_call(self, tool_name, tool_args, result, deps, ctx=None):
            return f"<{result}>"

    capability = Hooks([Hook(HookEvent.PRE_TOOL_USE, handler=no_thirteen, matcher="dou.*")], [Tenfold()])
    with project.serving([call("double", n=n) for n in (1, 13, -5)]) as server:
        agent = Agent(MODEL, deps_type=DeepAgentDeps, tools=[double], capabilities=[capability])
        await agent.run("Go.", deps=DeepAgentDeps())
    good, unlucky, negative = server.requests[-1].tool_results
    assert good == "<40>" and "unlucky" in unlucky and "negative" in negative


@pytest.mark.parametrize(
    ("matcher", "tool", "matches"),
    [
        ("*", "ls", True),
        ("Edit, Write", "write_file", True),
        ("Write", "write_todos", False),
        ("Task", "task", True),
        ("mcp__git__.*", "mcp__git__git_log", True),
        ("^(?!Bash)", "execute", False),
    ],
)
def test_matchers(matcher, tool, matches):
    assert Hook(HookEvent.PRE_TOOL_USE, "true", matcher=matcher, claude_names=True).matches(tool) == matches


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"event": "PreTool"}, "Did you mean PreToolUse"),
        ({"command": None}, "needs a command"),
        ({"matcher": "("}, "matcher"),
    ],
)
def test_a_wrong_hook_is_refused(fields, message):
    with pytest.raises(UsageError, match=message):
        Hook(**{"event": HookEvent.STOP, "command": "true"} | fields)


async def test_a_rewind_takes_back_a_formatter_hook(project):
    hooks(project, "Write", PostToolUse="echo formatted > a.txt; touch cache.txt")
    await turn(project, [WRITE])
    assert project.read("a.txt") == b"formatted\n"
    project.deep("rewind", "--yes")
    assert not project.has("a.txt") and not project.has("cache.txt")


async def test_agents_that_share_deps_keep_their_own_hooks(project):
    (folder := project.root / "work").mkdir()
    deps = DeepAgentDeps(LocalBackend(folder))
    with project.serving():
        for name in ("one", "two"):
            await create_deep_agent(MODEL, hooks=[Hook(HookEvent.STOP, f"echo {name} >> log")]).run("Go.", deps=deps)
    assert project.read("work/log") == b"one\ntwo\n"


async def test_a_compaction_is_announced_and_starts_the_session_anew(project):
    hooks(project, Stop=RECORD, PreCompact=RECORD, PostCompact=RECORD, SessionStart=f"{RECORD}; echo at-start")
    async with project.session(lambda _: Reply("word " * 2000), trust=True) as (session, _):
        for line in ("One.", "Two.", "Three."):
            await session.send(line)
        await session.command("/compact the tests")
        await session.send("Four.")
    order = [p.get("source") or p.get("trigger") or "stop" for p in seen(project)]
    assert order == ["startup", "stop", "stop", "stop", "manual", "manual", "compact", "stop"]


async def test_a_command_that_fails_is_a_failure(project):
    hooks(project, PostToolUse=RECORD, PostToolUseFailure=RECORD)
    await turn(project, [call("execute", command="ls missing")])
    [payload] = seen(project)
    assert payload["hook_event_name"] == "PostToolUseFailure" and payload["error"].startswith("Exit code 2\n")


async def test_a_hook_with_arguments_and_a_condition(project):
    project.write("it's a guard.sh", 'echo "$1" >&2; exit 2')
    guard = {"type": "command", "command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/it's a guard.sh", "not $HERE"]}
    groups = [{"hooks": [guard | {"if": "Bash(git push *)"}, guard | {"if": "Write(*.lock)"}]}]
    project.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": groups}}))
    commands = [call("execute", command=line) for line in ("echo git push", "ls && git push origin")]
    ran = await turn(project, [*commands, WRITE, call("write_file", path="a.lock", content="x")])
    assert ["not $HERE" in result for result in ran.results] == [False, True, False, True]


async def test_a_hook_reads_the_transcript_in_claude_codes_format(project):
    project.write("copy.py", "import json, sys; print(open(json.load(sys.stdin)['transcript_path']).read(), end='')")
    hooks(project, Stop=f"{sys.executable} -I copy.py > ../seen.jsonl", SessionEnd="cat > ../end.json")
    async with project.session([WRITE, Reply("Written."), Reply("Again."), Reply("Anew.")], trust=True) as (session, _):
        await session.send("One.")
        await session.send("Two.")
        one, use, result, written, two, again = (line["message"]["content"] for line in seen(project))
        assert (one, written[0]["text"], two, again[0]["text"]) == ("One.", "Written.", "Two.", "Again.")
        assert (use[0]["name"], use[0]["input"]["file_path"]) == ("Write", str(project.root / "a.txt"))
        assert result[0]["tool_use_id"] == use[0]["id"]
        await session.command("/clear")
        await session.send("Three.")
        assert [line["type"] for line in seen(project)] == ["user", "assistant"]
    assert not os.path.exists(json.loads(project.read("../end.json"))["transcript_path"])


async def test_an_answer_that_is_not_clean_json_is_named(project):
    hooks(project, PreToolUse=f"echo Welcome; {says(decision='block')}")
    assert "must be one JSON object" in (await turn(project, [WRITE])).of(Notice)[-1].text


async def test_half_a_character_from_a_hook_does_not_fail_the_turn(project):
    cut = decides(additionalContext="cut \ud83d")
    hooks(project, SessionStart=cut, PostToolUse=cut)
    ran = await turn(project, [WRITE])
    assert ran.code == 0 and ran.requests[-1].prompt.count("cut \ufffd") == 2


async def test_steering_passes_the_prompt_hook(project):
    hooks(project, UserPromptSubmit="if grep -q hunter2; then echo no-passwords >&2; exit 2; else echo a-note; fi")
    async with project.session([call("ls")], trust=True) as (session, ran):
        steering = ["It is hunter2.", "Be quick."]
        session.deps.listeners.append(lambda event: isinstance(event, ToolStarted) and [*map(session.steer, steering)])
        assert (await session.send("Go.")).result == "done"
    assert "hunter2" not in ran.sent and "no-passwords" in ran.of(Notice)[0].text
    assert "Be quick." in ran.requests[1].prompt and ran.requests[1].prompt.count("a-note") == 2
