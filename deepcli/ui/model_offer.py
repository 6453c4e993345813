"""What a user with no key is offered. The choice is saved, so it is asked once."""

import os

from deepcli.app.config import Config
from deepcli.app.models import OLLAMA_URL, base_url_of
from deepcli.app.models.providers import SUBSCRIPTION
from deepcli.app.models.servers import served_models
from deepcli.app.settings import set_value, user_file
from deepcli.errors import DeepError
from deepcli.ui.dialog import ask, choose, say
from deepcli.ui.login import choose_provider, log_in

LLAMA_CPP_URL = "http://127.0.0.1:8080/v1"


def offer_models(config: Config) -> None:
    ways = {
        "Enter an API key": lambda: log_in(choose_provider(), config),
        "Sign in with a ChatGPT subscription": lambda: log_in(SUBSCRIPTION, config),
        "Use an Ollama server": lambda: _use_server("ollama", base_url_of("ollama", config) or OLLAMA_URL),
        "Use a llama.cpp server, or another that is OpenAI-compatible": lambda: _use_server("llama", LLAMA_CPP_URL),
        "Run a model here: local:FILE.gguf, or local:HUB/REPO from Hugging Face": lambda: _use_file(config),
        "Take the tour, which needs no model (deep demo)": _tour,
    }
    while True:
        way = list(ways.values())[choose("deep needs a model, and found no API key.", list(ways))]
        try:
            return way()
        except DeepError as error:
            say(f"{error}\n")


def _use_server(provider: str, usual_address: str) -> None:
    address = ask("Its address", usual_address).rstrip("/")
    address = address if "://" in address else f"http://{address}"
    address = address if address.count("/") > 2 else f"{address}/v1"
    if not (models := served_models(address)):
        raise DeepError(f"{address} serves no model yet. With Ollama, `ollama pull NAME` gets one.")
    model = models[choose("Which model?", models) if len(models) > 1 else 0]
    set_value(user_file(), ["providers", provider, "base_url"], address)
    _save(f"{provider}:{model}")


def _use_file(config: Config) -> None:
    from deepcli.app.models.llama import server_command

    name = ask("The file, or the repository").strip("'\"").removeprefix("local:")
    server_command(name, config.cwd)
    file = config.cwd / os.path.expanduser(name)
    _save(f"local:{file if file.is_file() else name}")


def _save(model: str) -> None:
    set_value(user_file(), ["model"], model)
    say(f"Saved model = {model} in {user_file()}.")


def _tour() -> None:
    from deepcli.ui.tour import take_tour

    raise SystemExit(take_tour())
