"""The interactive front end. It is inline: what is finished goes to the terminal's own scrollback, once.

A key goes from `terminal.keyboard` through `input.keys` to the `dispatcher`, which hands each message in turn to the
`driver` of the session. The session's events go to the `transcript`, are made into lines by `draw` and `markdown`, are
stacked around the prompt by the `view`, and reach the screen through `terminal.display`.

Only what typing needs is imported before the prompt shows. The settings, and `conversation` with all that it
imports, are loaded behind it.
"""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deepcli.ui.repl.loading import Opening
from deepcli.ui.repl.main import Repl

if TYPE_CHECKING:
    from deepcli.app.config import Config


def run_repl(config: "Config", *, prompt: str | None = None, resumable: bool = True) -> int:
    """Talk with the user until they leave, and return the exit code."""
    return run_prompt_first(config.cwd, lambda: Opening(config, resumable=resumable), prompt)


def run_prompt_first(cwd: Path, prepare: Callable[[], Opening], prompt: str | None, files: Sequence[Path] = ()) -> int:
    """As `run_repl`, with the settings read by `prepare` behind the prompt. If it raises, the screen is as it was."""

    async def run() -> int:
        return await Repl(cwd).run(prepare, prompt, files)

    code = asyncio.run(run())
    if not os.isatty(1):  # it has hung up. Python would fail to flush it at exit, and make the code 120
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    return code
