import json
import os
import shutil
import socket
import subprocess
from base64 import b64decode
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from fleet_rig import echo, playing, results, running, task_of, write_tasks
from rig import MODEL, eventually

from deepcli.testing import call

pytest.importorskip("temporalio")
pytestmark = pytest.mark.skipif(not shutil.which("temporal"), reason="Temporal's own command is not on PATH")
KEY = "sk-a-key-that-only-workers-have"


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    args = "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "never"
    with running(*args, program="temporal", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        describe = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", f"127.0.0.1:{port}"]
        eventually(lambda: subprocess.run(describe, capture_output=True).returncode == 0)
        yield f"127.0.0.1:{port}"


def history_of(line, address):
    command = ["temporal", "workflow", "show", "-w", f"deep-{line['session_id']}", "--address", address, "-o", "json"]
    payloads = []
    text = subprocess.check_output(command, text=True)
    json.loads(text, object_hook=lambda fields: payloads.append(b64decode(fields.get("data", "")).decode()) or fields)
    return text + "".join(payloads)


def test_a_killed_workers_task_moves_to_another_and_every_patch_comes_once(project, home, address):
    store, gate, holder = home / "store", home / "gate", home / "holder"
    project.write("hang.sh", f"echo second >> log; echo $HOME > {holder}; until [ -e {gate} ]; do sleep 0.05; done")
    project.commit()

    def write_by_the_first_workers_path(request):
        return call("write_file", path=f"{request.tool_results[0].strip()}/log", content="first\nsecond\nthird\n")

    script = playing(
        CHILD=[
            call("execute", command="pwd"),
            call("execute", command="sh hang.sh"),
            call("read_file", path="log"),
            write_by_the_first_workers_path,
            echo,
        ],
        slow=[
            call("execute", command="echo first >> log"),
            call("task", description="CHILD of TASK <slow>", subagent_type="general-purpose"),
            echo,
        ],
        TASK=[lambda request: call("execute", command=f"echo {task_of(request)} >> {task_of(request)}"), echo],
    )
    ids = ["slow", *(f"t{number}" for number in range(5))]
    tasks = write_tasks(home, *ids)
    with open(tasks, "a") as file:  # over Temporal's limit of 2 MB for a payload
        file.write(json.dumps({"id": "large", "prompt": "TASK <large> " + "word " * 450_000}))
    shared = "--address", address, "--store", store
    args = "batch", tasks, "-m", MODEL, "--permission-mode", "auto", "--no-sandbox", "--engine", "temporal", *shared
    without_keys = dict(os.environ)

    with project.serving(script) as server, ExitStack() as stack:
        workers = {}
        for name in ("one", "two"):
            (folder := home / name).mkdir()
            env = os.environ | {"HOME": str(folder), "OPENAI_API_KEY": KEY}
            workers[str(folder)] = stack.enter_context(running("worker", *shared, "-j", "1", cwd=folder, env=env))
        submitter = stack.enter_context(running(*args, env=without_keys))
        eventually(lambda: (holder.exists() and holder.read_text()) or submitter.poll() is not None, 120)
        assert submitter.poll() is None, submitter.communicate()
        workers.pop(holder.read_text().strip()).kill()
        gate.touch()
        out, err = submitter.communicate(timeout=180)
        (survivor,) = workers.values()
        survivor.terminate()
        assert "Traceback" not in survivor.communicate(timeout=60)[1]
    assert submitter.returncode == 0, err

    lines = results(out)
    assert len(out.splitlines()) == len(lines) == len(list(store.glob("*/patches/*"))) == 7
    assert Counter(map(task_of, server.requests)) == dict.fromkeys(lines, 2) | {"slow": 8}
    assert "1\tfirst\n2\tsecond |" in lines["slow"]["result"].replace("     ", "")
    project.git("apply", *(line["patch"] for line in lines.values()))
    assert project.read("log") == b"first\nsecond\nthird\n"
    assert all(project.read(id) == f"{id}\n".encode() for id in lines.keys() - {"slow"})

    for id in ("slow", "large"):
        history = history_of(lines[id], address)
        assert f'"task":"{id}"' in history and KEY not in history and "TASK <" not in history and len(history) < 30_000
    assert not any(KEY.encode() in path.read_bytes() for path in Path(store).rglob("*") if path.is_file())
    assert "Resumed" in project.deep("sessions", "export", lines["slow"]["session_id"], "--format", "html").out
