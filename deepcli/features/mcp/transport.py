"""The two ways to reach a server: as a program that we start, or over HTTP."""

import hashlib
import os
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from deepcli.paths import data_dir
from deepcli.text import decode

if TYPE_CHECKING:
    from fastmcp.client.transports import ClientTransport

# The server gets a process group of its own, with a watcher in it that reads a FIFO which only we hold open for
# writing. When we close that, or die in any way at all, the read returns and the watcher kills the group.
_WATCHED = """exec 4<>"$0" 3<"$0" 4>&-; (sh -c 'read _; kill -KILL 0' <&3 >/dev/null 2>&1 &); exec "$@" 3<&-"""


@dataclass
class Program:
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: Path
    log: Path
    """Where its standard error goes."""
    _lifeline: ExitStack = field(default_factory=ExitStack, init=False)

    @contextmanager
    def transport(self, tell: Callable[[str], None]) -> Generator["ClientTransport"]:
        from fastmcp.client.transports import StdioTransport

        with TemporaryDirectory(prefix="deep-mcp-") as folder, self.log.open("w") as log, self._lifeline:
            fifo = os.path.join(folder, "lifeline")
            os.mkfifo(fifo)
            self._lifeline.callback(os.close, os.open(fifo, os.O_RDWR))
            args = ["-c", _WATCHED, fifo, self.command, *self.args]
            yield StdioTransport("/bin/sh", args, self.env, str(self.cwd), keep_alive=False, log_file=log)

    def abandon(self) -> None:
        self._lifeline.close()

    def explain(self, name: str, problem: str) -> str:
        """A program that fails has usually said why."""
        last_words = decode(self.log.read_bytes()[-2000:]).strip() if self.log.exists() else ""
        said = last_words.rpartition("\n")[2].rpartition("exec: ")[2]
        return f"{problem}. Its last output, in {self.log}: {said[:300]}" if said else problem


@dataclass
class Remote:
    url: str
    headers: dict[str, str] = field(default_factory=dict[str, str])
    sse: bool = False
    oauth: bool = False
    """Sign in through the browser if need be. After one sign-in, the stored tokens are used without this."""

    @property
    def tokens(self) -> Path:
        return data_dir("mcp") / f"tokens-v1-{hashlib.sha256(self.url.encode()).hexdigest()[:16]}"

    @contextmanager
    def transport(self, tell: Callable[[str], None]) -> Generator["ClientTransport"]:
        from fastmcp.client.transports import SSETransport, StreamableHttpTransport

        from deepcli.features.mcp.sign_in import SignIn

        auth = SignIn(self.tokens, tell) if self.oauth or self.tokens.exists() else None
        yield (SSETransport if self.sse else StreamableHttpTransport)(self.url, headers=self.headers, auth=auth)

    def abandon(self) -> None:
        """There is no process of ours to end."""

    def explain(self, name: str, problem: str) -> str:
        """The client does not pass on a refusal's status, so any may be a 401."""
        refused = "error response" in problem or "401" in problem
        return f"{problem}. If it wants you to sign in, run `deep mcp login {name}`" if refused else problem
