"""From a name to a model. Only `resolve_model` imports pydantic-ai."""

import os
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from deepcli.app.config import Config
from deepcli.app.models.providers import (
    ALIASES,
    CLAUDE_FAMILY,
    SERVICES,
    SUBSCRIPTION,
    has_key_for,
    provider_of,
    variables_of,
)
from deepcli.errors import UsageError

if TYPE_CHECKING:
    from pydantic_ai.models import Model

LOCAL_WINDOW = 32_768
OLLAMA_URL = "http://127.0.0.1:11434/v1"
NO_MODEL = """No model is set, and no API key was found. Choose one of these ways:
  an API key       set ANTHROPIC_API_KEY or OPENAI_API_KEY, or store a key with `deep login`
  a subscription   deep login openai-codex
  Ollama           --model ollama:NAME
  llama.cpp        deep config set providers.llama.base_url http://HOST:PORT/v1
                   and then --model llama:NAME
  a model file     --model local:FILE.gguf or --model local:HUB/REPO
  no model at all  deep demo"""


def chosen_model(config: Config) -> str | None:
    """The model that was set, or else the default of the first provider whose key the user has."""
    if config.model and config.model not in ALIASES:
        return f"anthropic:{config.model}" if _is_claude(config.model) else config.model
    provider = next((name for name in SERVICES if has_key_for(name, config)), None)
    if provider == "anthropic" and config.model in CLAUDE_FAMILY:
        return f"anthropic:{CLAUDE_FAMILY[config.model]}"
    return provider and f"{provider}:{SERVICES[provider].default_model}"


def model_name(config: Config) -> str:
    """The session's model, as `provider:name`."""
    if name := chosen_model(config):
        return name
    raise UsageError(NO_MODEL)


def full_name(name: str, config: Config) -> str:
    """`name` without Claude Code's short forms. Those never lead away from the session's provider."""
    if name not in ALIASES and not _is_claude(name):
        return name
    main = model_name(config)
    if provider_of(main) != "anthropic" or name == "inherit" or name in main.split("-"):
        return main
    return f"anthropic:{CLAUDE_FAMILY.get(name, name)}"


def _is_claude(name: str) -> bool:
    return name.startswith("claude-") and ":" not in name


def resolve_model(name: str, config: Config) -> "Model":
    """The model for `name`. A missing key or package is a `UsageError` that says how to get it."""
    from deepcli.app.models.connect import connect

    return connect(full_name(name, config), config)


def base_url_of(provider: str, config: Config) -> str | None:
    """The address of a server that the user runs or has named."""
    if provider in config.providers:
        return config.providers[provider].base_url
    return os.environ.get("OLLAMA_BASE_URL") or OLLAMA_URL if provider == "ollama" else None


def is_local(name: str, config: Config) -> bool:
    """Whether the model runs on this machine, and so costs nothing. A server that wants a key may be a paid proxy."""
    name = full_name(name, config)
    provider = provider_of(name)
    if provider == "ollama":
        return urlsplit(base_url_of(provider, config)).hostname != "ollama.com" and not name.endswith("cloud")
    if custom := config.providers.get(provider):
        return not custom.api_key_env and urlsplit(custom.base_url).hostname in ("localhost", "127.0.0.1", "::1")
    return provider == "local"


def window_of(name: str, config: Config) -> int | None:
    """The context window, where it is ours to say."""
    return config.context_window or (LOCAL_WINDOW if provider_of(full_name(name, config)) == "local" else None)


def key_variables(config: Config) -> set[str]:
    """The variables that may hold a model's key, which the model's commands must not see."""
    named = {variable for provider in (*SERVICES, *config.providers) for variable in variables_of(provider, config)}
    tokens = {"ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "HF_TOKEN", "SNOWFLAKE_TOKEN", "VERCEL_OIDC_TOKEN"}
    return named - {SUBSCRIPTION} | tokens | {name for name in os.environ if name.endswith("_API_KEY")}
