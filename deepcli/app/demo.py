"""The tour's scratch project, and the script that stands in for a model there."""

import os
import shlex
import shutil
import sys
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from deepcli.app.config import Config, Provider, Rules
from deepcli.testing import Reply, Request, ScriptedModel

TASK = "The tests fail. Find out why, and fix it."
FILES = {
    "basket.py": '''def total(prices, discount_percent=0):
    """The price of a basket, in cents."""
    subtotal = sum(prices)
    return subtotal - subtotal * discount_percent // 10
''',
    "test_basket.py": """from basket import total

failures = 0
for discount, wanted in [(0, 1000), (20, 800)]:
    got = total([250, 750], discount)
    failures += got != wanted
    print(f"{discount}% off 1000 is {got}:", "passed" if got == wanted else f"FAILED, wanted {wanted}")
raise SystemExit(failures)
""",
}
TEST = f"{'python3' if shutil.which('python3') else shlex.quote(sys.executable)} -B test_basket.py"
STEPS = {"Run the tests": "Running the tests", "Fix the bug": "Fixing the bug", "Test again": "Testing again"}
FIXED = """Fixed: `total` divided the discount by 10, where a percentage needs **100**. Both tests pass now.

My words were scripted; the test runs, the edit and its checkpoint were real."""
STOPPED = "The tests did not pass, and a script cannot adapt as a model would. `deep doctor` may show why."
AFTERWARDS = """I am a script, and I am out of lines. The rest of deep is real: try `/diff`, `/rewind`, `/redo`, \
`!cat basket.py` or `/help`. Ctrl+D leaves, and `deep` then helps you to set up a real model."""


def _todos(done: int) -> tuple[str, dict[str, object]]:
    statuses = ["completed"] * done + ["in_progress", "pending", "pending"]
    todos = [
        {"content": content, "active_form": active, "status": status}
        for (content, active), status in zip(STEPS.items(), statuses, strict=False)
    ]
    return "write_todos", {"todos": todos}


SCRIPT = [
    Reply("I will see how they fail first.", [_todos(0), ("execute", {"command": TEST})]),
    Reply("The discount is far too large. Here is the code.", [_todos(1), ("read_file", {"path": "basket.py"})]),
    Reply("", [("edit_file", {"path": "basket.py", "old_text": "// 10", "new_text": "// 100"})]),
    Reply("", [_todos(2), ("execute", {"command": TEST})]),
    Reply("", [_todos(3)]),
]


class Player:
    """Plays the script once, and claims success only if the real test run had it."""

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._played = 0

    def __call__(self, request: Request) -> Reply:
        reply = self._line(request.tool_results)
        self._played += 1
        return replace(reply, delta_chars=16, delta_pause=self._pause)

    def _line(self, results: list[str]) -> Reply:
        on_script = len(results) == sum(len(reply.calls) for reply in SCRIPT[: self._played])
        if not on_script or self._played > len(SCRIPT):
            return Reply(AFTERWARDS)
        if self._played < len(SCRIPT):
            return SCRIPT[self._played]
        return Reply(FIXED if any(result.count("passed") == 2 for result in results) else STOPPED)


@contextmanager
def scratch_project(pause: float) -> Generator[Config]:
    """A project, a data folder and a model for the tour alone, so that it leaves nothing in the user's history."""
    with TemporaryDirectory(prefix="deep-demo-") as scratch, ScriptedModel(Player(pause)) as server:
        root, home = Path(scratch).resolve() / "shop", Path(scratch).resolve() / "home"
        root.mkdir()
        home.mkdir()
        for name, text in FILES.items():
            (root / name).write_text(text)
        os.environ.update({f"XDG_{kind}_HOME": f"{home}/{kind.lower()}" for kind in ("DATA", "CONFIG", "CACHE")})
        os.environ["no_proxy"] = "127.0.0.1"
        yield Config(
            root,
            root,
            model="demo:scripted",
            providers={"demo": Provider(f"{server.url}/v1")},
            permissions=Rules(allow=(f"execute({TEST})",)),
        )
