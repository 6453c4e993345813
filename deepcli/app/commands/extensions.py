"""/skills, /style, /hooks, /mcp, /init and /review."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from deepcli.app.commands.registry import Command, Outcome, Say, Send
from deepcli.errors import UsageError
from deepcli.extension_files.bundled import bundled
from deepcli.extension_files.front_matter import read_document
from deepcli.extension_files.skills import search
from deepcli.features.mcp import Connection
from deepcli.features.styles import resolve_style
from deepcli.text import did_you_mean

if TYPE_CHECKING:
    from deepcli.app.session import Session

INIT = """Write a short AGENTS.md at the root of this project, for a coding agent that has never seen it.

First read the README, the build and CI files, any instructions for other agents, and a few typical source files.
Then write at most 40 lines: what the project is, in a sentence; the exact commands to set up, build, lint and test, \
and to run one test; the layout, only where the names do not tell it; and the conventions and traps that a newcomer \
would get wrong. State only what you saw in the files, and leave out advice that holds for any project.
If AGENTS.md exists, keep what is true in it and change only what is wrong or missing."""


def _bullets(lines: Iterable[str], if_none: str) -> Say:
    return Say("\n".join(f"- {line}" for line in lines) or if_none)


def _gist(text: str) -> str:
    """The start of a description, as Markdown that shows it as it was written."""
    return re.sub(r"[\\`*_\[\]<>&~]", r"\\\g<0>", " ".join(text.split())[:160])


async def skills(session: "Session", words: str) -> Outcome:
    found = search(session.extensions.skills, words) if words else session.extensions.skills
    return _bullets((f"`{skill.name}` {_gist(skill.description)}" for skill in found), f"No skill matches {words}.")


async def style(session: "Session", name: str) -> Outcome:
    styles = session.extensions.styles()
    if not name:
        current = styles.get((session.config.style or "").lower())
        lines = (
            f"`{s.name}` {_gist(s.description)}{' **(in use)**' * (s == current)}"
            for s in dict.fromkeys(styles.values())
        )
        return _bullets([*lines, "`default` No style"], "")
    chosen = None if name.lower() == "default" and "default" not in styles else resolve_style(name, styles).name
    await session.reconfigure(style=chosen)
    return Say(f"The style is now {chosen or 'the default'}.")


async def hooks(session: "Session", _: str) -> Outcome:
    lines = (
        f"**{hook.event}** on `{hook.matcher or '*'}`: `` {hook.command} ``" for hook in session.extensions.hooks.hooks
    )
    untrusted = "" if session.config.trusted else " This folder's own would need `deep trust`."
    return _bullets(lines, f"No hooks are active. Add `[[hooks]]` to `.deep/config.toml`.{untrusted}")


async def mcp(session: "Session", arguments: str) -> Outcome:
    servers = {server.name: server for server in session.extensions.servers}
    if not arguments:
        return _bullets(map(_status, servers.values()), "No MCP server is active. Add one with `deep mcp add`.")
    name = arguments.removeprefix("restart ").strip()
    if name not in servers:
        raise UsageError(f"There is no MCP server named {name}.{did_you_mean(name, servers)} /mcp lists them.")
    if name != arguments:
        await servers[name].restart()
        return Say(f"Starting {name} again.")
    lines = (f"`{tool.name}` {_gist(tool.description or '')}" for tool in servers[name].tools)
    return _bullets(lines, _status(servers[name]))


def _status(server: Connection) -> str:
    detail = {"starting": "", "ready": f", {len(server.tools)} tools", "failed": f": {server.problem}"}
    return f"`{server.name}` {server.state}{detail[server.state]}"


async def init(session: "Session", wishes: str) -> Outcome:
    return Send(f"{INIT}\nThe project's root is {session.config.root}.\n\n{wishes}".strip())


async def review(session: "Session", target: str) -> Outcome:
    _, method = read_document(bundled("skills") / "code-review" / "SKILL.md")
    return Send(f"Review {f'this: {target}' if target else 'the current changes.'}\n\n{method}")


COMMANDS = [
    Command("skills", "List or search the skills", skills, "[words]", during_turn=True),
    Command("style", "Show or change the output style", style, "[name]"),
    Command("hooks", "List the active hooks", hooks, during_turn=True),
    Command("mcp", "Show the MCP servers, or restart one", mcp, "[[restart] name]", during_turn=True),
    Command("init", "Write a short AGENTS.md for this project", init),
    Command("review", "Review the current changes, or what you name", review, "[what]"),
]
