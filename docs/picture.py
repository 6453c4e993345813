"""Makes docs/deep.svg: the installed `deep` mends a small project in tmux, led by a scripted model.

Usage: python docs/picture.py [COLUMNS [FILE]]
"""

import io
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from deepcli.testing import Reply, ScriptedModel

FILES = {
    "shop/prices.py": "def total(items, discount=0):\n"
    "    subtotal = sum(item.price * item.count for item in items)\n"
    "    return round(subtotal - discount, 2)\n",
    "test_prices.py": "import unittest\nfrom shop.prices import total\n\n\nclass Prices(unittest.TestCase):\n"
    "    def test_never_negative(self):\n        self.assertEqual(total([], 5), 0)\n",
}
STEPS = [
    ("Keep the total from going negative", "Fixing the total"),
    ("Run the tests", "Running the tests"),
    ("Check the other callers", "Checking the other callers"),
]
PALETTE = ["1c1f26", "f07178", "8fd18a", "e6c07b", "73a7f5", "c792ea", "66c9d6", "d7dae0"]
FRAME = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, Consolas, "DejaVu Sans Mono", monospace; }}
.{unique_id}-title {{ font: 16px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{backgrounds}{matrix}</g>
</svg>
"""


def todos(done):
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(STEPS)
    items = [{"content": c, "active_form": a, "status": s} for (c, a), s in zip(STEPS, statuses, strict=False)]
    return "write_todos", {"todos": items}


def script():
    edit = {"path": "shop/prices.py", "old_text": "subtotal - discount", "new_text": "max(subtotal - discount, 0)"}
    cause = "`total` subtracts the discount **without a floor**, so a large coupon makes the shop pay the customer."
    replies = [
        Reply(calls=[("read_file", {"path": "shop/prices.py"})]),
        Reply(cause, [todos(0), ("edit_file", edit)]),
        Reply(calls=[todos(1), ("execute", {"command": "python3 -m unittest -q"})]),
        Reply(calls=[todos(2)]),
        Reply("The tests pass. Next, the code that relied on a negative total. " + " " * 200, delta_pause=1),
    ]
    for n, reply in enumerate(replies):
        reply.usage = (9_000 + 2_000 * n, 7_000 + 2_000 * n if n else 0, 150)
    return replies


def capture(home, columns):
    project = home / "shop"
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    with ScriptedModel(script()) as model:
        env = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **model.env()}

        def tmux(*args):
            command = ["tmux", "-u", "-f", os.devnull, "-S", home / "socket", *args]
            return subprocess.check_output(command, env=env, cwd=project, text=True)

        deep = [str(Path(sys.executable).with_name("deep")), "-m", "anthropic:claude-sonnet-4-6"]
        deep += ["--permission-mode", "auto", "A big coupon makes the order total negative. Fix it."]
        tmux("new-session", "-d", "-x", str(columns), "-y", "50", shlex.join(deep))
        try:
            deadline = time.monotonic() + 60
            while "negative total." not in (screen := tmux("capture-pane", "-p", "-e")):
                assert time.monotonic() < deadline, screen
                time.sleep(0.1)
            tmux("send-keys", "-l", "also add a line to the changelog")
            time.sleep(0.5)
            return tmux("capture-pane", "-p", "-e").strip() + "\n"
        finally:
            tmux("kill-server")


def as_svg(screen, columns):
    colours = [tuple(bytes.fromhex(colour)) for colour in PALETTE]
    console = Console(record=True, width=columns, file=io.StringIO())
    console.print(Text.from_ansi(screen, no_wrap=True))
    theme = TerminalTheme(colours[0], colours[-1], colours)
    return console.export_svg(title="deep, with a scripted model", theme=theme, code_format=FRAME, unique_id="deep")


def main(columns=88, file=Path(__file__).with_name("deep.svg")):  # noqa: B008
    with tempfile.TemporaryDirectory() as home:
        Path(file).write_text(as_svg(capture(Path(home).resolve(), int(columns)), int(columns)))


if __name__ == "__main__":
    main(*sys.argv[1:])
