"""From a config to an agent. The command has no private door: all goes through `create_deep_agent`."""

from typing import Any

from pydantic_ai import Agent, ModelSettings
from pydantic_ai.models import Model

from deepcli.agent import create_deep_agent
from deepcli.app.config import Config
from deepcli.app.models import is_local, model_name, resolve_model
from deepcli.app.settings.claude import claude_dir
from deepcli.deps import DeepAgentDeps
from deepcli.features.ask_user import AskUser
from deepcli.features.plan import PlanMode
from deepcli.paths import config_dir

SILENCE_SECONDS = 300
"""A hosted model that sends nothing for this long is asked again. A local one has six times as long."""


def build_agent(
    config: Config, model: Model, *option_sets: dict[str, Any], has_user: bool
) -> Agent[DeepAgentDeps, Any]:
    """Later sets of options win, but their `capabilities` add up."""
    options: dict[str, Any] = {
        "image_support": True,
        "context_discovery": True,
        "context_user_dirs": [claude_dir(), config_dir()],
        "project_root": config.root,
        "share_claude_md": config.share_claude_md,
        "model_settings": _model_settings(config),
        "fallback_model": config.fallback_model and resolve_model(config.fallback_model, config),
    }
    capabilities: list[Any] = [AskUser()] if has_user else []
    if has_user or config.permission_mode == "plan":
        capabilities.append(PlanMode())
    for more in option_sets:
        options |= more
        capabilities += more.get("capabilities", ())
    options["capabilities"] = capabilities
    return create_deep_agent(model, **options)


def _model_settings(config: Config) -> ModelSettings:
    patience = SILENCE_SECONDS * (6 if is_local(model_name(config), config) else 1)
    settings: ModelSettings = {"timeout": config.stream_timeout or patience}
    if config.effort:
        settings["thinking"] = False if config.effort == "none" else config.effort
    return settings
