"""Taking a key or a sign-in from the user."""

import sys

from deepcli.app.config import Config
from deepcli.app.models.keys import store_key
from deepcli.app.models.providers import SERVICES, SUBSCRIPTION, variables_of
from deepcli.errors import UsageError
from deepcli.text import decode, did_you_mean
from deepcli.ui.dialog import ask, choose, say


def choose_provider() -> str:
    return list(SERVICES)[choose("Which provider?", [service.title for service in SERVICES.values()])]


def key_name(provider: str, config: Config) -> str:
    """The name that a provider's key is stored under."""
    if provider not in SERVICES and provider not in config.providers:
        known = [*SERVICES, *config.providers]
        hint = did_you_mean(provider, known) or f" It keeps keys for {', '.join(known)}."
        raise UsageError(f"deep does not keep a key for {provider}; set that provider's variable instead.{hint}")
    if not (variables := variables_of(provider, config)):
        raise UsageError(f"{provider} takes no key. To give it one, set providers.{provider}.api_key_env.")
    return variables[0]


def log_in(provider: str, config: Config, *, device: bool = False) -> None:
    if provider == SUBSCRIPTION:
        import asyncio

        from deepcli.app.models.subscription import sign_in

        say(f"Signed in. The tokens are in {asyncio.run(sign_in(_visit, device=device))}.")
        return
    name = key_name(provider, config)
    given = ask(f"{name} (not shown)", secret=True) if sys.stdin.isatty() else decode(sys.stdin.buffer.read())
    key = given.rpartition(f"{name}=")[2].strip().strip("'\"")  # it may be copied from a script or a .env
    if not (key and key.isascii() and key.isprintable() and " " not in key):
        raise UsageError("That is not a key: a key is one word of plain letters, digits and signs. Nothing was stored.")
    say(f"The key is in {store_key(name, key)}.")


def _visit(address: str, code: str | None) -> None:
    import threading
    import webbrowser

    if code:
        say(f"Open {address} and enter the code {code}")
    else:
        say(f"Sign in in your browser. If none opens, go to:\n{address}")
        # Some browsers return only when they are closed, and by then we must have answered their redirect.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
