import os

import keyring
import pytest
from keyring.backend import KeyringBackend

from deepcli.app.models import full_name, is_local, key_variables, keys, model_name, resolve_model
from deepcli.app.models.keys import stored_key
from deepcli.app.models.providers import SERVICES
from deepcli.app.settings import load_config
from deepcli.errors import UsageError
from deepcli.testing import Reply

USER = "../.config/deep/config.toml"


def load(project, **flags):
    return load_config(project.root, flags)


@pytest.mark.parametrize(
    ("variables", "provider"),
    [(["OPENAI"], "openai"), (["OPENAI", "ANTHROPIC"], "anthropic"), (["GEMINI"], "google")],
)
def test_the_key_in_the_environment_picks_the_provider(project, monkeypatch, variables, provider):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    for name in variables:
        monkeypatch.setenv(f"{name}_API_KEY", "k")
    assert model_name(load(project)).startswith(f"{provider}:")


@pytest.mark.parametrize("provider", sorted(SERVICES.keys() - {"openai-codex"}))
def test_each_default_model_has_a_price(provider):
    from genai_prices import Usage, calc_price

    provider_id = {"xai": "x-ai"}.get(provider, provider)
    assert calc_price(Usage(input_tokens=1000), SERVICES[provider].default_model, provider_id=provider_id).total_price


@pytest.mark.parametrize("arguments", [["run", "Go."], []])
def test_with_no_key_and_no_terminal_the_ways_are_named(project, arguments):
    error = project.deep(*arguments, code=2).err
    assert all(way in error for way in ("ANTHROPIC_API_KEY", "Ollama", "llama.cpp", "local:FILE.gguf", "deep demo"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("anthropic:x", "ANTHROPIC_API_KEY.*deep login anthropic"),
        ("openai-chat:x", "OPENAI_API_KEY.*deep login openai`"),
        ("openrouter:a/b", "OPENROUTER_API_KEY"),
        ("lab:x", "LAB_KEY"),
        ("openai-codex:x", "deep login openai-codex"),
        ("cohere:x", r"pip install.*pydantic-ai-slim\[cohere\]"),
        ("antropic:x", "Did you mean anthropic"),
        ("gpt-4.1", "provider:name"),
        ("openai:", "provider:name"),
        ("local:models/none.gguf", "no model file"),
    ],
)
def test_what_is_missing_is_named_with_the_way_out(project, name, words):
    project.write(USER, 'providers.lab = {base_url = "http://127.0.0.1:1", api_key_env = "LAB_KEY"}')
    with pytest.raises(UsageError, match=words):
        resolve_model(name, load(project))


@pytest.mark.parametrize(
    ("main", "short", "full"),
    [
        ("anthropic:claude-sonnet-4-6", "haiku", "anthropic:claude-haiku-5-5"),
        ("anthropic:claude-sonnet-4-6", "sonnet", "anthropic:claude-sonnet-4-6"),
        ("anthropic:claude-sonnet-4-6", "inherit", "anthropic:claude-sonnet-4-6"),
        ("anthropic:claude-sonnet-4-6", "claude-opus-4-8", "anthropic:claude-opus-4-8"),
        ("openai:gpt-4.1", "opus", "openai:gpt-4.1"),
        ("ollama:qwen3", "claude-opus-4-8", "ollama:qwen3"),
        ("opus", "opus", "anthropic:claude-opus-5-6"),
        ("claude-opus-4-8", "inherit", "anthropic:claude-opus-4-8"),
    ],
)
def test_short_names_stay_with_the_sessions_provider(project, monkeypatch, main, short, full):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    assert full_name(short, load(project, model=main)) == full


def test_a_short_name_without_anthropic_is_the_model_that_the_user_has(project):
    project.write(USER, 'model = "ollama:qwen3"')
    assert model_name(load(project, model="sonnet")) == "ollama:qwen3"


async def test_a_provider_of_ones_own_gets_its_key_and_no_other(project, monkeypatch):
    from pydantic_ai import Agent

    monkeypatch.setenv("LAB_KEY", "lab-key")
    with project.serving([Reply("Hello.")]) as server:
        entry = f'base_url = "{server.url}/v1"'
        project.write(USER, f'providers.free = {{{entry}}}\nproviders.lab = {{{entry}, api_key_env = "LAB_KEY"}}')
        config = load(project)
        lab, free = resolve_model("lab:a:b", config), resolve_model("free:a", config)
        assert (await Agent(lab).run("Hi.")).output == "Hello." and server.requests[0].body["model"] == "a:b"
    assert lab.client.api_key == "lab-key" and free.client.api_key != os.environ["OPENAI_API_KEY"]
    assert is_local("free:a", config) and not is_local("lab:a", config) and "LAB_KEY" in key_variables(config)


@pytest.mark.parametrize("provider", ["ollama", "lab"])
async def test_a_self_hosted_model_gets_one_system_message(project, provider):
    project.write("AGENTS.md", "A rule.")
    with project.serving() as server:
        project.write(USER, f'providers.{provider}.base_url = "{server.url}/v1"')
        async with project.session(model=f"{provider}:qwen3") as (session, _):
            await session.send("One.")
            session.set_mode("plan")
            assert (await session.send("Two.")).cost_microcents == 0
    roles = [message["role"] for message in server.requests[-1].history]
    assert roles[0] == "system" and "system" not in roles[1:]


def test_without_a_keyring_a_key_goes_in_a_private_file(project, monkeypatch):
    said = project.deep("login", "openai", input="sk-stored\n")
    assert "sk-stored" not in said.out and keys.KEYS.path.stat().st_mode & 0o777 == 0o600
    config = load(project)
    assert resolve_model(model_name(config), config).client.api_key == "sk-stored"
    assert "OPENAI_API_KEY" not in os.environ
    monkeypatch.setenv("OPENAI_API_KEY", "sk-variable")
    assert resolve_model("openai-chat:x", config).client.api_key == "sk-variable"
    project.deep("login", "openai", "--forget")
    project.deep("login", "openai", input="two words", code=2)
    assert keys.KEYS.read() == {}


def test_with_a_keyring_the_file_holds_no_key():
    class Ring(KeyringBackend):
        priority = 0

        def set_password(self, service, username, password):
            held[username] = password

        def get_password(self, service, username):
            return held.get(username)

        def delete_password(self, service, username):
            del held[username]

    held, usual = {}, keyring.get_keyring()
    keyring.set_keyring(Ring())
    try:
        assert keys.store_key("A_KEY", "s3cret") == "your keyring" and "s3cret" not in keys.KEYS.path.read_text()
        assert keys.find_key("A_KEY") == "s3cret" and keys.forget_key("A_KEY") and not held
    finally:
        keyring.set_keyring(usual)


def test_a_key_may_be_pasted_as_a_line_of_a_script(project):
    project.deep("login", "openai", input='export OPENAI_API_KEY="sk-abc="\r\n')
    assert stored_key("OPENAI_API_KEY") == "sk-abc="
