"""The subagents of a session: those of the user's files, with their models and skills."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from pydantic_ai.models import Model

from deepcli.app.config import Config
from deepcli.app.extensions.agent_files import AgentFile
from deepcli.app.models import full_name, model_name, resolve_model
from deepcli.app.models.providers import user_has
from deepcli.deps import DeepAgentDeps
from deepcli.errors import DeepError
from deepcli.events import Notice
from deepcli.extension_files.discovery import Report
from deepcli.extension_files.skills import Skill, by_any_name
from deepcli.features.faults import Backoff
from deepcli.features.subagents.config import SubAgentConfig

_NOTICE = "claude_md_notice"


def subagents_of(
    files: Iterable[AgentFile], skills: Sequence[Skill], config: Config, report: Report
) -> list[SubAgentConfig]:
    connect = cache(partial(_connect, config, report))
    offered = by_any_name([skill for skill in skills if skill.for_model])
    subagents: list[SubAgentConfig] = []
    for file in files:
        subagent = file.config.copy()
        subagent.setdefault("max_retries", Backoff().retries)  # As patient as the main agent.
        if isinstance(name := subagent.get("model"), str):
            subagent["model"] = partial(connect, name if ":" in name else name.lower(), file.trusted)
        for name in file.skills:
            if skill := offered.get(name.lower()):
                subagent["instructions"] += f"\n\n{skill.present(skill.text(config.root))}"
            else:
                report(f"{file.path} asks for the skill {name}, which is missing or is hidden from the model.")
        subagents.append(subagent)
    return subagents


def _connect(config: Config, report: Report, name: str, trusted: bool) -> Model | None:
    """`None` stands for the parent's model."""
    try:
        name = full_name(name, config)
        if name == model_name(config):
            return None
        if not (trusted or user_has(name, config)):
            raise DeepError("It is not at a provider that you have set up, and the folder is not trusted.")
        return resolve_model(name, config)
    except DeepError as error:
        report(f"Subagents that ask for the model {name} use their parent's. {error}")
        return None


def mention_claude_md(config: Config, deps: DeepAgentDeps) -> None:
    """Say, once in a conversation, that the project's only context file does not reach subagents."""
    folders = [folder for folder in (config.cwd, *config.cwd.parents) if folder.is_relative_to(config.root)]

    def has(*names: str) -> bool:
        return any((folder / name).is_file() for folder in folders for name in names)

    unseen = not config.share_claude_md and has("CLAUDE.md", ".claude/CLAUDE.md") and not has("DEEP.md", "AGENTS.md")
    if unseen and deps.conversation and not deps.conversation.entries(_NOTICE):
        deps.conversation.append(_NOTICE, {})
        deps.emit(Notice("Subagents do not see CLAUDE.md. To share it: deep config set share_claude_md true"))
