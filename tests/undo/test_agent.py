"""Undo around the real agent, over HTTP, and through the installed command."""

import asyncio
import json
import os
import pty
import subprocess
import sys
import threading

import pytest
from rig import DEEP, MODEL, PROTOCOLS, eventually

from deepcli.app.commands.registry import Open, Prefill
from deepcli.errors import DeepError, UsageError
from deepcli.events import FilesChanged, Notice
from deepcli.log import Log
from deepcli.questions import Decision
from deepcli.testing import Reply, call
from deepcli.undo.database import Database
from deepcli.undo.journal import Journal
from deepcli.undo.scanner import Scanner

AUTO = {"permission_mode": "auto", "no_sandbox": True}


def shell(command, **args):
    return call("execute", command=command, **args)


def write(path, content="x\n"):
    return call("write_file", path=path, content=content)


class Agreeing:
    def __init__(self, agrees=True):
        self.agrees, self.asked = agrees, []

    async def approve(self, approval):
        return Decision(True)

    async def choose(self, question, options, **_):
        self.asked.append(question)
        return options[0] if self.agrees else None


async def test_tool_shell_and_subagent_changes_are_reported_and_undone(project, tree):
    project.write("gone.txt", "1\n2\n")
    before = tree()
    script = [
        write("src/new.py"),
        shell("rm gone.txt; ln -s src link"),
        call("task", description="Build.", subagent_type="general-purpose"),
        shell("mkdir out; echo built > out/file"),
    ]
    ran = await project.turn(script, **AUTO)
    after = tree()
    changed = [(event.paths, event.added, event.removed) for event in ran.of(FilesChanged)]
    assert changed == [(["src/new.py"], 1, 0), (["gone.txt", "link"], 1, 2), (["out/file"], 1, 0)]
    assert "general-purpose#1: execute mkdir out" in project.deep("rewind", "--list").out
    assert "gone.txt" in project.deep("rewind", "--dry-run").out
    assert "--yes" in project.deep("rewind", code=2).err and tree() == after
    assert "Rewound 4 files and the conversation" in project.deep("rewind", "--yes").out and tree() == before
    project.deep("redo", "--yes", cwd=project.root)
    assert tree() == after
    assert "no rewind" in project.deep("redo", "--yes", code=1).err


async def test_a_read_only_command_takes_no_snapshot(project, monkeypatch):
    looks = []
    monkeypatch.setattr(Journal, "look", lambda self, path, added: looks.append(path) or iter(()))
    await project.turn([shell("ls"), shell("git status"), call("ls")], **AUTO)
    assert looks == []
    await project.turn([shell("touch a")], **AUTO)
    assert looks == [None, None]


async def test_only_a_command_that_writes_waits_for_the_first_snapshot(project, monkeypatch):
    project.write("precious", "x")
    may_finish, scan = threading.Event(), Scanner._scan

    def held_up(self):
        while not may_finish.wait(0.005):
            yield
        yield from scan(self)

    monkeypatch.setattr(Scanner, "_scan", held_up)
    monkeypatch.setattr("deepcli.features.checkpoints._SECONDS_BEFORE_NOTICE", 0)
    async with project.session([write("a"), shell("ls"), Reply("ok"), shell("rm precious")], **AUTO) as (session, ran):
        assert (await session.send("Go.")).files_changed == ["a"]
        turn = asyncio.create_task(session.send("More."))
        await asyncio.to_thread(eventually, lambda: any("Saving" in notice.text for notice in ran.of(Notice)))
        assert project.has("precious")
        may_finish.set()
        assert (await turn).files_changed == ["precious"]


async def test_a_command_whose_record_failed_is_still_undone(project, monkeypatch):
    save = Database.save

    def full_disk(self, data):
        if data == b"new\n":
            raise DeepError("The disk is full.")
        return save(self, data)

    with monkeypatch.context() as patch:
        patch.setattr(Database, "save", full_disk)
        ran = await project.turn([shell("echo new > a")], **AUTO)
    assert (ran.code, ran.out) == (1, "The disk is full.")
    project.deep("rewind", "--yes")
    assert not project.has("a")


