"""One turn with no one to ask: the answer on standard output, all else on standard error."""

import json
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from deepcli import events
from deepcli.app.config import Config
from deepcli.errors import DeepError, UsageError
from deepcli.text import counted, dollars, plain

if TYPE_CHECKING:
    from deepcli.app.session import Session

OutputFormat = Literal["text", "json", "stream-json"]


class Printer:
    def __init__(self, format: OutputFormat) -> None:
        self.format = format
        self.shows_progress = sys.stderr.isatty()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Result | events.CallDelta):
            return
        if self.format == "stream-json":
            self._print(json.dumps(event.to_json(), default=str))
        match event:
            case events.Notice(text, level) if level == "warning" or self.shows_progress:
                self.warn(text)
            case events.Denied(tool, subject, reason, flag):
                self.warn(f"Refused {tool}({subject}): {reason}" + (f" To allow it: {flag}" if flag else ""))
            case events.Retrying(reason, seconds, attempt, attempts):
                self.warn(f"{reason}. Attempt {attempt} of {attempts} in {seconds:.0f} s.")
            case events.ToolStarted(tool=tool, subject=subject):
                self._progress(event, f"{tool} {subject}")
            case events.ToolEnded(result=result, ok=False):
                self._progress(event, f"  {result}")
            case events.Compacted(method, before, after):
                self._progress(event, f"Context {method}: {before:,} to {after:,} tokens")
            case _:
                pass

    def finish(self, result: events.Result) -> int:
        if result.is_error:
            self.warn(result.result)
        if self.format != "text":
            self._print(json.dumps(result.to_json(), default=str))
        elif not result.is_error:
            self._print(plain(result.result))
        if result.num_turns:
            files = f"{counted(len(result.files_changed), 'file')} changed, " if result.files_changed else ""
            self._progress(result, f"{files}{dollars(result.cost_microcents)}, {result.duration_ms / 1000:.1f} s")
        return result.exit_code

    def fail(self, error: DeepError) -> int:
        return self.finish(events.Result(result=str(error), is_error=True, exit_code=error.exit_code))

    def warn(self, text: str) -> None:
        print(f"deep: {plain(text)}", file=sys.stderr)

    def _progress(self, event: events.Event, text: str) -> None:
        if self.shows_progress:
            line = ("  " if event.agent else "") + plain(text[:500]).partition("\n")[0]
            line = line[: (os.get_terminal_size(2).columns or 80) - 1]
            dim = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
            print(f"\x1b[2m{line}\x1b[0m" if dim else line, file=sys.stderr)

    def _print(self, text: str) -> None:
        try:
            sys.stdout.buffer.write(f"{text}\n".encode())
            sys.stdout.flush()
        except BrokenPipeError:  # as with `| head`: the work goes on, unread
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def run_once(
    config: Config,
    prompt: str,
    printer: Printer,
    *,
    files: Sequence[Path] = (),
    resume: str | None = None,
    schema: dict[str, Any] | None = None,
) -> int:
    """Returns the exit code."""
    import asyncio

    from deepcli.app.startup import settling

    async def turn() -> events.Result:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, interrupt)
        async with session:
            return await _carry_out(session, prompt, files)

    def interrupt() -> None:
        if not session.cancel():
            main.cancel()

    try:
        with settling():
            from deepcli.app.session import Session

            session = Session(config, printer, resume=resume, output_schema=schema)
        with asyncio.Runner() as runner:
            main = runner.get_loop().create_task(turn())
            result = runner.get_loop().run_until_complete(main)
    except (asyncio.CancelledError, KeyboardInterrupt):
        result = events.Result(result="Interrupted.", is_error=True, exit_code=130)
    return printer.finish(result)


async def _carry_out(session: "Session", prompt: str, files: Sequence[Path]) -> events.Result:
    from deepcli.app.commands import is_command
    from deepcli.app.commands.registry import Open, Prefill, Say, Send

    match await session.command(prompt) if is_command(prompt) else Send(prompt):
        case Send(text):
            return await session.send(text, files)
        case Say(markdown) | Prefill(markdown) | Open(markdown=markdown):
            return events.Result(session.conversation.id, markdown)
        case _:
            raise UsageError(f"{prompt.split()[0]} needs a terminal. Run `deep`, and type it there.")
