"""Lends the terminal to an editor or a full-screen view, and reaches the clipboard."""

import asyncio
import atexit
import base64
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from prompt_toolkit.application import get_app, in_terminal

from deepcli.errors import DeepError
from deepcli.text import decode

_COPIERS = {"pbcopy": "HOME", "wl-copy": "WAYLAND_DISPLAY", "xclip -selection clipboard": "DISPLAY"}
"""Each with the variable that must be set for it to work."""


@asynccontextmanager
async def terminal_lent() -> AsyncGenerator[None]:
    """Textual sets handlers for these signals and leaves them set, so they are put back afterwards."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT)}
    async with in_terminal():
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


async def edit_file(path: Path) -> None:
    editor = os.getenv("VISUAL") or os.getenv("EDITOR") or "vi"
    async with terminal_lent():
        process = await asyncio.create_subprocess_shell(f"exec {editor} {shlex.quote(str(path))}")
        try:
            code = await process.wait()
        except asyncio.CancelledError:
            process.terminate()
            await process.wait()
            raise
    if code:
        raise DeepError(f"The editor `{editor}` ended with exit code {code}. Set VISUAL or EDITOR to choose another.")


async def edit_text(text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="deep-") as folder:
        path = Path(folder, "message.md")
        path.write_bytes(text.encode(errors="replace"))
        await edit_file(path)
        return decode(path.read_bytes()).rstrip("\n")


def copy_to_clipboard(text: str) -> None:
    """Through the terminal, which works over ssh, and through the desktop, for terminals that ignore the first."""
    data = text.encode(errors="replace")
    get_app().output.write_raw(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    usable = (c.split() for c, variable in _COPIERS.items() if os.getenv(variable) and shutil.which(c.split()[0]))
    if command := next(usable, None):
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, input=data, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=2)


def save_clipboard_image() -> Path:
    from PIL import Image, ImageGrab

    try:
        image = ImageGrab.grabclipboard()
    except (OSError, NotImplementedError) as error:
        raise DeepError(f"Cannot read the clipboard: {error}. Give the image's path instead.") from error
    if not isinstance(image, Image.Image):
        raise DeepError("There is no image in the clipboard.")
    with tempfile.NamedTemporaryFile(prefix="deep-pasted-", suffix=".png", delete=False) as file:
        image.save(file, "PNG")
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return Path(file.name)
