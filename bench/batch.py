"""Time `deep batch` against as many `deep run` calls, at the same concurrency, with a scripted model.

python bench/batch.py [--tasks 200] [--jobs 16] [--latency 0.1] [--files 200] [--only batch|run]

A task reads a file, edits it and answers: three requests. The `deep run` calls get their folders for free.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deepcli.testing import Reply, Request, ScriptedModel, call

DEEP = str(Path(sys.executable).with_name("deep"))
MODEL = "--model", "openai-chat:gpt-4.1"

parser = argparse.ArgumentParser()
parser.add_argument("--tasks", type=int, default=200)
parser.add_argument("--jobs", type=int, default=16)
parser.add_argument("--latency", type=float, default=0.1)
parser.add_argument("--files", type=int, default=200, help="in the repository")
parser.add_argument("--only", choices=["batch", "run"])
args = parser.parse_args()
prompts = [f"Migrate m{number % args.files}.py" for number in range(args.tasks)]


def model(request: Request) -> Reply:
    time.sleep(args.latency)
    path = re.findall(r"Migrate (m\d+\.py)", request.prompt)[0]
    steps = call("read_file", path=path), call("edit_file", path=path, old_text="old", new_text="new"), Reply("Done.")
    return steps[len(request.tool_results)]


def make_repository(folder: Path) -> None:
    folder.mkdir()
    for number in range(args.files):
        (folder / f"m{number}.py").write_text(f"old = {number}\n" + "# line\n" * 100)
    for command in ("init -q", "add -A", "-c user.name=bench -c user.email=bench@example.com commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def deep(folder: Path, *words: str) -> str:
    return subprocess.run(
        [DEEP, *words, *MODEL], cwd=folder, input="", capture_output=True, text=True, check=True
    ).stdout


def as_batch(home: Path) -> None:
    (home / "tasks").write_text("\n".join(json.dumps({"id": n, "prompt": text}) for n, text in enumerate(prompts)))
    lines = deep(home / "project", "batch", str(home / "tasks"), "--jobs", str(args.jobs)).splitlines()
    assert sum("+new" in Path(json.loads(line)["patch"]).read_text() for line in lines) == args.tasks


def as_runs(home: Path) -> None:
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda n: deep(home / str(n), "run", prompts[n]), range(args.tasks)))


def timed(name: str) -> float:
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(model) as server:
        home = Path(scratch)
        os.environ.update(server.env(), HOME=scratch, XDG_DATA_HOME=f"{home}/data", XDG_CACHE_HOME=f"{home}/cache")
        make_repository(home / "project")
        for number in range(args.tasks if name == "run" else 0):
            subprocess.run(["git", "clone", "-q", "project", str(number)], cwd=home, check=True)
        began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        (as_batch if name == "batch" else as_runs)(home)
        seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        assert len(server.requests) == 3 * args.tasks
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"deep {name}: {seconds:.1f} s, {cpu:.1f} s of CPU, load {os.getloadavg()[0]:.1f}")
    return seconds


if args.only:
    timed(args.only)
else:
    print(f"ratio: {timed('batch') / timed('run'):.3f}")
