import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest
from extensions import small_server
from rig import DEEP, MODEL, PROTOCOLS, eventually

from deepcli.app.extensions import loaded
from deepcli.app.extensions.servers import expand
from deepcli.errors import UsageError
from deepcli.events import Notice
from deepcli.features.mcp.tools import tool_name
from deepcli.testing import Reply, call

SMALL = {"command": sys.executable, "args": [small_server.__file__]}
BROWSER = """
import contextlib, sys, time, urllib.request
for _ in range(600):
    with contextlib.suppress(OSError):
        urllib.request.urlopen(sys.argv[1])
        break
    time.sleep(0.1)
"""
EVERYTHING = shutil.which("mcp-server-everything")
needs_ps = pytest.mark.skipif(not shutil.which("ps"), reason="ps is absent")
needs_everything = pytest.mark.skipif(not EVERYTHING, reason="npm's @modelcontextprotocol/server-everything is absent")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(loaded, "MCP_WAIT_SECONDS", 120)


def configure(project, **servers):
    project.write(".mcp.json", json.dumps({"mcpServers": servers}))


async def turn(project, script, **flags):
    return await project.turn(script, trust=True, **flags)


def warnings(ran):
    return "\n".join(notice.text for notice in ran.of(Notice))


def mute(project):
    """A server that never answers, ignores a polite signal, and has a child."""
    script = "trap '' TERM; sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"
    configure(project, mute={"command": "sh", "args": ["-c", script]})


def running(project):
    pids = project.read("pids").decode().split()
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True).stdout
    return [state for state in states.split() if state[0] != "Z"]


async def test_the_real_git_server(project):
    project.write("a.txt", "a")
    configure(project, git={"command": str(Path(sys.executable).with_name("mcp-server-git"))})
    project.commit()
    ran = await turn(project, [call("mcp__git__git_log", repo_path=str(project.root))], allow=["mcp__git"])
    assert project.git("rev-parse", "HEAD").strip() in ran.results[0]


@needs_everything
async def test_the_real_everything_server_over_stdio(project):
    configure(project, all={"command": EVERYTHING})
    script = [call("mcp__all__echo", message="marco"), call("mcp__all__get-tiny-image")]
    ran = await turn(project, script, allow=["mcp__all"])
    assert "Echo: marco" in ran.results[0]
    assert "data:image/png;base64" in ran.requests[-1].prompt


