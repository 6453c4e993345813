"""How a command's end is put to the model."""

import re

from deepcli.backends.shell import Completed
from deepcli.backends.shell.sandbox import HIDDEN_NOTICE
from deepcli.text import plain

_CAUSES = {
    "cannot write outside the project, nor to .git, .deep, .claude or .mcp.json": re.compile(
        r"Read-only file system|EROFS|readonly database|Device or resource busy|Operation not permitted", re.IGNORECASE
    ),
    "has no network, and a localhost of its own": re.compile(
        r"Network is unreachable|Could(?:n't| not) (?:resolve|connect)|failure in name resolution|Name or service not"
        r"|nodename nor servname|failed to lookup address|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED|dns error"
        r"|Connection refused|Failed to (?:connect|establish)|Cannot connect|docker\.sock",
        re.IGNORECASE,
    ),
    "hides secret files and variables": re.compile(
        rf"{HIDDEN_NOTICE}|\B\.(?:env|ssh|aws|gnupg)\b|\b[A-Z_]+_(?:KEY|TOKEN|SECRET|PASSWORD)\b|locate credentials"
    ),
    "shows no process or user but its own": re.compile(r"No such process|no new privileges|^sudo: ", re.MULTILINE),
}


def readable(output: str) -> str:
    """What a terminal would have left on the screen: no colours, and of a progress bar only its last state."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return plain("\n".join(lines)).rstrip()


def ending(done: Completed, timeout: float | None) -> list[str]:
    """The notes that follow the output."""
    notes: list[str] = []
    if done.sandboxed and (causes := _sandbox_causes(done)):
        notes.append(f"[This ran in the sandbox, which {causes}. If that is why it failed, set unsandboxed=true.]")
    if done.timed_out:
        notes.append(f"[Timed out after {timeout:g} s, and was ended. Raise timeout, or set background=true.]")
    elif done.exit_code:
        notes.append(f"[exit code {done.exit_code}]")
    return notes


def _sandbox_causes(done: Completed) -> str:
    """A pipe or a `;` can hide a failure, so the last lines count even after exit code 0, but for loose signs."""
    if done.exit_code == 0:
        last = done.output[-500:]
        return "; and ".join(cause for cause in list(_CAUSES)[:2] if _CAUSES[cause].search(last))
    return "; and ".join(cause for cause, sign in _CAUSES.items() if sign.search(done.output))
