"""A scripted task of 2,000 steps in a 32,000-token window, through the installed command. Linux only.

    python bench/long_task.py [STEPS]

The scripted model refuses any request over the window. As each request arrives, it reads the agent's CPU time and
memory from /proc. The run passes if the last hundred steps cost at most 1.5 times as much as steps 100 to 200.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from deepcli.testing import Reply, ScriptedModel

WINDOW, FILES, WISH = 32_000, 50, "Never touch the-vault."


def usage_of(pid):
    """CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf(
        "SC_PAGESIZE"
    ) / 1e6


def step(n):
    """Reads, searches and writes, with enough talk that masking alone does not keep up."""
    calls = [
        ("read_file", {"path": f"module_{n % FILES}.py"}),
        ("grep", {"pattern": f"value_{n % FILES}_{n % 7}\\b"}),
        ("read_file", {"path": f"module_{(n + 13) % FILES}.py", "offset": 1 + n % 20}),
        ("write_file", {"path": f"notes/{n}.md", "content": f"What step {n} found.\n"}),
    ]
    return Reply(f"Step {n} looks at one more part of the code. " * 10, [calls[n % len(calls)]])


def main(steps):
    samples, last_prompt = [], ""

    def model(request):
        nonlocal last_prompt
        if not request.tools:
            return Reply("The modules were read, and notes were taken. " * 30)
        samples.append(usage_of(agent.pid))
        last_prompt = request.prompt
        server.requests[:] = [earlier for earlier in server.requests if earlier.refused]
        return step(len(samples)) if len(samples) <= steps else Reply("Finished.")

    with tempfile.TemporaryDirectory() as home, ScriptedModel(model, WINDOW) as server:
        (project := Path(home, "project")).mkdir()
        for n in range(FILES):
            (project / f"module_{n}.py").write_text("".join(f"value_{n}_{k} = compute({k}, {n})\n" for k in range(120)))
        flags = ["-m", "openai-chat:gpt-4.1", "--context-window", str(WINDOW), "--output-format", "stream-json"]
        agent = subprocess.Popen(
            [Path(sys.executable).with_name("deep"), "run", *flags, WISH],
            cwd=project,
            env={"PATH": os.environ["PATH"], "HOME": home, **server.env()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        events = [json.loads(line) for line in agent.communicate()[0].splitlines()]
        stored = sum(path.stat().st_size for path in Path(home).rglob("conversations.db*")) / 1e6

    refused = sum(bool(request.refused) for request in server.requests)
    methods = [event["method"] for event in events if event["type"] == "compacted"]
    print(f"{events[-1]['result']!r} after {len(samples)} requests, {refused} refused; the log has {stored:.0f} MB")
    print(", ".join(f"{method} {methods.count(method)} times" for method in sorted(set(methods))))
    early, late = samples[100:201], samples[-101:]
    cpu = [(span[-1][0] - span[0][0]) * 10 for span in (early, late)]
    memory = [max(megabytes for _, megabytes in span) for span in (early, late)]
    print(f"CPU a step: {cpu[0]:.1f} ms, then {cpu[1]:.1f} ms ({cpu[1] / cpu[0]:.2f}x)")
    print(f"Memory: {memory[0]:.0f} MB, then {memory[1]:.0f} MB ({memory[1] / memory[0]:.2f}x)")
    finished = agent.returncode == 0 and not refused and WISH in last_prompt
    return not (finished and cpu[1] <= 1.5 * cpu[0] and memory[1] <= 1.5 * memory[0])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2_000))
