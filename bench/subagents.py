"""Time parallel subagents through the installed command, and load a collection of agent files.

python bench/subagents.py [FOLDER]    FOLDER is searched for agents/*.md, as in a clone of wshobson/agents
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deepcli.testing import Reply, ScriptedModel, call

DEEP = str(Path(sys.executable).with_name("deep"))
THINKING_SECONDS = 1


def deep(project, script, *args):
    """The command's output, its requests and its CPU seconds."""
    with ScriptedModel(script) as server:
        env = {"PATH": os.environ["PATH"], "HOME": str(project.parent), **server.env()}
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([DEEP, *args], cwd=project, env=env, input="", capture_output=True, text=True, check=True)
    return done, server.requests, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run(project, script):
    return deep(project, script, "run", "-m", "openai-chat:gpt-4.1", "Go.")


def time_parallel(project, count):
    def script(request):
        if "You are a subagent" in request.prompt:
            time.sleep(THINKING_SECONDS)
        elif not request.tool_results:
            return Reply(calls=[("task", {"description": f"{n}", "subagent_type": "explore"}) for n in range(count)])
        return Reply("ok")

    _, requests, cpu = min((run(project, script) for _ in range(3)), key=lambda ran: ran[2])
    assert requests[-1].tool_results == ["ok"] * count
    waited = requests[-1].arrived - requests[0].answered
    print(f"{count} at once: {waited:.2f} s from the calls to their results, {cpu:.2f} CPU-s for the whole command")


def load(project, collection):
    files = sorted(collection.rglob("agents/*.md"))
    for number, file in enumerate(files):
        folder = project / ".claude/agents" / str(number)
        folder.mkdir(parents=True)
        shutil.copy(file, folder)
    listed, _, cpu = deep(project, [], "agents", "list", "--json")
    loaded = [agent for agent in json.loads(listed.stdout) if agent["source"] != "built in"]
    print(f"{len(loaded)} of {len(files)} files are listed in {cpu:.2f} CPU-s\n{listed.stderr}", end="")
    _, requests, cpu = run(project, [call("find_subagents", query="kubernetes gitops")])
    print(f"first request: {len(requests[0].raw)} bytes; {cpu:.2f} CPU-s\n{requests[1].tool_results[0][:200]}")


with tempfile.TemporaryDirectory() as home:
    (project := Path(home, "project")).mkdir()
    subprocess.run(["git", "init", "-q", project], check=True)
    print(f"with no agent files, the first request has {len(run(project, [])[1][0].raw)} bytes")
    for count in (1, 20):
        time_parallel(project, count)
    if len(sys.argv) > 1:
        load(project, Path(sys.argv[1]))
