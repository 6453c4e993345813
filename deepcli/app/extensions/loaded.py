"""The extensions of one session, from its start to its end."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, Self

from deepcli.app.config import Config
from deepcli.app.extensions.agent_files import load_agents
from deepcli.app.extensions.places import load_skills, sources, user_folders
from deepcli.app.extensions.prompts import load_commands
from deepcli.app.extensions.servers import connections
from deepcli.app.extensions.subagents import mention_claude_md, subagents_of
from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.events import Event, Listener, Notice, Result, SubagentStarted
from deepcli.extension_files.bundled import bundled
from deepcli.features.hooks import Hook, HookRunner
from deepcli.features.mcp import McpTools
from deepcli.features.permissions import Policy
from deepcli.features.styles import OutputStyle, find_styles, resolve_style
from deepcli.features.web import Web

MCP_WAIT_SECONDS = 10


class Extensions:
    """With `wait_for_mcp`, entering gives the servers a few seconds. Without it, they join when they are ready."""

    def __init__(self, config: Config, emit: Listener, *, wait_for_mcp: bool) -> None:
        self._config, self._emit, self._wait_for_mcp = config, emit, wait_for_mcp
        self._reported: set[str] = set()
        self._deps: DeepAgentDeps | None = None
        self.skills = load_skills(config, self.report)
        self.commands = load_commands(config, self.skills, self.report)
        self.agents = load_agents(config, self.report)
        if sources(config, "styles"):
            self.styles()  # names the broken ones
        self.hooks = HookRunner(self._load_hooks(), config.cwd, config.root)
        self.servers = connections(config, self.report)
        self._tools = [Web(search_url=config.search_url), *([McpTools(self.servers)] if self.servers else [])]

    async def __aenter__(self) -> Self:
        for server in self.servers:
            server.start()
        if self._wait_for_mcp:
            try:
                await self._await_servers()
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(
            *(server.close() for server in self.servers),
            *([self.hooks.end(self._deps, "other")] if self._deps else []),
        )

    def begin(self, deps: DeepAgentDeps, source: str) -> None:
        """A conversation starts: `source` is `startup`, `resume`, `clear` or `fork`."""
        policy = deps.shared.get(Policy)
        if self._deps is None:
            self.hooks.mode = lambda: policy.mode
            deps.listeners.append(partial(self._follow, deps))
            for folder in [*user_folders("skills"), bundled("skills")]:
                policy.add_readable(folder)
        self._deps = deps
        if self.hooks.hooks:
            self.hooks.begin(deps, source)

    def options(self, config: Config) -> dict[str, Any]:
        """Keywords for `create_deep_agent`."""
        return {
            "skills": self.skills,
            "subagents": subagents_of(self.agents, self.skills, config, self.report),
            "include_teams": config.teams,
            "hooks": self.hooks.hooks,
            "output_style": resolve_style(config.style, self.styles()) if config.style else None,
            "capabilities": list(self._tools),
        }

    def styles(self) -> dict[str, OutputStyle]:
        return find_styles(sources(self._config, "styles"), self.report)

    def report(self, problem: str) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            self._emit(Notice(problem, "warning"))

    def _follow(self, deps: DeepAgentDeps, event: Event) -> None:
        if isinstance(event, Result):
            deps.shared.get(Policy).lend(())  # a command's `allowed-tools` hold for its turn
        elif isinstance(event, SubagentStarted):
            mention_claude_md(self._config, deps)

    def _load_hooks(self) -> list[Hook]:
        hooks: list[Hook] = []
        for hook in self._config.hooks:
            try:
                hooks.append(Hook(**vars(hook)))
            except UsageError as error:
                self.report(f"Skipped the hook `{hook.command}`: {error}")
        return hooks

    async def _await_servers(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(MCP_WAIT_SECONDS):
                for server in self.servers:
                    await server.settled.wait()
        for server in self.servers:
            if server.state == "starting":
                self.report(
                    f"The MCP server {server.name} is not ready after {MCP_WAIT_SECONDS} s. Going on without it."
                )