def test_from_a_subfolder_the_whole_project_is_recorded(project, tree):
    project.write("sub/a", "a")
    project.commit()
    before = tree()
    project.run([shell("touch ../up here")], "--permission-mode", "auto", "--no-sandbox", cwd=project.root / "sub")
    assert "does not change: sub/hear" in project.deep("rewind", "--keep", "sub/hear", code=2).err
    assert project.has("up")
    project.deep("rewind", "--yes", "--keep", "here", cwd=project.root / "sub")
    assert set(tree()) == {*before, "sub/here"}


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_rewind_into_a_step_of_parallel_calls_leaves_a_conversation_that_goes_on(project, model):
    together = Reply(calls=[("write_file", {"path": name, "content": name}) for name in ("one", "two", "three")])
    async with project.session([together, Reply("the-ending")], model=model) as (session, ran):
        await session.send("Go.")
        await session.command("/rewind 1.2 --yes")
        assert os.listdir(project.root) == ["one"]
        assert not (await session.send("Again.")).is_error
    assert "the-ending" not in ran.requests[-1].prompt
    assert ["rewound" in result for result in ran.results] == [False, True, True]


async def test_slash_rewind_previews_returns_the_prompt_and_takes_the_todos_back(project):
    def todos(content):
        return call("write_todos", todos=[{"content": content, "status": "pending", "active_form": content}])

    user = Agreeing(agrees=False)
    script = [todos("first"), Reply("ok"), todos("second"), write("a"), Reply("ok")]
    async with project.session(script, user=user) as (session, ran):
        await session.send("first-wish")
        await session.send("second-wish")
        assert isinstance(await session.command("/rewind"), Open)
        await session.command("/rewind 2")
        assert "delete   a" in user.asked[0] and project.has("a")
        user.agrees = True
        outcome = await session.command("/rewind 2")
        assert isinstance(outcome, Prefill) and outcome.text == "second-wish"
        assert [todo.content for todo in session.deps.todos] == ["first"] and not project.has("a")
        await session.command("/redo")
        assert [todo.content for todo in session.deps.todos] == ["second"] and project.has("a")
        await session.send("third-wish")
    assert "second-wish" in ran.requests[-1].prompt


async def test_files_and_conversation_go_back_apart(project):
    async with project.session([write("a"), Reply("ok"), write("b"), Reply("ok"), write("c"), Reply("ok")]) as (
        session,
        ran,
    ):
        for wish in ("wish-a", "wish-b", "wish-c"):
            await session.send(wish)
        await session.command("/rewind --conversation-only --yes")
        assert project.has("c")
        await session.command("/rewind --files-only --yes")
        assert os.listdir(project.root) == ["a"]
        await session.command("/rewind --files-only --yes")
        assert os.listdir(project.root) == []
        await session.send("Next.")
        sent = ran.requests[-1].prompt
        assert "wish-b" in sent and "wish-c" not in sent and "undid your changes in: b, c" in sent
        await session.command("/redo --yes")
        assert project.has("a") and session.conversation.last("turn").data["prompt"] == "Next."


async def test_checkpoints_diffs_and_mistakes(project):
    async with project.session([write("a", "one\n"), Reply("ok"), write("b", "two\n")]) as (session, _):
        with pytest.raises(DeepError, match="nothing to rewind"):
            await session.command("/rewind")
        await session.send("Go.")
        await session.command("/checkpoint tests pass")
        await session.send("More.")
        assert "+one" in (await session.command("/diff")).markdown
        since = (await session.command("/diff tests pass")).markdown
        assert "+two" in since and "+one" not in since
        for wrong, hint in {
            "/rewind test pas": "Did you mean tests pass",
            "/rewind 7": "1 to 2",
            "/rewind --file-only": "Did you mean --files-only",
            "/rewind --files-only --conversation-only": "exclude",
            "/rewind 2": "--yes",
            "/checkpoint 3": "not a number",
        }.items():
            with pytest.raises(UsageError, match=hint):
                await session.command(wrong)
        await session.command("/rewind tests pass --yes")
        assert os.listdir(project.root) == ["a"]


async def test_a_fork_goes_its_own_way_and_resume_finds_the_original(project):
    async with project.session([write("a")]) as (session, ran):
        await session.send("shared-start")
        original = session.conversation.id
        await session.command("/fork another idea")
        await session.send("only-in-the-fork")
        fork = session.conversation.id
        await session.command(f"/resume {original[:6]}")
        await session.send("Back.")
        assert "shared-start" in ran.requests[-1].prompt and "only-in-the-fork" not in ran.requests[-1].prompt
        await session.command("/resume only-in-the")
        assert (session.conversation.id, session.conversation.title) == (fork, "another idea")
    project.deep("sessions", "delete", original, "--yes")
    project.deep("rewind", "--session", fork, "--to", "1", "--yes")
    assert not project.has("a")


