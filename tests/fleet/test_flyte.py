"""The examples, as a user runs them, in Flyte's local mode."""

import html
import importlib.util
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fleet_rig import echo, playing
from rig import MODEL

from deepcli.testing import Reply, call

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("flyte"), reason="the flyte extra is not installed")
EXAMPLES = Path(__file__).parents[2] / "examples" / "durable"


@pytest.fixture
def python(project):
    def run(script, *args):
        with project.serving(script) as server:
            env = os.environ | {"DEEP_MODEL": MODEL}
            done = subprocess.run([sys.executable, *args], env=env, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        return done.stdout, server.requests

    return run


def test_a_tool_is_a_cached_child_action_also_for_a_subagent(python):
    look_up = call("licence_of", package="paramiko")
    script = playing(
        copyleft=[look_up, call("task", description="CLAIM", subagent_type="sceptic"), echo], CLAIM=[look_up, echo]
    )
    out, requests = python(script, EXAMPLES / "durable_agent.py")
    assert out.splitlines()[-1] == "LGPL-2.1 | LGPL-2.1" and out.count("Looking up paramiko") == 1
    assert requests[0].tools["licence_of"]["required"] == ["package"]


def test_a_custom_agent(python):
    out, requests = python(
        [call("requests_per_second", cores=4), call("final_result", machines=7)], EXAMPLES / "custom_agent.py"
    )
    assert out.splitlines()[-1] == "7" and requests[1].tool_results == ["720.0"]


def test_agents_fan_out_side_by_side(python):
    together = threading.Barrier(3, timeout=60)

    def script(request):
        if "three risks" in request.prompt:
            return call("final_result", response=["locking", "size", "backups"])
        if "Merge" in request.prompt:
            return Reply(request.history[-1]["content"].replace("\n", " "))
        together.wait()
        return Reply(f"<{request.history[-1]['content'].split()[2]}>")

    out, requests = python(script, EXAMPLES / "multi_agent.py")
    assert out.split()[-3:] == ["<locking>", "<size>", "<backups>"] and len(requests) == 5


def test_a_retried_task_repeats_nothing(python):
    out, requests = python([call("reserve", version="2.0"), Reply("2.0 is out.")], EXAMPLES / "crash_resume.py")
    lines = out.splitlines()
    assert lines[:2] + lines[-2:] == ["Attempt 1", "Reserving 2.0", "Attempt 2", "2.0 is out."] and len(requests) == 2


def test_memory_reaches_the_next_run(python):
    script = [
        call("write_file", path="/notes.md", content="6543"),
        Reply("Noted."),
        call("read_file", path="/notes.md"),
    ]
    _, requests = python(script, EXAMPLES / "memory.py")
    assert "port 6543" in requests[2].prompt and requests[3].tool_results[-1].endswith("6543")


AGAIN = """
import asyncio, flyte, pathlib, shutil
from deepcli.durable import run_agent_sync
from deepcli.durable.on_flyte import Bucket

env, attempts = flyte.TaskEnvironment("again"), []

@env.task(retries=1, report=True)
def chat(model: str) -> list[str]:
    answers = [run_agent_sync(text, model=model, memory_key="k") for text in ("Again.", "Again.", "Other.")]
    attempts.append(answers)
    assert len(attempts) == 2
    shutil.copy(f"{flyte.ctx().output_path}/report.html", ".")
    return [*answers, run_agent_sync("Last.", model=model, memory_key="k")]

async def shelve():
    bucket = Bucket(pathlib.Path.cwd().as_uri())
    for step in (bucket.get("a"), bucket.add("a", b"1"), bucket.add("a", b"2"), bucket.get("a")):
        try:
            print(await step)
        except OSError as error:
            print(type(error).__name__)

flyte.init()
print(flyte.run(chat, %r).outputs()[0])
asyncio.run(shelve())
"""


def test_a_sync_task_that_is_retried_replays_each_of_its_runs_on_one_memory_and_reports_it(python, project):
    out, requests = python([Reply(word) for word in "abcd"], project.write("again.py", AGAIN % MODEL))
    assert out.splitlines()[-5:] == ["['a', 'b', 'c', 'd']", "FileNotFoundError", "None", "FileExistsError", "b'1'"]
    assert len(requests) == 4 and requests[3].prompt.count("Again.") == 2
    assert "<b>Resumed</b>" in html.unescape(project.read("report.html").decode())
