"""The subagents of a session: the built-in ones, and those in the user's files."""

from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from deepcli.app.agent_files import agent_files
from deepcli.app.config import Config
from deepcli.app.models import full_name, model_name, resolve_model
from deepcli.app.providers import user_has
from deepcli.errors import DeepError
from deepcli.events import Listener, Notice
from deepcli.extension_files.discovery import Report
from deepcli.features.subagents.config import BUILT_IN, SubAgentConfig

if TYPE_CHECKING:
    from pydantic_ai import RunContext
    from pydantic_ai.capabilities import Hooks
    from pydantic_ai.models import Model

    from deepcli.deps import DeepAgentDeps

_UNSEEN = "Subagents do not see CLAUDE.md. To share it: deep config set share_claude_md true"


@dataclass(frozen=True)
class Available:
    name: str
    description: str
    model: str
    tools: list[str] | None
    """`None` for all."""
    source: str
    """Its file, or `built in`."""


def available(config: Config, report: Report) -> list[Available]:
    found = [(each, "built in") for each in BUILT_IN]
    found += [(file.config, str(file.path)) for file in agent_files(config, report)]
    return [
        Available(
            each["name"],
            each["description"],
            str(each.get("model", "inherit")),
            list(each["tools"]) if "tools" in each else None,
            source,
        )
        for each, source in {each["name"]: (each, source) for each, source in found}.values()
    ]


def available_markdown(config: Config) -> str:
    problems: list[str] = []
    lines = [f"- **{each.name}** ({each.model}): {each.description}" for each in available(config, problems.append)]
    return "\n\n".join(["\n".join(lines), *problems, "Add your own in `.deep/agents/NAME.md`."])


def agent_options(config: Config, emit: Listener) -> dict[str, Any]:
    """Keywords for `create_deep_agent`."""
    from deepcli.features.faults import Backoff

    def warn(problem: str) -> None:
        emit(Notice(problem, "warning"))

    @cache
    def connect(name: str, trusted: bool) -> "Model | None":
        try:
            name = full_name(name, config)
            if name == model_name(config):
                return None
            if not (trusted or user_has(name, config)):
                raise DeepError("It is not at a provider that you have set up, and the folder is not trusted.")
            return resolve_model(name, config)
        except DeepError as error:
            warn(f"Subagents that ask for the model {name} use their parent's. {error}")
            return None

    subagents: list[SubAgentConfig] = []
    for file in agent_files(config, warn):
        subagents.append(file.config)
        file.config.setdefault("max_retries", Backoff().retries)  # As patient as the main agent.
        if isinstance(name := file.config.get("model"), str):
            file.config["model"] = partial(connect, name if ":" in name else name.lower(), file.trusted)
    return {
        "subagents": subagents,
        "include_teams": config.teams,
        "capabilities": [_claude_md_notice()] if not config.share_claude_md and _has_only_claude_md(config) else [],
    }


def _has_only_claude_md(config: Config) -> bool:
    folders = [folder for folder in (config.cwd, *config.cwd.parents) if folder.is_relative_to(config.root)]

    def has(*names: str) -> bool:
        return any((folder / name).is_file() for folder in folders for name in names)

    return has("CLAUDE.md", ".claude/CLAUDE.md") and not has("DEEP.md", "AGENTS.md")


def _claude_md_notice() -> "Hooks[DeepAgentDeps]":
    """Speaks once in a conversation, when its first subagent starts."""
    from pydantic_ai.capabilities import Hooks

    async def tell(ctx: "RunContext[DeepAgentDeps]") -> None:
        if ctx.deps.agent and (conversation := ctx.deps.conversation) and not conversation.entries("claude_md_notice"):
            conversation.append("claude_md_notice", {})
            ctx.deps.emit(Notice(_UNSEEN))

    return Hooks(before_run=tell)
