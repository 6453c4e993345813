"""What every sandbox promises: writes only where the boundary allows, no network, and no secrets."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar

import platformdirs

from deepcli.backends.shell.process import Launch

HIDDEN_NOTICE = "# Hidden by deep's sandbox"
"""What a command finds in a secret file."""
_INSTALLED_IN_CACHE = ("pypoetry", "node", "ms-playwright", "Cypress", "puppeteer", "huggingface", "torch")
"""These keep what cannot be fetched again with no network, and so stay in view, read-only."""
_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEYS?|AUTH|PASS|PAT|DSN|COOKIE|WEBHOOK)(?:_|$)"
    r"|TOKEN(?!IZ)|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|._PWD$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY")


@dataclass(frozen=True)
class Boundary:
    """Absolute paths with their links resolved. Of two that overlap, the deeper one holds."""

    project: tuple[Path, ...]
    readable: tuple[Path, ...]
    """To stay in view even within something hidden."""
    hidden: tuple[Path, ...]
    protected: tuple[Path, ...] = ()
    reserved: tuple[Path, ...] = ()
    """Protected, and not to be created either."""
    fixed: tuple[Path, ...] = ()
    """The links and folders on the way from a protected name to what it stands for. They must not be replaced."""


DrawBoundary = Callable[[bool], Awaitable[Boundary]]
"""Takes whether the command may write."""


class Sandbox(ABC):
    """One conversation's sandbox. Its commands share a temporary folder, and those of a project share a cache."""

    name: ClassVar[str]

    def __init__(self, project: Path, boundary: DrawBoundary, expose_env: Collection[str] = ()) -> None:
        self._project, self._boundary, self._expose_env = project, boundary, expose_env
        self._cache: Path | None = None

    @cached_property
    def problem(self) -> str:
        """Why it does not work on this machine, and what to do. Empty if it works."""
        return self.try_out()

    @abstractmethod
    def try_out(self) -> str: ...

    @abstractmethod
    def is_private(self, path: Path) -> bool:
        """Whether commands have a `path` of their own, in place of the machine's."""

    @abstractmethod
    def wrap(self, launch: Launch, boundary: Boundary, cache: Path, *, writable: bool) -> Launch: ...

    @abstractmethod
    def close(self) -> None: ...

    async def confine(self, launch: Launch, *, writable: bool) -> Launch:
        boundary = await self._boundary(writable)
        if self._cache is None or not self._cache.is_dir():
            self._cache = _open_cache(self._project)
        cache = self._cache
        env = {
            name: value for name, value in launch.env.items() if name in self._expose_env or not _is_secret(name, value)
        }
        env |= {"XDG_CACHE_HOME": str(cache), "npm_config_cache": f"{cache}/npm", "DEEP_SANDBOX": "1"}
        return self.wrap(replace(launch, env=env), boundary, cache, writable=writable)


def _open_cache(project: Path) -> Path:
    """The user's own cache is never written to, since programs outside the sandbox trust it."""
    ours = platformdirs.user_cache_path("deep")
    cache = ours / "sandbox" / hashlib.sha256(bytes(project)).hexdigest()[:16]
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in _INSTALLED_IN_CACHE:
        with suppress(FileExistsError):
            if (ours.parent / name).is_dir():
                (cache / name).symlink_to(ours.parent / name)
    return cache.resolve()


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    by_name = _SECRET_VARIABLE.search(name) and not name.startswith("GIT_CONFIG_KEY_")
    return bool(by_name or _SECRET_VALUE.search(value))