async def test_the_preview_names_a_moved_head_and_what_cannot_be_undone(project, home):
    project.commit()
    first = project.git("rev-parse", "HEAD")[:12]
    commit = "touch a; git add a; git -c user.name=t -c user.email=t@example.com commit -qm a; git push"
    await project.turn([shell(commit), write(str(home / "outside"))], user=Agreeing(), **AUTO)
    second = project.git("rev-parse", "HEAD")[:12]
    text = project.deep("rewind", "--dry-run").out
    assert (
        f"from {first} to {second}" in text
        and "undone: a push (execute touch a;" in text
        and "undone: a write outside" in text
    )
    for answer, code in ((b"n\n", 1), (b"y\n", 0)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        done = await asyncio.to_thread(subprocess.run, [DEEP, "rewind"], stdin=theirs, capture_output=True, text=True)
        os.close(ours), os.close(theirs)
        assert (done.returncode, project.has("a")) == (code, bool(code)) and second in done.stderr
    assert project.git("rev-parse", "HEAD").startswith(second) and (home / "outside").exists()


async def test_an_interrupted_command_is_undone(project):
    async with project.session([shell("touch made; sleep 60")], **AUTO) as (session, _):
        turn = asyncio.create_task(session.send("Go."))
        await asyncio.to_thread(eventually, lambda: project.has("made"))
        session.cancel()
        assert (await turn).files_changed == ["made"]
        await session.command("/rewind --yes")
    assert not project.has("made")


def test_a_command_that_was_running_at_a_kill_is_undone_and_later_work_stays(project, home):
    project.write("precious", "x")
    quick = ("write_file", {"path": "quick", "content": "x"})
    slow_to_die = "exec >/dev/null 2>&1; trap 'sleep .1; touch last-gasp' TERM"
    slow = ("execute", {"command": f"{slow_to_die}; rm precious; echo half > partial; sleep 60"})
    with project.serving([Reply(calls=[quick, slow])]):
        process = subprocess.Popen(
            [DEEP, "run", "-m", MODEL, "--permission-mode", "auto", "--no-sandbox", "Go."],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(lambda: project.has("partial") and project.read("partial") and Log.of_user().entries("tool_result"))
        process.kill()
        process.wait()
    (lease,) = home.glob(".local/share/deep/checkpoints/*/leases/*")
    died = eventually(lambda: lease.stat().st_size and lease.stat().st_mtime)
    eventually(lambda: project.write("mine", "later").stat().st_ctime > died + 0.1)
    assert "left alone: mine" in project.deep("rewind", "--yes", "--files-only").err
    assert sorted(os.listdir(project.root)) == ["mine", "precious"]
    ran = asyncio.run(project.turn([], resume=Log.of_user().conversations()[0].id))
    assert ["unknown" in result for result in ran.results] == [False, True]


def test_a_write_that_is_killed_leaves_no_draft(project):
    dying = (
        "import os, sys; from deepcli.cli import main;"
        "sys.addaudithook(lambda event, args: event == 'os.rename' and '[a]' in str(args[1]) and os._exit(9));"
        "main()"
    )
    with project.serving([write("new/[a].txt")]):
        subprocess.run([sys.executable, "-c", dying, "run", "-m", MODEL, "Go."], input=b"", capture_output=True)
    assert len(os.listdir(project.root / "new")) == 1 and not project.has("new/[a].txt")
    project.deep("rewind", "--yes")
    assert os.listdir(project.root) == []


def test_a_rewind_that_is_killed_can_be_finished_or_taken_back(project, workers, tree):
    for n in range(6):
        project.write(f"d/{n}", str(n))
    before = tree()
    workers().turn().sh("for n in 0 1 2 3 4 5; do echo changed > d/$n; done")
    after = tree()
    dying = (
        "import os, sys; from deepcli.cli import main; sys.argv[1:] = ['rewind', '--yes'];"
        "sys.addaudithook(lambda event, args: event == 'os.rename' and str(args[1]).endswith('3') and os._exit(9));"
        "main()"
    )
    for command, expected in (("redo", after), ("rewind", before)):
        assert subprocess.run([sys.executable, "-c", dying], capture_output=True).returncode == 9
        assert tree() not in (before, after)
        project.deep(command, "--yes")
        assert tree() == expected


def test_rewind_redo_and_sessions_do_not_import_the_model_library(project, workers, monkeypatch):
    workers().turn().write("a", "x")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for command in ("rewind --yes", "redo --yes", "sessions list", "sessions export"):
        imported = project.deep(*command.split()).err
        assert "deepcli.log" in imported and "pydantic" not in imported


def test_with_no_conversation_there_is_a_plain_message(project):
    assert "no conversation" in project.deep("rewind", "--yes", code=1).err
    assert json.loads(project.deep("sessions", "list", "--json").out) == []
