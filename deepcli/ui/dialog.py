"""Questions on plain lines, for the moments before the prompt exists."""

import getpass
import sys
import termios
from collections.abc import Sequence

from deepcli.errors import UsageError
from deepcli.text import plain


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr)


def ask(question: str, default: str = "", *, secret: bool = False) -> str:
    """An answer that is not empty."""
    prompt = plain(f"{question} [{default}]: " if default else f"{question}: ")
    while not (answer := _read(prompt, secret=secret) or default):
        pass
    return answer


def confirm(question: str) -> bool:
    """No, unless the user says yes after seeing the question."""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return _read(f"{question} [y/N] ").lower() in ("y", "yes")


def choose(question: str, options: Sequence[str]) -> int:
    """The index of the option that the user picks."""
    numbers = [str(number) for number in range(1, len(options) + 1)]
    say("\n".join([question, *(f"  {number}. {option}" for number, option in zip(numbers, options, strict=True))]))
    while (answer := ask(f"Choose 1 to {len(options)}")) not in numbers:
        pass
    return numbers.index(answer)


def _read(prompt: str, *, secret: bool = False) -> str:
    try:
        return (getpass.getpass if secret else input)(prompt).strip()
    except KeyboardInterrupt:
        print()
        raise
    except EOFError:
        print()
        raise UsageError("No answer was given, so nothing was changed.") from None
