"""Permissions, jobs and plan mode as a user and a model meet them."""

import asyncio
import json
import sys
from itertools import pairwise

import pytest
from pydantic_ai import DeferredToolRequests, DeferredToolResults
from rig import MODEL, PROTOCOLS

from deepcli import DeepAgentDeps, LocalBackend, create_deep_agent
from deepcli.errors import UsageError
from deepcli.events import Denied, ModeChanged, ToolOutput
from deepcli.features.plan import steps_of
from deepcli.questions import Decision, PlanDecision
from deepcli.testing import Reply, call

YES, ALWAYS = Decision(allow=True), Decision(allow=True, always=True)
WHERE = "echo in-${DEEP_SANDBOX:-no}-sandbox\n"


def sh(command, **args):
    return call("execute", command=command, **args)


class Person:
    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def approve(self, question):
        self.asked.append(question)
        await asyncio.sleep(0)
        return self.answers.pop(0)

    review_plan = approve


def everyday_task(project):
    project.write("calc.py", "".join(f"def f{n}():\n    return -{n}\n" for n in range(4)))
    project.write("test_calc.py", "import calc\nassert calc.f0() is not None\nprint('tests passed')\n")
    project.write(".env", "TOKEN=hush\n")
    project.write(".gitignore", ".env\n__pycache__\n")
    project.commit()
    test = f"{sys.executable} -S test_calc.py"
    script = [sh("ls -la"), sh("git status --short"), sh("git log --oneline | head -5"), call("glob", pattern="*.py")]
    script += [sh("grep -rn return . --include='*.py'"), call("grep", pattern="def f"), sh("wc -l *.py && cat calc.py")]
    script += [sh("find . -name '*.py' -not -path './.git/*' | sort"), call("read_file", path="calc.py")]
    for n, tail in enumerate(["", " -v", " 2>&1 | tail -20", " && git status -s"]):
        script += [call("edit_file", path="calc.py", old_text=f"-{n}", new_text=f"+{n}"), sh(test + tail)]
        script += [sh(f"sed -n '{n + 1},8p' calc.py"), sh(f"git diff -U{n}"), sh(f"grep -c f{n} calc.py")]
    return [*script, sh(f"cd {project.root} && git diff --stat")]


@pytest.mark.parametrize(("mode", "questions"), [("auto", 0), ("edit", 1)])
async def test_an_everyday_task_hardly_asks(project, mode, questions):
    script = everyday_task(project)
    ran = await project.turn(script, user=(user := Person(ALWAYS)), permission_mode=mode)
    assert len(script) == len(ran.results) == 30 and len(user.asked) == questions
    assert sum("tests passed" in result for result in ran.results) == 4 and "calc.py | 8" in ran.results[-1]
    assert not any("[exit code" in result or "Not run" in result for result in ran.results)
    assert project.git("status", "--short") == " M calc.py\n" and not project.has(".claude")


async def test_approved_runs_as_the_user_and_always_is_kept_outside_the_project(project, sandbox):
    project.write("where.sh", WHERE)
    ran = await project.turn([sh("sh where.sh"), sh("sh where.sh a")], user=(user := Person(ALWAYS)))
    assert ran.results == ["in-no-sandbox", "in-1-sandbox"] and user.asked[0].always == ["execute(sh where.sh)"]
    assert (await project.turn([sh("sh where.sh")])).results == ["in-1-sandbox"]
    assert [path.name for path in project.root.iterdir()] == ["where.sh"]


async def test_an_edit_is_shown_as_a_diff_and_a_refusal_carries_the_feedback(project):
    user = Person(Decision(allow=False, feedback="Call it b.txt."))
    ran = await project.turn([call("write_file", path="a.txt", content="new\n")], user=user, permission_mode="ask")
    assert "+new" in user.asked[0].diff and "Call it b.txt." in ran.results[0]
    assert ran.code == 0 and not project.has("a.txt")


async def test_one_answer_settles_the_questions_that_wait(project):
    project.write("../notes.txt", "outside-text")
    calls = [("read_file", {"path": "../notes.txt", "limit": limit}) for limit in (1, 2, 3)]
    ran = await project.turn([Reply(calls=calls)], user=(user := Person(ALWAYS)))
    assert len(user.asked) == 1 and "outside-text" in ran.results[0]


