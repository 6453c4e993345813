"""Builds pydantic-ai's model for a full name, and turns its complaints into advice for users of the command."""

import os
import re
import sys
from importlib.util import find_spec
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from deepcli.app.config import Config
from deepcli.app.models import LOCAL_WINDOW, base_url_of
from deepcli.app.models.batching import batching_client
from deepcli.app.models.keys import stored_key
from deepcli.app.models.providers import SERVICES, SUBSCRIPTION, key_for, provider_of, variables_of
from deepcli.app.models.quick import remembering
from deepcli.errors import UsageError
from deepcli.text import did_you_mean


def connect(name: str, config: Config) -> Model:
    prefix, _, model = name.partition(":")
    if not model.strip():
        raise UsageError(f"A model is written provider:name, such as {_likely(prefix)}, and {name!r} is not.")
    try:
        if prefix in (*config.providers, "ollama", "local"):
            return _self_hosted(prefix, model, config)
        inferred = infer_model(name, lambda prefix: _provider(prefix, config))
        if prefix in ("openai", "openai-chat", "anthropic"):
            return remembering(type(inferred))(model, provider=inferred.provider)
        return inferred
    except ImportError as error:
        extra = re.search(r"pydantic-ai-slim\[[\w,-]+\]", str(error))
        raise UsageError(f"{name} needs a package. {_install(extra[0]) if extra else error}") from None
    except UserError as error:
        # The library's advice goes on to speak of Python arguments.
        wanted = re.search(r"Set the `(\w+)` environment variable", str(error))
        raise _missing_key(prefix, wanted[1], config) if wanted else UsageError(f"{name}: {error}") from None


def _likely(word: str) -> str:
    if word in SERVICES:
        return f"{word}:{SERVICES[word].default_model}"
    if word.partition("/")[0] in SERVICES:
        return word.replace("/", ":", 1)
    return "local:FILE.gguf" if word == "local" else f"openai:{word}"


def _install(package: str) -> str:
    installer = f"{sys.executable} -m pip install" if find_spec("pip") else f"uv pip install --python {sys.executable}"
    return f"Add it with: {installer} '{package}'"


def _provider(prefix: str, config: Config) -> Provider[Any]:
    try:
        provider_class: Any = infer_provider_class(prefix)
    except ValueError:
        hint = did_you_mean(prefix, [*config.providers, *SERVICES, "openai-chat", "ollama", "local"])
        raise UsageError(f"Unknown provider {prefix}.{hint} Add your own under [providers.{prefix}].") from None
    if prefix == SUBSCRIPTION:
        from deepcli.app.models.subscription import subscription_provider

        return subscription_provider()
    variables = variables_of(provider := provider_of(prefix), config)
    options: dict[str, Any] = {"http_client": batching_client()} if provider in ("openai", "anthropic") else {}
    if not any(map(os.environ.get, variables)):
        if key := stored_key(variables[0]):
            options["api_key"] = key
        elif os.environ.get(variables[0]) == "":
            raise _missing_key(prefix, variables[0], config)
    made = provider_class(**options) if options else infer_provider(prefix)
    if provider == "anthropic":
        made.client.max_retries = 0
    return provider_class(openai_client=_direct(made, options["http_client"])) if provider == "openai" else made


def _direct(provider: Provider[Any], http_client: Any) -> Any:
    from deepcli.app.models.openai_client import DirectOpenAI

    client = provider.client
    return DirectOpenAI(api_key=client.api_key, base_url=client.base_url, http_client=http_client, max_retries=0)


def _self_hosted(prefix: str, model: str, config: Config) -> Model:
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from deepcli.app.models.llama import LocalModel

    # Many open models' chat templates refuse any system message but a single first one.
    profile = OpenAIModelProfile(openai_chat_supports_multiple_system_messages=False)
    if not (address := base_url_of(prefix, config)):
        return LocalModel(model, config.cwd, config.context_window or LOCAL_WINDOW, profile)
    key, server = key_for(prefix, config), config.providers.get(prefix)
    if server and server.api_key_env and not key:
        raise _missing_key(prefix, server.api_key_env, config)
    client = batching_client()
    if prefix == "ollama":
        return OllamaModel(model, provider=OllamaProvider(address, key, http_client=client), profile=profile)
    provider = OpenAICompatibleProvider(prefix, base_url=address, api_key=key, http_client=client)
    provider = OpenAICompatibleProvider(prefix, openai_client=_direct(provider, client))
    return remembering(OpenAIChatModel)(model, provider=provider, profile=profile)


def _missing_key(prefix: str, variable: str, config: Config) -> UsageError:
    can_store = variable.endswith("KEY") and provider_of(prefix) in (*SERVICES, *config.providers)
    login = f", or store a key with `deep login {provider_of(prefix)}`" if can_store else ""
    return UsageError(f"{prefix} needs {variable}. Set that variable{login}.")
