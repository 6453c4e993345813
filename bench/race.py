"""`deep` and the floor, a bare pydantic-ai agent, in turns: `python bench/race.py [RUNS]`. It prints medians."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from scratch import DEEP, scratch_project, timed

from deepcli.testing import call

MODELS = ("openai-chat:gpt-4.1", "openai:gpt-4.1", "anthropic:claude-sonnet-4-6")
STEPS = 100
FLOOR = """
import asyncio, pathlib, sys
from pydantic_ai import Agent, UsageLimits

async def read_file(path: str) -> str:
    return pathlib.Path(path).read_text()

async def execute(command: str) -> str:
    shell = await asyncio.create_subprocess_shell(command, stdout=asyncio.subprocess.PIPE)
    return (await shell.communicate())[0].decode()

async def ignore(_, events):
    async for _ in events: pass

agent = Agent(sys.argv[1], tools=[read_file, execute])
agent.run_sync("Go.", usage_limits=UsageLimits(request_limit=None), event_stream_handler=ignore)
"""
BARE_TYPER = "import typer; typer.run(lambda: None)"
TASKS = {
    "read": lambda n: call("read_file", path=f"{n}.txt"),
    "command": lambda n: call("execute", command=f"echo {n}"),
    "writing command": lambda n: call("execute", command=f"echo {n} > made.txt"),
}


def figures(command: list[str]) -> Iterator[tuple[str, float]]:
    once = timed(command)
    yield "one-shot, ms", once.seconds * 1000
    yield "one-shot, peak MB", once.peak_mb
    yield "first request, bytes", len(once.requests[0].prompt.encode())
    for name, step in TASKS.items():
        requests = timed(command, [step(n) for n in range(STEPS)]).requests
        gaps = [(after.arrived - before.answered) * 1000 for before, after in pairwise(requests)]
        yield f"{name}, first ten, ms", median(gaps[:10])
        yield f"{name}, last ten, ms", median(gaps[-10:])
        yield f"{name}, cache breaks", sum(not b.prompt.startswith(a.prompt) for a, b in pairwise(requests))


def main(runs: int) -> None:
    samples: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    with scratch_project() as project:
        for n in range(STEPS):
            (project / f"{n}.txt").write_text(f"A line of note {n}.\n" * 20)
        for _ in range(runs):
            for side, command in enumerate(([DEEP, "--version"], [sys.executable, "-c", BARE_TYPER])):
                samples["--version, ms (floor: bare Typer)"][side].append(timed(command).seconds * 1000)
            for model in MODELS:
                ours = [DEEP, "run", "--model", model, "--permission-mode", "auto", "Go."]
                for side, command in enumerate((ours, [sys.executable, "-c", FLOOR, model])):
                    for name, value in figures(command):
                        samples[f"{model} {name}"][side].append(value)
    print("| | deep | floor | ratio |\n| --- | --: | --: | --: |")
    for name, sides in samples.items():
        ours, floor = map(median, sides)
        print(f"| {name} | {ours:.1f} | {floor:.1f} | {f'{ours / floor:.2f}' if floor else ''} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3)