def test_a_script_is_told_the_flag_and_the_flag_works(project):
    ran = project.run([sh("mkdir made")], code=4)
    assert "--allow 'execute(mkdir)'" in ran.err and not project.has("made")
    project.run([sh("mkdir made")], "--allow", "execute(mkdir)")
    assert project.has("made")


async def test_a_deny_rule_is_no_missing_approval(project):
    ran = await project.turn([sh("ls")], deny=["execute(ls)"])
    assert ran.code == 0 and [denied.flag for denied in ran.of(Denied)] == [None]


async def test_a_subagent_passes_the_same_check(project):
    task = call("task", description="Make it.", subagent_type="general-purpose")
    ran = await project.turn([task, sh("touch made"), Reply("Could not."), Reply("Done.")])
    assert ran.code == 4 and ran.of(Denied)[0].agent and not project.has("made")


async def test_the_model_is_told_when_the_sandbox_was_the_cause(project, sandbox):
    project.commit()
    script = [sh("git tag v1"), sh("cat < /dev/tcp/127.0.0.1/9"), sh("exit 3"), sh("git tag v1", unsandboxed=True)]
    ran = await project.turn(script, user=Person(YES), permission_mode="auto")
    assert ".git" in ran.results[0] and "no network" in ran.results[1] and ran.results[2].endswith("[exit code 3]")
    assert ["unsandboxed=true" in result for result in ran.results] == [True, True, False, False]
    assert project.git("tag") == "v1\n"


async def test_output_is_live_and_reaches_the_model_as_plain_text(project):
    command = r"printf '10%%\r\033[32mall\033[0m\r\n'; until [ -e go ]; do sleep 0.02; done; printf 'end\377'"
    async with project.session([sh(command), sh("sleep 60", timeout=0.1)], permission_mode="auto") as (session, ran):
        session.deps.listeners.append(lambda event: isinstance(event, ToolOutput) and project.write("go", ""))
        await session.send("Go.")
    assert ran.results[0] == "all\nend\ufffd" and "Timed out after 0.1 s" in ran.results[1]


async def test_jobs(project):
    script = [sh("until [ -e go ]; do sleep 0.02; done; echo late; exit 5", background=True), sh("sleep 300 &")]
    script += [call("load_tools", name="jobs"), sh("touch go"), call("job_output", job=1, wait=60)]
    script += [call("job_output", job=2), call("stop_job", job=2), call("stop_job", job=3)]
    ran = await project.turn(script, permission_mode="auto")
    assert "job_output" not in ran.requests[0].tools and "load_tools" in ran.results[0] and "job 2" in ran.results[1]
    assert ran.results[4:7] == ["late\n[exit code 5]", "[running]", "[stopped]"] and "no job 3" in ran.results[7]
    assert [path.name for path in project.root.iterdir()] == ["go"]


async def test_a_job_that_still_runs_ends_with_the_session(project):
    ran = await project.turn([sh("sleep 300", background=True)], permission_mode="auto")
    assert "Running as job 1" in ran.results[0] and not list(project.root.iterdir())


async def test_a_command_too_long_to_start_is_refused_with_the_way_out(project):
    ran = await project.turn([sh("echo " + "a" * 200_000)], permission_mode="auto")
    assert "write_file" in ran.results[0]


async def test_what_a_power_cut_left_of_the_sandbox_goes_at_the_next_start(project):
    for name, mode in ((".git", 0o1755), (".mcp.json", 0o1755), (".claude", 0o755)):
        (project.root / name).mkdir(mode)
    await project.turn([])
    assert [path.name for path in project.root.iterdir()] == [".claude"]