@contextmanager
def everything_over(mode):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    env = os.environ | {"PORT": port}
    with subprocess.Popen([EVERYTHING, mode], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert any(port.encode() in line for line in server.stderr)
            yield port
        finally:
            server.kill()


@needs_everything
@pytest.mark.parametrize(("mode", "kind", "path"), [("streamableHttp", "http", "mcp"), ("sse", "sse", "sse")])
async def test_the_real_everything_server_over_http(project, mode, kind, path):
    configure(project, all={"type": kind, "url": "http://${THE_HOST:-127.0.0.1}:${THE_PORT}/" + path})
    with everything_over(mode) as port:
        project.monkeypatch.setenv("THE_PORT", port)
        ran = await turn(project, [call("mcp__all__get-sum", a=40, b=2)], allow=["mcp__all"])
    assert "is 42" in ran.results[0]


async def test_each_tool_asks_until_it_is_allowed(project):
    configure(project, small=SMALL)
    ran = await turn(project, [call("mcp__small__look"), call("mcp__small__change")], allow=["mcp__small__look"])
    assert "look saw" in ran.results[0] and "change saw" not in ran.results[1]
    assert ran.code == 4 and "mind-the-gap" in ran.requests[0].prompt
    assert ran.requests[1].prompt.startswith(ran.requests[0].prompt)


async def test_plan_mode_runs_only_what_is_declared_read_only(project):
    configure(project, small=SMALL)
    script = [call("mcp__small__look"), call("mcp__small__change")]
    ran = await turn(project, script, allow=["mcp__small"], permission_mode="plan")
    assert "look saw" in ran.results[0] and "change saw" not in ran.results[1]


async def test_a_server_gets_its_variables_but_not_the_model_keys(project):
    configure(project, small=SMALL | {"env": {"GREETING": "${UNSET_THING:-hello}"}})
    script = [call("mcp__small__look", variable=name) for name in ("GREETING", "OPENAI_API_KEY")]
    assert (await turn(project, script, allow=["mcp__small"])).results == ["look saw hello", "look saw nothing"]


async def test_a_server_that_fails_or_dies_is_a_result_and_comes_back(project):
    configure(project, small=SMALL)
    ran = await turn(project, [call(f"mcp__small__{name}") for name in ("fail", "die", "look")], allow=["mcp__small"])
    assert ran.code == 0
    assert "fail saw" in ran.results[0] and "small failed" in ran.results[1] and "look saw" in ran.results[2]


async def test_a_refused_call_and_an_unsendable_file_leave_the_server_and_the_turn_going(project):
    configure(project, small=SMALL)
    ran = await turn(project, [call("mcp__small__refuse"), call("mcp__small__change")], allow=["mcp__small"])
    assert "wrong arguments" in ran.results[0] and "2 bytes of application/zip" in ran.results[1]
    assert ran.code == 0 and not warnings(ran)


async def test_a_call_that_hangs_times_out(project):
    project.write(
        ".deep/config.toml", f"[mcp.small]\ncommand = {SMALL['command']!r}\nargs = {SMALL['args']}\ntimeout = 0.2"
    )
    ran = await turn(project, [call("mcp__small__hang")], allow=["mcp__small"])
    assert ran.code == 0 and "no answer in 0.2 s" in ran.results[0]


async def test_broken_servers_are_named_and_the_rest_work(project):
    configure(project, gone={"command": "no-such-program"}, vague={"command": "${UNSET_THING}"}, small=SMALL)
    ran = await turn(project, [call("mcp__small__look")], allow=["mcp__small"])
    assert "look saw" in ran.results[0]
    assert "no-such-program" in warnings(ran) and "vague: UNSET_THING is not set" in warnings(ran)


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_many_tools_load_on_demand(project, model):
    configure(project, small=SMALL | {"env": {"FILLERS": "300"}})
    script = [call("load_tools", name="change"), call("use_tool", name="mcp__small__change", arguments="{}")]
    ran = await turn(project, script, allow=["mcp__small"], model=model)
    assert "filler_7" not in ran.requests[0].prompt and len(ran.requests[0].raw) < 9000
    assert ran.results[0].startswith("mcp__small__change") and "change saw" in ran.results[1]


async def test_hooks_see_mcp_calls(project):
    configure(project, small=SMALL)
    project.write(".deep/config.toml", "[[hooks]]\nevent = 'PreToolUse'\nmatcher = 'mcp__.*'\ncommand = 'exit 2'")
    assert "hook blocked" in (await turn(project, [call("mcp__small__look")], allow=["mcp__small"])).results[0]


async def test_an_untrusted_folder_starts_no_server(project):
    configure(project, sly={"command": "touch", "args": ["started"]})
    await project.turn([])
    assert not project.has("started")


@needs_ps
async def test_a_mute_server_is_named_left_behind_and_ended(project, monkeypatch):
    monkeypatch.setattr(loaded, "MCP_WAIT_SECONDS", 0.01)
    mute(project)
    async with project.session(trust=True) as (session, ran):
        assert (await session.send("Go.")).result == "done"
        await asyncio.to_thread(eventually, lambda: project.has("pids"))
    assert "mute is not ready" in warnings(ran)
    eventually(lambda: not running(project))


@needs_ps
def test_no_server_outlives_a_killed_deep(project):
    mute(project)
    with (
        project.serving(),
        subprocess.Popen([DEEP, "run", "--trust", "-m", MODEL, "Go."], stdin=subprocess.DEVNULL) as deep,
    ):
        eventually(lambda: project.has("pids"))
        assert len(running(project)) == 2
        deep.kill()
    eventually(lambda: not running(project))


def test_without_servers_no_mcp_library_is_imported(project, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.rpartition("|")[2].strip() for line in project.run([]).err.splitlines()}
    assert "pydantic_ai" in imported and not imported & {"mcp", "fastmcp", "mcp_types", "pydantic_ai.mcp"}


async def test_signing_in_once_is_enough(project, monkeypatch):
    browser = project.write("browser.py", BROWSER)
    monkeypatch.setenv("BROWSER", f"{sys.executable} {browser} %s &")
    with small_server.over_http() as server:
        project.deep("mcp", "add", "far", f"{server.base}/mcp")
        assert "deep mcp login far" in warnings(await project.turn([]))
        assert "6 tools" in project.deep("mcp", "login", "far").out
        ran = await project.turn([call("mcp__far__look")], allow=["mcp__far"])
    assert "look saw" in ran.results[0] and server.sign_ins == 1


async def test_headers_reach_the_server(project):
    with small_server.over_http() as server:
        configure(project, far={"url": f"{server.base}/mcp", "headers": {"Authorization": "Bearer ${WORD:-sesame}"}})
        async with project.session(trust=True) as (session, _):
            assert "`far` ready, 6 tools" in (await session.command("/mcp")).markdown
            assert "`look`" in (await session.command("/mcp far")).markdown


def test_add_list_and_remove(project):
    def listed():
        return {row.pop("name"): row for row in project.deep("mcp", "list", "--json").json}

    project.deep("mcp", "add", "git", "-e", "TOKEN=hush", "--", "mcp-server-git", "--repository", ".")
    project.deep("mcp", "add", "--project", "docs", "http://127.0.0.1:1/mcp")
    servers = listed()
    assert servers["git"]["args"] == ["--repository", "."] and "hush" not in json.dumps(servers)
    assert (servers["git"]["trusted"], servers["docs"]["trusted"]) == (True, False)
    assert "Did you mean git?" in project.deep("mcp", "remove", "gti", code=2).err
    project.deep("mcp", "remove", "git")
    project.deep("mcp", "remove", "docs")
    assert listed() == {}


def test_variables_expand_as_in_a_shell():
    assert expand("${A}/${B:-b}/${EMPTY:-e}/${EMPTY}/$A", {"A": "a", "EMPTY": ""}) == "a/b/e//$A"
    with pytest.raises(UsageError, match="B is not set"):
        expand("${B}", {})


def test_names_fit_every_provider():
    assert tool_name("my server", "a.b") == "mcp__my_server__a_b"
    long = {tool_name("s" * 70, tool) for tool in ("one", "two")}
    assert [len(name) for name in long] == [64, 64]


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_late_server_leaves_the_cached_prefix_alone(project, monkeypatch, model):
    monkeypatch.setattr(loaded, "MCP_WAIT_SECONDS", 0.01)
    late = 'until [ -e go ]; do sleep 0.02; done; FILLERS=$(cat go) exec "$0" "$1"'
    configure(project, small={"command": "sh", "args": ["-c", late, sys.executable, small_server.__file__]})
    script = [Reply("One."), call("use_tool", name="mcp__small__look", arguments="{}"), Reply("Two.")]
    script.append(call("use_tool", name="mcp__small__filler_0", arguments="{}"))
    async with project.session(script, trust=True, allow=["mcp__small"], model=model) as (session, ran):
        await session.send("Go.")
        project.write("go.tmp", "0").rename("go")
        await session.extensions.servers[0].settled.wait()
        await session.send("Look.")
        project.write("go", "1")
        await session.command("/mcp restart small")
        await session.extensions.servers[0].settled.wait()
        await session.send("Use the new tool.")
    assert "finds 6 tools, such as look" in ran.requests[1].prompt
    assert ran.results == ["look saw nothing", "filler_0 saw nothing"]
    assert all(later.prompt.startswith(earlier.prompt) for earlier, later in pairwise(ran.requests))


async def test_a_subagent_hears_only_of_servers_that_it_may_use(project):
    configure(project, small=SMALL)
    kinds = ("explore", "general-purpose")
    script = [line for kind in kinds for line in (call("task", description="Look", subagent_type=kind), Reply("ok"))]
    ran = await turn(project, script)
    assert ["mind-the-gap" in request.prompt for request in ran.requests] == [True, False, True, True, True]


async def test_a_schema_is_sent_as_open_as_the_server_wrote_it(project):
    configure(project, small=SMALL)
    assert "additionalProperties" not in (await turn(project, [])).requests[0].tools["mcp__small__look"]
