"""What judging and sandboxing add to one command.

python bench/sandbox.py [PROJECT]
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from deepcli.backends.shell import LocalShell
from deepcli.effects import Effect
from deepcli.features.permissions import Policy

ROUNDS = 200


async def main(root: Path) -> None:
    policy = Policy(root, mode="auto")
    shell = LocalShell(root, sandbox=policy.sandbox)

    async def bare() -> None:
        await (await asyncio.create_subprocess_shell("echo a", stdout=asyncio.subprocess.PIPE)).communicate()

    async def judged(command: str) -> None:
        verdict = policy.judge("execute", Effect("command", command, command), {})
        done = await shell.run(command, timeout=60, confinement=verdict.confinement)
        assert done.sandboxed and done.output == "a\n", done

    ways = {"subprocess": bare, "read-only": lambda: judged("echo a"), "may write": lambda: judged("eval echo a")}
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            started = time.perf_counter()
            await way()
            times[name].append((time.perf_counter() - started) * 1000)
    await shell.close()
    for name, (first, *rest) in times.items():
        median, mean = statistics.median(rest), statistics.mean(rest)
        print(f"{name:10}  first {first:6.1f} ms  least {min(rest):5.1f}  median {median:5.1f}  mean {mean:5.1f}")


asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else ".").resolve()))
