"""From launch until a typed key shows, for `deep` and for the libraries that it stands on, and `--version`.

Usage: python bench/launch.py [RUNS]
"""

import os
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from deepcli.testing import ScriptedModel

KEY = "ж".encode()
DEEP = str(Path(sys.executable).with_name("deep"))
TYPER = """
import typer
def main(name: str = ""):
    {}
typer.run(main)
"""
PROMPT = (
    "from prompt_toolkit import Application, layout;"
    "Application(layout.Layout(layout.Window(layout.BufferControl()))).run()"
)
NO_GC = "import gc; gc.disable()"


def until_exit(command, **options):
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return time.monotonic()


def until_echo(command, **options):
    """The key is pressed once the program has taken the terminal, so the terminal's own echo cannot count."""
    screen, tty = os.openpty()
    termios.tcsetwinsize(tty, (40, 120))
    with subprocess.Popen(command, stdin=tty, stdout=tty, stderr=tty, **options) as process:
        while termios.tcgetattr(tty)[3] & termios.ECHO:
            assert process.poll() is None, os.read(screen, 1 << 16)
            time.sleep(0.001)
        os.write(screen, KEY)
        seen = b""
        while KEY not in seen:
            assert select.select([screen], [], [], 30)[0], seen
            seen += os.read(screen, 1 << 16)
        shown = time.monotonic()
        process.kill()
    os.close(screen)
    os.close(tty)
    return shown


CASES = {
    "Python alone": (until_exit, [sys.executable, "-c", "pass"]),
    "a bare Typer program": (until_exit, [sys.executable, "-c", TYPER.format("pass")]),
    "deep --version": (until_exit, [DEEP, "--version"]),
    "key: Typer and prompt-toolkit": (until_echo, [sys.executable, "-c", TYPER.format(PROMPT)]),
    "key: the same, with no collection": (until_echo, [sys.executable, "-c", NO_GC + TYPER.format(PROMPT)]),
    "key: deep": (until_echo, [DEEP, "--model", "openai-chat:gpt-4.1"]),
}


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(runs=21):
    samples = {name: [] for name in CASES}
    with tempfile.TemporaryDirectory() as home, ScriptedModel() as model:
        env = {"HOME": home, "PATH": os.environ["PATH"], "TERM": "xterm-256color", "LANG": "C.UTF-8", **model.env()}
        for _ in range(int(runs)):
            for name, (measure, command) in CASES.items():
                cpu, start = cpu_seconds(), time.monotonic()
                samples[name].append((measure(command, env=env, cwd=home) - start, cpu_seconds() - cpu))
    print(f"{'median ms':35} wall   CPU")
    for name, pairs in samples.items():
        wall, cpu = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
        print(f"{name:35} {wall:4.0f}  {cpu:4.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
