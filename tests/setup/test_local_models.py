"""`local:` against a stand-in for llama-server. test_real_model.py runs the real one."""

import json
import os
import signal
import subprocess
import sys

import pytest
from pydantic_ai import Agent
from rig import DEEP, eventually

from deepcli.app.models import resolve_model
from deepcli.app.settings import load_config
from deepcli.errors import DeepError, UsageError

STAND_IN = f"""#!{sys.executable}
import json, os, sys, time, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

with open(sys.argv[0] + ".starts", "a") as starts:
    print(json.dumps([os.getpid(), *sys.argv[1:]]), file=starts)
if "broken" in sys.argv[2]:
    sys.exit("invalid magic characters")
if "huge" in sys.argv[2]:
    time.sleep(600)

class Handler(BaseHTTPRequestHandler):
    health = [503, 503]

    def do_GET(self):
        self.send_response(self.health.pop() if self.health else 200)
        self.end_headers()

    def do_POST(self):
        assert not self.health and self.headers["Authorization"] == "Bearer " + os.environ["LLAMA_API_KEY"]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
        answer = direct.open(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
        self.send_response(200)
        self.send_header("Content-Type", answer.headers["Content-Type"])
        self.end_headers()
        self.wfile.write(answer.read())

HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"""


@pytest.fixture
def starts(project, monkeypatch):
    """A function that lists each start of the stand-in, as its process id and arguments."""
    program = project.write("../bin/llama-server", STAND_IN)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    log = project.write("../bin/llama-server.starts", "")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


def test_a_run_starts_the_server_costs_nothing_and_stops_it(project, starts):
    file = project.write("my model.gguf", "")
    result = project.run([], "--output-format", "json", "--context-window", "9000", model="local:my model.gguf").json
    ((pid, *arguments),) = starts()
    assert (result["result"], result["cost_microcents"]) == ("done", 0) and eventually(lambda: has_ended(pid))
    assert arguments[:3] == ["--model", str(file), "--offline"] and "9000" in arguments


def test_the_server_ends_when_deep_is_killed(project, starts):
    project.write("huge.gguf", "")
    with subprocess.Popen([DEEP, "run", "-m", "local:huge.gguf", "Go."], stdin=subprocess.DEVNULL) as deep:
        try:
            ((pid, *_),) = eventually(starts)
        finally:
            deep.kill()
    eventually(lambda: has_ended(pid))


async def test_a_repository_is_served_once_and_again_if_its_server_dies(project, starts):
    config = load_config(project.root, {})
    with project.serving():
        agents = [Agent(resolve_model("local:owner/repo-GGUF:Q8_0", config)) for _ in range(2)]
        assert [(await agent.run("Hi.")).output for agent in agents] == ["done", "done"]
        ((pid, *arguments),) = starts()
        assert arguments[:2] == ["--hf-repo", "owner/repo-GGUF:Q8_0"]
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: has_ended(pid))
        assert (await agents[0].run("Hi.")).output == "done" and len(starts()) == 2


async def test_a_failed_load_shows_the_servers_reason(project, starts):
    project.write("broken.gguf", "")
    with pytest.raises(DeepError, match="invalid magic characters"):
        await Agent(resolve_model("local:broken.gguf", load_config(project.root, {}))).run("Hi.")


def test_a_missing_server_is_named_with_how_to_get_it(project, monkeypatch):
    project.write("a.gguf", "")
    monkeypatch.setenv("PATH", str(project.root))
    with pytest.raises(UsageError, match=r"llama-server.*install llama\.cpp"):
        resolve_model("local:a.gguf", load_config(project.root, {}))
