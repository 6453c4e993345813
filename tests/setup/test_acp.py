"""`deep acp`, as a process, driven by the protocol's official client."""

import asyncio
import base64
import io
import os
from contextlib import asynccontextmanager

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process
from PIL import Image
from rig import DEEP, MODEL, eventually

from deepcli.testing import Reply, call


class Editor:
    def __init__(self):
        self.updates, self.questions, self.answers = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        kind = self.answers.pop(0)
        if kind == "cancel":
            await self.agent.cancel(session_id=session_id)
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        picked = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=picked))

    async def prompt(self, session_id, text, *blocks):
        self.updates.clear()
        blocks = [schema.TextContentBlock(type="text", text=text), *blocks]
        return (await self.agent.prompt(session_id=session_id, prompt=blocks)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


@asynccontextmanager
async def connected(*arguments):
    editor = Editor()
    async with spawn_agent_process(editor, DEEP, "acp", *arguments, env=os.environ, cwd="/") as started:
        editor.agent, editor.process = started
        editor.greeting = await editor.agent.initialize(protocol_version=PROTOCOL_VERSION)
        yield editor


async def start(editor, project):
    return (await editor.agent.new_session(cwd=str(project.root), mcp_servers=[])).session_id


async def test_a_turn_streams_calls_diffs_plans_and_approvals_and_can_be_loaded_again(project):
    project.write("a.py", "x = 1\n")
    script = [
        call("write_todos", todos=[{"content": "Fix", "status": "in_progress", "active_form": "Fixing"}]),
        call("read_file", path="a.py"),
        call("edit_file", path="a.py", old_text="1", new_text="2"),
        call("execute", command="touch refused"),
        call("execute", command="touch made"),
        Reply("All \x1b[31mdone here.", delta_chars=9),
    ]
    with project.serving(script) as model:
        async with connected("--model", MODEL) as editor:
            id = await start(editor, project)
            editor.answers = ["reject_once", "allow_always"]
            assert await editor.prompt(id, "Fix a.py") == "end_turn"
        assert editor.said().endswith("All done here.") and len(editor.of("agent_message_chunk")) > 1
        assert [(entry.content, entry.status) for entry in editor.of("plan")[0].entries] == [("Fix", "in_progress")]
        calls = editor.of("tool_call")[-4:]
        assert [call.kind for call in calls] == ["read", "edit", "execute", "execute"]
        ends = {update.tool_call_id: update for update in editor.of("tool_call_update")}
        assert [ends[call.tool_call_id].status for call in calls] == ["completed", "completed", "failed", "completed"]
        (diff,) = ends[calls[1].tool_call_id].content
        assert (diff.path, diff.old_text, diff.new_text) == (str(project.root / "a.py"), "x = 1\n", "x = 2\n")
        assert [question.tool_call_id for question in editor.questions] == [call.tool_call_id for call in calls[2:]]
        assert project.has("made") and not project.has("refused") and editor.of("usage_update")[-1].cost.amount > 0
        assert "touch" in project.deep("config", "get", "permissions.allow").out

        async with connected("--model", MODEL) as editor:
            assert [info.session_id for info in (await editor.agent.list_sessions(cwd=str(project.root))).sessions] == [
                id
            ]
            await editor.agent.load_session(cwd=str(project.root), session_id=id, mcp_servers=[])
            assert editor.said("user_message_chunk") == "Fix a.py" and editor.said().endswith("All done here.")
            assert len(editor.of("tool_call")) == 5
            assert await editor.prompt(id, "And now?") == "end_turn" and "Fix a.py" in model.requests[-1].prompt
            await editor.agent.close_session(session_id=id)

            variable = schema.EnvVariable(name="MARK", value="started")
            arguments = ["-c", f"printenv MARK > {project.root.parent}/mark"]
            server = schema.McpServerStdio(name="theirs", command="sh", args=arguments, env=[variable])
            await editor.agent.resume_session(cwd=str(project.root), session_id=id, mcp_servers=[server])
            await asyncio.to_thread(
                eventually, lambda: project.has("../mark") and project.read("../mark") == b"started\n"
            )
            editor.answers = ["allow_once"]
            await editor.prompt(id, "/rewind 1")
            assert "a.py" in editor.questions[-1].content[0].content.text and project.read("a.py") == b"x = 1\n"


async def test_cancel_errors_modes_commands_and_attachments(project):
    project.write(".deep/commands/fix.md", "Mend ticket $ARGUMENTS.")
    script = []
    with project.serving(lambda _: script.pop(0) if script else Reply("done")) as model:
        async with connected("--model", MODEL) as editor:
            id = await start(editor, project)
            (offer,) = await asyncio.to_thread(eventually, lambda: editor.of("available_commands_update"))
            names = {command.name for command in offer.available_commands}
            assert {"fix", "rewind", "cost"} <= names and "exit" not in names

            script.append(Reply("slow " * 2000, delta_chars=5, delta_pause=0.05))
            turn = asyncio.create_task(editor.prompt(id, "Talk."))
            await asyncio.to_thread(eventually, lambda: "slow" in editor.said())
            await editor.agent.cancel(session_id=id)
            assert await turn == "cancelled"

            script.append(call("execute", command="touch made"))
            editor.answers = ["cancel"]
            assert await editor.prompt(id, "Run.") == "cancelled" and not project.has("made")
            assert editor.of("tool_call_update")[-1].status == "failed"

            script.append(Reply(status=401, error="Incorrect API key"))
            with pytest.raises(RequestError, match="Incorrect API key"):
                await editor.prompt(id, "Fail.")
            with pytest.raises(RequestError, match="/cost"):
                await editor.prompt(id, "/cots")
            with pytest.raises(RequestError, match="empty"):
                await editor.prompt(id, " ")
            with pytest.raises(RequestError, match="absolute"):
                await editor.agent.new_session(cwd="tmp", mcp_servers=[])
            with pytest.raises(RequestError):
                await editor.prompt("no-such-session", "Hi.")
            with pytest.raises(RequestError, match="plan, ask"):
                await editor.agent.set_session_mode(session_id=id, mode_id="wild")

            await editor.prompt(id, "/fix 42")
            assert "Mend ticket 42." in model.requests[-1].prompt

            await editor.agent.set_session_mode(session_id=id, mode_id="plan")
            script += [call("write_file", path="early", content=""), call("exit_plan_mode", plan="1. Write it")]
            script.append(call("write_file", path="late", content=""))
            editor.answers = ["allow_once"]
            await editor.prompt(id, "Plan.")
            assert "1. Write it" in editor.questions[-1].content[0].content.text
            assert editor.of("current_mode_update")[-1].current_mode_id == "edit"
            assert project.has("late") and not project.has("early")

            Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")
            await editor.prompt(
                id,
                "Look.",
                schema.ImageContentBlock(type="image", mime_type="image/png", data=base64.b64encode(png.getvalue())),
                schema.ResourceContentBlock(
                    type="resource_link", name="a", uri=project.write("a b", "linked").as_uri()
                ),
                embedded(project.write("b.py", "saved"), "not-yet-saved"),
                embedded(project.write(".env", "TOKEN=s3cret"), "TOKEN=s3cret"),
                embedded(project.root / ".env.never-saved", "TOKEN=s3cret"),
                schema.ResourceContentBlock(
                    type="resource_link", name="d", uri=project.write("d/in-folder", "").parent.as_uri()
                ),
            )
            sent = model.requests[-1].prompt
            assert all(part in sent for part in ("image/png", "linked", "not-yet-saved", "in-folder"))
            assert "s3cret" not in sent


@pytest.mark.parametrize("leave", [lambda process: process.stdin.close(), lambda process: process.terminate()])
async def test_an_editor_that_leaves_mid_command_leaves_nothing_running(project, leave):
    with project.serving([call("execute", command="echo $$ > pid; exec sleep 600")]):
        async with connected("--model", MODEL, "--permission-mode", "auto", "--no-sandbox") as editor:
            turn = asyncio.create_task(editor.prompt(await start(editor, project), "Go."))
            pid = int(await asyncio.to_thread(eventually, lambda: project.has("pid") and project.read("pid")))
            leave(editor.process)
            assert await asyncio.wait_for(editor.process.wait(), 60) == 0
        await asyncio.gather(turn, return_exceptions=True)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def embedded(file, text):
    resource = schema.TextResourceContents(uri=file.as_uri(), text=text)
    return schema.EmbeddedResourceContentBlock(type="resource", resource=resource)


async def test_a_missing_key_or_broken_setting_is_an_answer_and_not_the_end(project):
    async with connected() as editor:
        with pytest.raises(RequestError, match="ANTHROPIC_API_KEY") as raised:
            await start(editor, project)
        assert raised.value.code == RequestError.auth_required().code
        project.write("../.config/deep/config.toml", 'model = "nowhere:x"')
        with pytest.raises(RequestError, match="Unknown provider"):
            await start(editor, project)
        project.write(".deep/config.toml", "modle = 1")
        with pytest.raises(RequestError, match="Did you mean model"):
            await start(editor, project)
