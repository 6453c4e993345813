"""The settings that a session runs with, after precedence and trust have been applied."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from deepcli.events import Mode

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh"]


@dataclass(frozen=True)
class Rules:
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


@dataclass(frozen=True)
class SandboxSettings:
    enabled: bool = True
    expose_env: tuple[str, ...] = ()
    expose_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class HookSettings:
    event: str
    command: str
    matcher: str | None = None
    timeout: float = 60
    condition: str | None = None
    background: bool = False
    claude_names: bool = False
    """It comes from Claude Code's settings, and sees that program's tool and argument names."""


@dataclass(frozen=True)
class McpServer:
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict[str, str])
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict[str, str])
    oauth: bool = False
    sse: bool = False
    timeout: float = 60


@dataclass(frozen=True)
class Provider:
    base_url: str
    api_key_env: str | None = None


@dataclass(frozen=True)
class Config:
    cwd: Path
    """Where `deep` was started: relative paths and commands start here."""
    root: Path
    """The project: the nearest folder at or above `cwd` with `.deep/` or `.git`, or else `cwd`."""
    trusted: bool = False
    warnings: tuple[str, ...] = ()
    """What to tell the user at the start, such as the settings that were left out for want of trust."""

    model: str | None = None
    fallback_model: str | None = None
    effort: Effort | None = None
    style: str | None = None
    permission_mode: Mode = "edit"
    add_dirs: tuple[str, ...] = ()
    max_budget_usd: float | None = None
    max_turns: int | None = None
    context_window: int | None = None
    stream_timeout: float | None = None
    verify: str | None = None
    search_url: str | None = None
    teams: bool = False
    share_claude_md: bool = False
    permissions: Rules = Rules()
    sandbox: SandboxSettings = SandboxSettings()
    hooks: tuple[HookSettings, ...] = ()
    mcp: dict[str, McpServer] = field(default_factory=dict[str, McpServer])
    providers: dict[str, Provider] = field(default_factory=dict[str, Provider])
    prices: dict[str, dict[str, Any]] = field(default_factory=dict[str, dict[str, Any]])
