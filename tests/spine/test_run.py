"""`deep run`, as a script calls it."""

import json
import os
import signal
import subprocess
import sys

import pytest
from rig import DEEP, MODEL, PROTOCOLS, eventually

from deepcli import Log
from deepcli.testing import Reply, call

JSON = ("--output-format", "json")


@pytest.mark.parametrize("model", PROTOCOLS)
def test_it_mends_a_file_and_prints_only_the_answer(project, model):
    project.write("a.py", "x = 1\n")
    script = [
        Reply("Let me look.", [("read_file", {"path": "a.py"})]),
        call("edit_file", path="a.py", old_text="1", new_text="2"),
        call("execute", command="cat a.py"),
        Reply("Mended \x1b[2Jit."),
    ]
    ran = project.run(script, model=model)
    assert (ran.out, ran.err) == ("Mended it.\n", "") and "x = 2" in ran.results[2]
    assert all(request.body["stream"] for request in ran.requests) and os.listdir(project.root) == ["a.py"]


def test_stream_json_ends_with_the_result_and_takes_a_pipe_a_file_and_a_folder(project, home):
    project.write("notes.txt", "the-notes")
    script = [
        Reply(calls=[("write_file", {"path": "b", "content": "b\n"})], usage=(1000, 600, 50)),
        Reply("Ok.", usage=(0, 0, 1)),
    ]
    flags = ("--output-format", "stream-json", "-C", str(project.root), "--file", "notes.txt")
    ran = project.run(script, *flags, input="the-pipe", cwd=home)
    *steps, result = map(json.loads, ran.out.splitlines())
    assert {"tool_started", "tool_ended", "text_delta"} <= {step["type"] for step in steps}
    assert (result["type"], result["result"], result["num_turns"], result["files_changed"]) == (
        "result",
        "Ok.",
        2,
        ["b"],
    )
    assert (result["cost_microcents"], result["total_cost_usd"]) == (1508, 0.001508)
    assert "the-notes" in ran.requests[0].prompt and "the-pipe" in ran.requests[0].prompt


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "no prompt"),
        (["--continue", "Go."], "no conversation"),
        (["--resume", "nothing", "Go."], "deep sessions list"),
        (["--permission-mode", "atuo", "Go."], "auto"),
        (["--file", "absent", "Go."], "absent"),
        (["--json-schema", "absent.json", "Go."], "absent.json"),
        (["--max-turns", "many", "Go."], "many"),
        (["--modle", "x", "Go."], "--model"),
        (["-C", "nowhere", "Go."], "nowhere"),
    ],
)
def test_wrong_usage_is_named_in_json_too(project, args, cause):
    ran = project.deep("run", *JSON, *args, code=2)
    assert cause in ran.err and cause in ran.json["result"] and ran.json["is_error"]


@pytest.mark.parametrize(("words", "insists"), [(["the-wish"], False), (["the-wish", "-"], True)])
def test_a_silent_pipe_is_left_out_with_a_warning_unless_a_dash_insists(project, words, insists):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with project.serving() as server, subprocess.Popen([DEEP, "run", "-m", MODEL, *words], **pipes) as process:
        if insists:
            process.communicate("the-pipe", timeout=60)
        else:
            assert "silent" in process.stderr.readline() and process.wait(60) == 0
    assert server.requests[0].history[-1]["content"] == ("the-wish\n\nthe-pipe" if insists else "the-wish")


def test_the_interactive_command_wants_a_terminal(project):
    assert "deep demo" in project.deep(code=2).err
    assert "deep run" in project.deep("-m", MODEL, "Fix it", code=2).err
    assert "after the command" in project.deep("-m", MODEL, "run", "Go.", code=2).err


@pytest.mark.parametrize("args", ["--version", "--help", "config show", "sessions list", "rewind", "run --help"])
def test_quick_commands_do_not_import_the_agent(project, args):
    done = subprocess.run([sys.executable, "-X", "importtime", DEEP, *args.split()], capture_output=True, text=True)
    assert "deepcli.cli" in done.stderr and "pydantic" not in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
async def test_a_signal_loses_no_finished_step(project, number):
    both = [("execute", {"command": "echo once >> log; echo step-$((6 * 7))"}), ("execute", {"command": "sleep 600"})]
    command = [DEEP, "run", "-m", MODEL, "--permission-mode", "auto", "--output-format", "stream-json", "the-wish"]
    with (
        project.serving([Reply(calls=both)]),
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
        ) as process,
    ):
        eventually(lambda: Log.of_user().entries("tool_result"))
        process.send_signal(number)
        process.communicate(timeout=60)
        assert process.returncode == (-9 if number == signal.SIGKILL else 130)
    ran = await project.turn([], resume=Log.of_user().conversations()[0].id)
    assert "the-wish" in ran.sent and "step-42" in ran.results[0] and "unknown" in ran.results[1]
    assert project.read("log") == b"once\n"
