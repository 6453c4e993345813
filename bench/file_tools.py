"""Time the file tools on a tree of 100,000 files, a 50 MB file and a 2 GB file.

    python bench/file_tools.py SCRATCH_FOLDER

It needs 2.5 GB there, and removes what it made. CPU time includes ripgrep's.
"""

import os
import resource
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from pydantic_ai.exceptions import ToolFailed

from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps
from deepcli.features.files import attach
from deepcli.features.files.changes import plan_edit
from deepcli.features.files.encoding import Encoding
from deepcli.features.files.reading import page
from deepcli.features.files.search import Search
from deepcli.features.files.seen import Seen


def source(first, count):
    return "".join(f"def step_{n}(value):\n    return value + {n}  # one more\n" for n in range(first, first + count))


def timed(name, work):
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    with suppress(ToolFailed):
        work()
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{name:44} {wall:6.2f} s wall {cpu:6.2f} s CPU, peak so far {peak} MB", flush=True)


def main(root):
    deps = DeepAgentDeps(LocalBackend(root, confined=False))
    backend = deps.backend

    def search():
        return Search(backend, lambda path: True)

    def edit(old, new):
        backend.write("large.py", plan_edit(backend, Seen.by(deps), "large.py", old, new).data)

    (root / ".gitignore").write_text("".join(f"*.out{n}\ncache{n}/\n/top{n}/*.tmp\n" for n in range(30)))
    for n in range(100_000):
        folder = root / f"tree/{n // 1000}/{n // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.py").write_text(source(n * 40, 40))
    timed("100,000 files: glob, one hit", lambda: search().glob(".", "**/99999.py"))
    timed("100,000 files: grep, common word", lambda: search().grep("return", ".", ""))
    timed("100,000 files: grep, one hit", lambda: search().grep(r"step_3999999\(", ".", ""))
    os.environ["PATH"] = ""
    timed("100,000 files: the same without ripgrep", lambda: search().grep(r"step_3999999\(", ".", ""))

    block = source(0, 10_000)
    with (root / "huge.py").open("w") as file:
        file.writelines(block for _ in range(2 * 10**9 // len(block) + 1))
    timed("2 GB: read the first page", lambda: attach(deps, "huge.py"))
    timed("2 GB: read from line 70,000,000", lambda: page(backend.open("huge.py"), Encoding(), 70_000_000, 2000))
    timed("2 GB: grep, no hit", lambda: search().grep("absent", "huge.py", ""))

    backend.write("large.py", source(0, 830_000))
    timed("50 MB: read the first page", lambda: attach(deps, "large.py"))
    timed("50 MB: exact edit", lambda: edit("step_800000(", "renamed("))
    timed("50 MB: edit matched by whitespace", lambda: edit("\treturn value + 800001  # one more", "\treturn 0"))
    timed("50 MB: miss, with the nearest text", lambda: edit("def step_800002(v):\n    return v + 800002", "x"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        main(Path(scratch))
