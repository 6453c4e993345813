"""What the snapshots around a command cost, against `git status`: python bench/snapshots.py [FILES]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from deepcli.undo import CheckpointStore, scanner
from deepcli.undo.journal import Journal


def make_repository(root: Path, files: int) -> None:
    for n in range(files):
        path = root / f"package{n // 1000}/module{n // 20}/file{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"def function_{n}_{k}(value):\n    return value + {k}\n\n" for k in range(20)))
    git = "git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0"
    subprocess.run(
        f"git init -q && git add -A && {git} commit -qm Start && git status",
        shell=True,
        cwd=root,
        check=True,
        capture_output=True,
    )


def command(journal: Journal) -> None:
    """All that undo does for a command that changes one file."""
    deque(journal.snapshot(), 0)
    call = journal.begin("bench", "command", "make")
    with open(journal.tree.root / "package0/module0/file0.py", "a") as file:
        file.write("# changed\n")
    deque(journal.snapshot(), 0)
    journal.end(call)
    assert len(journal.changes([call])) == 1


def report(name: str, work: Callable[[], object], times: int = 1) -> None:
    samples: list[tuple[float, float]] = []
    for _ in range(times):
        wall, cpu = time.perf_counter(), time.process_time() + sum(os.times()[2:4])
        work()
        samples.append((time.perf_counter() - wall, time.process_time() + sum(os.times()[2:4]) - cpu))
    wall, cpu = (statistics.median(column) * 1000 for column in zip(*samples, strict=True))
    print(f"{name:<42}{wall:10.1f} ms{cpu:10.1f} ms of CPU")


def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, directory = Path(scratch, "project"), Path(scratch, "store")
        make_repository(root, files)
        report("git status", lambda: subprocess.run(["git", "status"], cwd=root, capture_output=True), 9)
        with closing(CheckpointStore(directory)) as store:
            report("the first snapshot ever", lambda: store.warm_up(root))
        with closing(CheckpointStore(directory)) as store:
            report("the first snapshot of a later session", lambda: store.warm_up(root))
            report("both snapshots around a command", lambda: command(store.journal(root)), 25)
            report("closing", store.close)
        scanner.WATCH_ABOVE = sys.maxsize
        with closing(CheckpointStore(directory)) as store:
            report("both snapshots, without inotify", lambda: command(store.journal(root)), 5)
        print(f"The store takes {sum(file.stat().st_size for file in directory.rglob('*.db')) / 1e6:.1f} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
