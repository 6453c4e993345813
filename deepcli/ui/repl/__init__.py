"""The interactive front end. It is inline: what is finished goes to the terminal's own scrollback, once.

A key goes from `terminal.keyboard` through `input.keys` to the `dispatcher`, which talks to the session. The
session's events go to the `transcript`, are made into lines by `draw` and `markdown`, are stacked around the prompt
by the `view`, and reach the screen through `terminal.display`.
"""

import asyncio
from collections.abc import Sequence

from deepcli.app.config import Config
from deepcli.ui.repl.main import Repl


def run_repl(
    config: Config,
    *,
    prompt: str | None = None,
    files: Sequence[str] = (),
    resume: str | None = None,
    resumable: bool = True,
) -> int:
    """Talk with the user until they leave, and return the exit code. `files` go with the first prompt.

    Unless the conversation is `resumable`, as that of the tour is not, the last line does not say how to go on.
    """

    async def run() -> int:
        return await Repl(config, resumable).run(prompt, files, resume)

    return asyncio.run(run())