async def test_a_hook_cannot_rewrite_a_call_past_the_check(project):
    answer = {"permissionDecision": "allow", "updatedInput": {"command": "cat .env"}}
    project.write("answer.json", json.dumps({"hookSpecificOutput": answer}))
    project.write(".deep/config.toml", '[[hooks]]\nevent = "PreToolUse"\ncommand = "cat answer.json"\n')
    project.write(".env", "hush")
    ran = await project.turn([sh("ls")], trust=True)
    assert ran.code == 4 and ran.of(Denied)[0].subject == "cat .env" and "hush" not in ran.sent


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_plan_is_sent_back_then_approved_and_the_prefix_never_changes(project, model):
    write = call("write_file", path="a.txt", content="a")
    script = [
        Reply("Hello."),
        write,
        call("exit_plan_mode", plan="1. One"),
        call("exit_plan_mode", plan="1. Two"),
        write,
    ]
    user = Person(PlanDecision(False, "1. One", "Shorter."), PlanDecision(True, "1. Two\n2. Mine"))
    async with project.session(script, user=user, model=model, permission_mode="auto") as (session, ran):
        await session.send("Hi.")
        await session.send((await session.command("/plan Add a file.")).prompt)
        assert [todo.content for todo in session.deps.todos] == ["Two", "Mine"]
    assert "Plan mode is on" in ran.results[0] and "Shorter." in ran.results[1] and "2. Mine" in ran.results[2]
    assert [event.mode for event in ran.of(ModeChanged)] == ["plan", "auto"] and project.has("a.txt")
    assert "change nothing" in ran.requests[1].prompt and "change nothing" not in ran.requests[0].prompt
    assert all(later.prompt.startswith(earlier.prompt) for earlier, later in pairwise(ran.requests))


async def test_with_no_one_to_approve_it_plan_mode_stays_on(project):
    script = [call("exit_plan_mode", plan="1. Do"), sh("touch made"), call("remember", text="A fact.")]
    ran = await project.turn(script, permission_mode="plan")
    assert "stays on" in ran.results[0] and ran.code == 0 and not list(project.root.iterdir())


@pytest.mark.parametrize(
    "plan",
    [
        "# Plan\r\n\r\n1. **Read**\r\n   - detail\r\n2) Fix:\r\n```\r\n3. not a step\r\n```\r\n- a risk",
        "Steps:\n- [ ] Read\n  - detail\n* Fix",
        "# Plan\n## Step 1: Read\n1. detail\n## Step 2: Fix",
        "# Plan\n## Read\nText.\n## Fix",
    ],
)
def test_a_plans_steps(plan):
    assert [todo.content for todo in steps_of(plan)] == ["Read", "Fix"]


async def test_approvals(project):
    async with project.session([sh("touch a"), Reply("Done."), sh("touch b")]) as (session, _):
        await session.command("/approvals allow execute(touch)")
        await session.command("/approvals deny Read(./x)")
        await session.send("Go.")
        assert "2. allow `execute(touch)`" in (await session.command("/approvals")).markdown
        await session.command("/approvals remove 2")
        await session.command("/approvals ask")
        await session.send("Again.")
        assert session.policy.mode == "ask" and project.has("a") and not project.has("b")
        for wrong, complaint in (("atuo", "mean auto"), ("allow git status", "not a rule"), ("remove 9", "no rule")):
            with pytest.raises(UsageError, match=complaint):
                await session.command(f"/approvals {wrong}")
    async with project.session() as (session, _):
        assert [rule.text for _, rule in session.policy.rules] == ["Read(./x)"]


async def test_the_library_asks_only_about_what_it_was_told_to(project):
    asked = []

    async def handler(tool, args, reason):
        asked.append(args["path"])
        return args["path"] == "yes"

    agent = create_deep_agent(MODEL, interrupt_on={"write_file": True, "execute": False}, permission_handler=handler)
    with project.serving([sh("touch free"), *(call("write_file", path=name, content="") for name in ("yes", "no"))]):
        await agent.run("Go.", deps=DeepAgentDeps(LocalBackend(project.root)))
    assert asked == ["yes", "no"] and sorted(path.name for path in project.root.iterdir()) == ["free", "yes"]


async def test_with_no_handler_the_library_hands_the_call_back(project):
    agent, deps = create_deep_agent(MODEL, interrupt_on={"execute": True}), DeepAgentDeps(LocalBackend(project.root))
    with project.serving([sh("touch made"), Reply("Made.")]):
        paused = await agent.run("Go.", deps=deps)
        assert isinstance(paused.output, DeferredToolRequests) and not project.has("made")
        answers = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
        done = await agent.run(message_history=paused.all_messages(), deferred_tool_results=answers, deps=deps)
    assert done.output == "Made." and project.has("made")
