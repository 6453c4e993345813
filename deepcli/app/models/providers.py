"""The providers that `deep` can choose by itself, and which of them the user has."""

import os
from typing import NamedTuple

from deepcli.app.config import Config
from deepcli.app.models.keys import find_key, has_key

SUBSCRIPTION = "openai-codex"
CLAUDE_FAMILY = {"sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6", "haiku": "claude-haiku-5-5"}
ALIASES = (*CLAUDE_FAMILY, "inherit")


class Service(NamedTuple):
    title: str
    variables: tuple[str, ...]
    """Where its key may be. `deep login` stores a key under the first."""
    default_model: str


SERVICES = {
    "anthropic": Service("Anthropic", ("ANTHROPIC_API_KEY",), CLAUDE_FAMILY["sonnet"]),
    "openai": Service("OpenAI", ("OPENAI_API_KEY",), "gpt-6.2-sol"),
    SUBSCRIPTION: Service("ChatGPT subscription", (SUBSCRIPTION,), "gpt-6.2-sol"),
    "openrouter": Service("OpenRouter", ("OPENROUTER_API_KEY",), "anthropic/claude-sonnet-5.6"),
    "deepseek": Service("DeepSeek", ("DEEPSEEK_API_KEY",), "deepseek-v4-pro"),
    "google": Service("Google Gemini", ("GOOGLE_API_KEY", "GEMINI_API_KEY"), "gemini-3.1-pro-preview"),
    "xai": Service("xAI", ("XAI_API_KEY",), "grok-4.7"),
    "mistral": Service("Mistral", ("MISTRAL_API_KEY",), "mistral-large-latest"),
    "groq": Service("Groq", ("GROQ_API_KEY",), "openai/gpt-oss-120b"),
}
"""In order of preference."""


def provider_of(model: str) -> str:
    """`openai` for `openai-chat:gpt-4.1`: two protocols of one provider share its key."""
    prefix = model.partition(":")[0]
    return "openai" if prefix in ("openai-chat", "openai-responses") else prefix


def variables_of(provider: str, config: Config) -> tuple[str, ...]:
    if custom := config.providers.get(provider):
        return (custom.api_key_env,) if custom.api_key_env else ()
    return SERVICES[provider].variables if provider in SERVICES else (f"{provider.upper()}_API_KEY",)


def has_key_for(provider: str, config: Config) -> bool:
    return any(map(has_key, variables_of(provider, config)))


def key_for(provider: str, config: Config) -> str | None:
    return next(filter(None, map(find_key, variables_of(provider, config))), None)


def user_has(model: str, user: Config) -> bool:
    """Whether the user's own set-up already reaches the provider of `model`. `local:` would load any file: never."""
    provider = provider_of(model)
    if provider == "local":
        return False
    return (
        model in ALIASES
        or provider in user.providers
        or provider == provider_of(user.model or "")
        or (provider == "ollama" and "OLLAMA_BASE_URL" in os.environ)
        or has_key_for(provider, user)
    )
