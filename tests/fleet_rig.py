"""Scripts that play the same for each attempt, and the command in the background."""

import json
import re
import subprocess
from contextlib import contextmanager

from rig import DEEP

from deepcli.testing import Reply


def playing(**scripts):
    """A script for each agent, found by its prompt, and played by how many results a request carries."""

    def reply(request):
        first = next(json.dumps(item) for item in request.history if item.get("role") == "user")
        steps, seen = next(steps for name, steps in scripts.items() if name in first), len(request.tool_results)
        for step in steps:
            if seen <= 0:
                return step(request) if callable(step) else step
            seen -= 1 if callable(step) else len(step.calls)
        raise AssertionError("the script is over")

    return reply


def echo(request):
    return Reply(" | ".join(request.tool_results))


def write_tasks(folder, *ids):
    path = folder / "tasks.jsonl"
    path.write_text("".join(json.dumps({"id": id, "prompt": f"TASK <{id}>"}) + "\n" for id in ids))
    return str(path)


def task_of(request):
    return re.search(r"TASK <(.*?)>", request.prompt)[1]


def results(output):
    return {line["id"]: line for line in map(json.loads, output.splitlines())}


@contextmanager
def running(*args, program=DEEP, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
    with subprocess.Popen([program, *map(str, args)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
